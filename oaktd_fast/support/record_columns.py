"""The columns of a Runner's record, for the code that writes it and the code that reads it.

A Regulator's: time, measurements, setpoints, sensors, outputs, baselines, last applied, in charge, mode, alarm, and
the tail. Version 1 has no mode and no alarm.
An Agent's: time, sensors, reward, outputs, last applied, in charge, and the tail.
"""

from collections.abc import Sequence

TIME = "time (s)"  # since 1970, in UTC
REWARD = "reward"
SETPOINT, BASELINE, LAST_APPLIED = "setpoint for ", "baseline for ", "last applied "  # each before a signal's name
IN_CHARGE, MODE, ALARM = "in charge", "mode", "alarm"
TAIL = FAULT, JITTER, COMPUTE, CYCLE = "fault", "jitter (ns)", "compute (ns)", "cycle (ns)"
WHO = ("fallback", "agent", "regulator", "baseline", "starting", "manual")  # what IN_CHARGE can say


def is_record(names: Sequence[str]) -> bool:
    return {TIME, IN_CHARGE, *TAIL} <= set(names)
