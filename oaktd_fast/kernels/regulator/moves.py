"""The actuators: their moves enter the history through a learnt curve, as a valve's opening gives its flow."""

from oaktd_fast.kernels.regulator.history import ACTUATOR_TAPS, actuator_bank, push
from oaktd_fast.kernels.regulator.signals import share
from oaktd_fast.kernels.regulator.vectors import blend, bounded
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, state

MAX_BEND = 1.5

PART = Part(
    level=state("wide", "actuators", limits=(0, 1)),  # during the last tick
    had=scratch("wide", "actuators"),  # the same in their own units
    habit=state("wide", "actuators", limits=(0, 1)),  # the recent mean of the level
    bend=state("wide", "actuators", limits=(-MAX_BEND, MAX_BEND)),
    moved=scratch("wide"),  # the sum of the last moves' squares
)


@kernel
def curve(s: State, j: int, level: float) -> float:
    """What the plant feels of a level. The slope is 1 in the middle, and `bend` tilts it."""
    return (level - 0.5) / (1.0 - s.bend[j] * (level - 0.5))


@kernel
def uncurve(s: State, j: int, felt: float) -> float:
    return 0.5 + felt / (1.0 + s.bend[j] * felt)


@kernel
def note_values(s: State, values: Row) -> None:
    for j in range(s.actuators):
        s.had[j] = bounded(values[j], s.low[j], s.high[j])


@kernel
def rest(s: State) -> None:
    """Take the actuators to have long been where they are."""
    s.moved = 0.0
    for j in range(s.actuators):
        s.level[j] = share(s, j, s.had[j])
        s.point[s.measurements + j] = 2.0 * s.level[j] - 1.0


@kernel
def remember_moves(s: State) -> None:
    """Complete the history with the values that the actuators had during the last tick."""
    s.moved = 0.0
    for j in range(s.actuators):
        level = share(s, j, s.had[j])
        now, before = curve(s, j, level), curve(s, j, s.level[j])
        blend(s.history, 1.0, now - before, s.inlet[j], s.taps)
        if s.learning:
            push(s, s.shadow, actuator_bank(s, j), ACTUATOR_TAPS, now * now - before * before)
        s.moved += (level - s.level[j]) * (level - s.level[j])
        s.level[j] = level
        s.habit[j] += 0.02 * (level - s.habit[j])
        s.point[s.measurements + j] += 0.2 * (2.0 * level - 1.0 - s.point[s.measurements + j])


@kernel
def age_moves(s: State) -> None:
    for j in range(s.actuators):
        push(s, s.history, actuator_bank(s, j), ACTUATOR_TAPS, 0.0)


@kernel
def resume(s: State, known: bool) -> None:
    """After `rest`. An output left over from before a restart may be far from rest, so count it as a fresh move."""
    for j in range(s.actuators):
        if known:
            s.habit[j] = s.level[j]
        s.level[j] = s.habit[j]
    remember_moves(s)
    age_moves(s)


@kernel
def put_out(s: State, j: int, value: float) -> None:
    """Set an output, within its rate and its range. A NaN leaves the actuator where it is."""
    last = s.had[j]
    if value == value:
        last = bounded(value, last - s.rate[j], last + s.rate[j])
    s.output[j] = bounded(last, s.low[j], s.high[j])
