"""What each sensor did in the last window of readings, which is all that faults are judged by."""

from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, state
from oaktd_fast.machine.simd import maximum, minimum

WINDOW = 32  # readings between two reviews
LONGEST_REST = 2**24  # windows that are counted

PART = Part(
    watched=state("int", start=WINDOW, limits=(0, WINDOW)),  # readings in this window, not counting glitches
    leapt=state("flag"),  # one reading has widened a range by much
    lowest=state("wide", "sensors"),
    highest=state("wide", "sensors"),
    travel=state("wide", "sensors", limits=NOT_NEGATIVE),  # the sum of the changes from one reading to the next
    jump=state("wide", "sensors", limits=NOT_NEGATIVE),  # the largest of them
    most_jitter=state("wide", "sensors", limits=NOT_NEGATIVE),  # of any window so far
    resting=state("int", "sensors", limits=(0, LONGEST_REST)),  # windows in a row with no jitter
    rests=state("int", "sensors", limits=(0, LONGEST_REST)),  # the most so far
)


@kernel
def note(s: State, k: int, x: float, change: float) -> None:
    s.lowest[k], s.highest[k] = minimum(s.lowest[k], x), maximum(s.highest[k], x)
    s.travel[k] += change
    s.jump[k] = maximum(s.jump[k], change)


@kernel
def jitter(s: State, k: int) -> float:
    """The window's travel without its largest jump, so that one knock, or one step of a setpoint, has none."""
    return s.travel[k] - s.jump[k]


@kernel
def extend_habits(s: State) -> None:
    for k in range(s.sensors):
        s.most_jitter[k] = maximum(s.most_jitter[k], jitter(s, k))
        s.resting[k] = min(s.resting[k] + 1, LONGEST_REST) if jitter(s, k) <= 0.0 else 0
        s.rests[k] = max(s.rests[k], s.resting[k])


@kernel
def open_window(s: State) -> None:
    s.watched = s.leapt = 0
    for k in range(s.sensors):
        s.lowest[k], s.highest[k], s.travel[k], s.jump[k] = s.high[k], s.low[k], 0.0, 0.0
