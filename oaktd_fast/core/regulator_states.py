"""What a Regulator is doing, and what is wrong. The kernels, the C and stored files number them in this order."""

from enum import StrEnum


class Mode(StrEnum):
    """What gives the output. The first is number 0."""

    LEARNING = "learning"  # the baseline, or with none a cautious start, and a probe
    STANDBY = "standby"  # the baseline alone
    CONTROL = "control"  # the predictive controller
    CHECKING = "checking"  # a brief test of whether the plant answers
    FALLBACK = "fallback"  # the safe output, on the actuators that the fault concerns
    MANUAL = "manual"


class Alarm(StrEnum):
    """The first is number 1, and 0 is no alarm. Where several hold, the earliest here is shown."""

    SENSOR = "sensor"
    NO_RESPONSE = "no_response"
    OSCILLATION = "oscillation"
    LIMIT = "limit"
    CANNOT_LEARN = "cannot_learn"
