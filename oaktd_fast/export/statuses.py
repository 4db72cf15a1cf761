"""What the C's functions return. Where Python has a status too, it has the same number."""

from oaktd_fast.kernels.agent import requests
from oaktd_fast.kernels.planner import signals as planning
from oaktd_fast.kernels.regulator import signals

Statuses = dict[str, tuple[int, str]]

AGENT: Statuses = {
    "OK": (0, "done"),
    "BAD_READING": (requests.BAD_READING, "the observation is NULL, or has a NaN or an infinity"),
    "BAD_REWARD": (requests.BAD_REWARD, "the reward is NaN or infinite"),
    "BAD_MASK": (requests.BAD_MASK, "the mask holds something other than 0 and 1"),
    "EMPTY_MASK": (requests.EMPTY_MASK, "the mask allows no action"),
    "BAD_ACTION": (requests.BAD_ACTION, "the applied action is out of range"),
    "NOT_STARTED": (requests.NOT_STARTED, "no action is pending: call start first, and again after each end"),
}
REGULATOR: Statuses = {
    "OK": (0, "done"),
    "BAD_MEASURED": (signals.BAD_MEASURED, "measured has a NaN or an infinity"),
    "BAD_SETPOINT": (signals.BAD_SETPOINT, "setpoint is NULL, or has a NaN or an infinity"),
    "BAD_SENSORS": (signals.BAD_SENSORS, "likewise, sensors, if there are any"),
    "BAD_BASELINE": (signals.BAD_BASELINE, "baseline has a NaN or an infinity"),
    "BAD_APPLIED": (signals.BAD_APPLIED, "likewise, applied"),
    "BAD_AHEAD": (signals.BAD_AHEAD, "likewise, ahead; or it is NULL, or rows is negative"),
    "BAD_MEMBER": (-8, "authority is not from 0 to 1, or manual_output is not finite"),
    "TOO_COARSE": (-9, "a setpoint is so far from 0, for its span, that a float cannot resolve it: subtract an offset"),
    "NO_OUTPUT": (-10, "output is NULL"),
}
PLANNER: Statuses = {
    "OK": (0, "done"),
    "BAD_READING": (planning.BAD_READING, AGENT["BAD_READING"][1]),
    "BAD_REWARD": (planning.BAD_REWARD, AGENT["BAD_REWARD"][1]),
    "BAD_ACTION": (planning.BAD_ACTION, "the applied action is outside the box, or is not finite"),
    "NOT_STARTED": (planning.NOT_STARTED, AGENT["NOT_STARTED"][1]),
    "NO_OUTPUT": (-10, "action is NULL"),
}
SHARED: Statuses = {
    "NOT_INITIALISED": (-20, "call init first"),
    "IO_FAILED": (-21, "a callback failed, or the bytes are too few"),
    "NOT_A_DUMP": (-22, "the signature is missing, as in erased flash"),
    "DAMAGED_DUMP": (-23, "the checksum does not match, or a number is impossible"),
    "OTHER_VERSION": (-24, "the dump is in another version of the format"),
    "OTHER_CONTROLLER": (-25, "the dump is from another prefix, or other settings, constants or spaces"),
    "INTERRUPTED": (-26, "a sound dump failed while it was being stored: all is now as after init"),
    "SELF_TEST_FAILED": (-27, "this processor or compiler does not give the answers that Python gave"),
}
