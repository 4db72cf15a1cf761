"""A Regulator's modes and alarms as its C numbers them, for the wrappers that show them."""

from oaktd_fast.core.regulator_states import Alarm, Mode

ENUMERATIONS = {"Mode": [mode.value for mode in Mode], "Alarm": ["none", *(alarm.value for alarm in Alarm)]}
