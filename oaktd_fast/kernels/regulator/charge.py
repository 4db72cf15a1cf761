"""Who is in charge: when to take over from the baseline, when to hand back, and the output either way."""

from oaktd_fast.kernels.regulator.moves import put_out
from oaktd_fast.kernels.regulator.probing import nears_limit
from oaktd_fast.kernels.regulator.readings import FAR
from oaktd_fast.kernels.regulator.signals import ANY, share
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

# Evidence: to steer with no baseline, to take over from one, and to stop probing.
ENOUGH_ALONE, ENOUGH, AMPLE = 15.0, 50.0, 200.0
ENOUGH_LATE = 20.0  # to take over after a long wait: a slow plant with a coarse sensor never gives much
APPRENTICESHIP = 250  # ticks behind a baseline, at least
ENOUGH_LOGGED, LEAST_LOG = 10.0, 200  # evidence, and rows
TRIAL = 300  # ticks in charge, after which probing stops anyway
PROBATION = 100  # ticks behind the baseline after handing back; it doubles each time
MOST_FAILURES = 6
LONG_TENURE = 10_000
FREE = 1000.0  # a freedom that restricts nothing
FIRST_STRIDE = 0.02  # the largest move on taking over

PART = Part(
    in_charge=state("flag"),
    proven=state("flag"),  # it needs no more probing
    started=state("flag"),  # it has given an output
    waiting=state("int", start=APPRENTICESHIP, limits=(0, PROBATION << MOST_FAILURES)),
    tenure=state("int", limits=(0, LONG_TENURE)),
    # With no baseline to learn behind, the errors that it acts on and the outputs that it uses widen gradually.
    freedom=state("wide", start=1, limits=(1, FREE)),
    home=state("wide", "actuators", limits=(0, 1)),  # the level around which they widen
    failures=state("int", limits=(0, MOST_FAILURES)),
    stride=state("wide", start=FIRST_STRIDE, limits=(0, 1)),
    last_goal=state("wide", "measurements", limits=ANY),
    baseline_cost=state("wide", limits=(0, FAR)),  # of a tick, on average
    baseline_ticks=state("int", limits=(0, 1000)),
    credit=state("wide", limits=(0, FAR)),  # the cost that recent changes of setpoint excuse
    debt=state("wide", limits=(0, FAR)),  # the cost beyond that, and beyond twice the baseline's
    offset=state("wide", "actuators", limits=(-1, 1)),  # from the baseline; it fades after handing back
)


@kernel
def excuse(s: State) -> float:
    """What removing a unit error may cost."""
    return 4.0 * minimum(s.lag[s.nearest], 1000.0) + 10.0


@kernel
def earn_credit(s: State) -> None:
    s.credit *= 1.0 - 1.2 / (excuse(s) + 30.0)
    for i in range(s.measurements):
        step = clip((s.goal[i] - s.last_goal[i]) / s.span[i], 3.0)
        s.credit += step * step * excuse(s)
        s.last_goal[i] = s.goal[i]


@kernel
def take_over(s: State) -> None:
    s.in_charge = 1
    s.stride = FIRST_STRIDE
    s.debt = 0.0
    s.tenure = 0
    s.credit += s.error * excuse(s)
    for j in range(s.actuators):
        s.home[j] = bounded(s.level[j] - s.probe[j], 0.0, 1.0)


@kernel
def log_convinces(s: State) -> bool:
    """Less evidence will do from a log in which every actuator ranged widely."""
    ranged = True
    for j in range(s.actuators):
        ranged &= s.spread[s.measurements + j] > 0.01
    return s.steps >= LEAST_LOG and s.proof > (ENOUGH_LOGGED if ranged else ENOUGH)


@kernel
def hand_back(s: State) -> None:
    s.in_charge = 0
    s.waiting = PROBATION << s.failures
    s.failures = min(s.failures + 1, MOST_FAILURES)
    for j in range(s.actuators):
        s.offset[j] = s.level[j] - share(s, j, s.baseline[j])


@kernel
def is_limited(s: State) -> bool:
    """Whether a setpoint lies past a limit, of which the baseline knows nothing."""
    limited = False
    for i in range(s.measurements):
        limited |= s.setpoint[i] < s.lowest[i] or s.setpoint[i] > s.highest[i]
    return limited


@kernel
def does_worse(s: State, cost: float) -> bool:
    """A cumulative sum of the cost that nothing excuses. Where the baseline would do the same, all is excused."""
    apart = 0.0
    for j in range(s.actuators):
        apart = maximum(apart, magnitude(share(s, j, s.baseline[j]) - s.level[j]))
    excused = minimum(s.credit, cost)
    s.credit -= excused
    if apart < 0.02 or s.pause or is_limited(s):
        excused = cost
    s.debt = maximum(s.debt + cost - excused - 2.0 * s.baseline_cost - 1e-4, 0.0)
    return s.debt > 1.0 + 100.0 * s.baseline_cost


@kernel
def supervise(s: State, guided: bool) -> None:
    cost = s.error + s.effort * s.moved
    earn_credit(s)
    if s.in_charge:
        s.tenure = min(s.tenure + 1, LONG_TENURE)
        s.freedom = minimum(1.02 * s.freedom, FREE)
        if guided and does_worse(s, cost):
            hand_back(s)
    else:
        s.baseline_ticks = min(s.baseline_ticks + 1, 1000)
        s.baseline_cost += (cost - s.baseline_cost) / s.baseline_ticks
        s.waiting = max(s.waiting - 1, 0)
        if guided:
            s.freedom = FREE
            needed = ENOUGH_LATE if s.baseline_ticks >= 3 * APPRENTICESHIP else ENOUGH
            ready = s.proof > needed and (s.waiting == 0 or is_limited(s) or nears_limit(s))
        else:
            ready = s.proven != 0 or (s.proof > ENOUGH_ALONE and s.steps > 10)
        if ready:
            take_over(s)
    if s.learning and (s.proof > AMPLE or (s.in_charge and s.tenure > TRIAL)):
        s.proven = 1


@kernel
def steer(s: State, guided: bool) -> None:
    """Put out the proposal. Moves are small at first, and while the evidence is thin.

    They may always go as far as the baseline would, since an unstable plant cannot wait.
    """
    s.stride = minimum(1.3 * s.stride, 1.0)
    stride = s.stride if s.proven else minimum(s.stride, 0.005 * (s.proof + 1.0))
    for j in range(s.actuators):
        theirs = share(s, j, s.baseline[j]) - s.level[j] if guided and s.tenure > 0 else 0.0
        move = bounded(s.proposal[j] - s.level[j], minimum(-stride, theirs), maximum(stride, theirs))
        move = (move if s.proposal[j] == s.proposal[j] else 0.0) + s.probe_move[j]
        put_out(s, j, s.had[j] + move * (s.high[j] - s.low[j]))


@kernel
def follow(s: State, guided: bool) -> None:
    """Put out the baseline, or with none stay put, and add the probe."""
    for j in range(s.actuators):
        width = s.high[j] - s.low[j]
        if guided:
            put_out(s, j, bounded(s.baseline[j], s.low[j], s.high[j]) + (s.probe[j] + s.offset[j]) * width)
        else:
            put_out(s, j, s.had[j] + s.probe_move[j] * width)
        s.offset[j] -= clip(s.offset[j], 0.05)
