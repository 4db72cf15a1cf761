"""Error codes. A measurement that leaps to a value and then repeats it exactly has failed, whatever the value."""

from oaktd_fast.kernels.glitches import EXTREME, HUGE
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

WINDOW = 1024  # readings, over which habits are taken
LEAP = 8.0  # usual changes
PATIENCE = 16 * WINDOW  # repeats, after which a value is the plant's own

PART = Part(
    motion=state("wide", "sensors", limits=(0, 1)),  # the share of readings that differ from the last
    stride=state("wide", "sensors", limits=NOT_NEGATIVE),  # the mean size of the difference
    repeats=state("int", "sensors", limits=(0, PATIENCE)),  # readings of the value last leapt to, or 0
    recurrence=state("wide", "sensors", limits=(0, 2)),  # from 1 up, leaping and staying is the sensor's habit
)


@hook
def failed(s: State) -> None:
    """The last reading, too, turns out to have been an error code."""


@kernel
def follow(s: State, k: int, x: float, excess: float, span: float) -> int:
    """Note sensor k's reading. Return 0 for an ordinary change, 1 for a leap, and then 2, 3... while it stays."""
    change = magnitude(x - clip(s.last_reading[k], HUGE))
    if change == 0.0 and s.repeats[k] > 0:
        s.repeats[k] += s.repeats[k] < PATIENCE
        # However long it lasts, one spell is only a quarter of the proof.
        if s.repeats[k] <= WINDOW // 4:
            s.recurrence[k] = minimum(s.recurrence[k] + 1.0 / WINDOW, 2.0)
        return s.repeats[k]
    motion, stride = s.motion[k], s.stride[k]
    # The way back into range after a leap is a recovery, though a coarse sensor may then rest there.
    recovered = s.repeats[k] > 0 and excess <= 0.0
    s.repeats[k] = 0
    if (change * motion > LEAP * stride or excess > span) and not recovered:
        # A setpoint or a switch leaps and stays by nature. A measurement moves often, or by little.
        measures = motion > 0.02 or 4.0 * stride < motion * span
        s.repeats[k] = measures or excess > EXTREME * span > 0.0
    s.motion[k] = motion + ((minimum(change, span) > 0.0) - motion) / WINDOW
    s.stride[k] = stride + (minimum(change, span) - stride) / WINDOW
    if s.recurrence[k] > 0.0:
        s.recurrence[k] = maximum(s.recurrence[k] - 0.25 / PATIENCE, 0.0)
    return s.repeats[k]


@kernel
def has_failed(s: State, k: int) -> bool:
    """Of a sensor that has stayed where it leapt: whether that is still taken for an error code."""
    return s.repeats[k] < PATIENCE and s.recurrence[k] < 1.0
