"""The columns of a Runner's record, for the code that writes it and the code that reads it.

A Regulator's: time, measurements, setpoints, sensors, outputs, baselines, last applied, and the tail.
An Agent's: time, sensors, reward, outputs, last applied, and the tail.
"""

from collections.abc import Sequence

TIME = "time (s)"  # since 1970, in UTC
REWARD = "reward"
SETPOINT, BASELINE, LAST_APPLIED = "setpoint for ", "baseline for ", "last applied "  # each before a signal's name
TAIL = IN_CHARGE, FAULT, JITTER, COMPUTE, CYCLE = "in charge", "fault", "jitter (ns)", "compute (ns)", "cycle (ns)"
WHO = ("fallback", "agent", "regulator", "baseline", "starting")  # what IN_CHARGE can say


def is_record(names: Sequence[str]) -> bool:
    return {TIME, *TAIL} <= set(names)
