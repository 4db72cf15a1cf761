"""The last stage: from the mode to the actuators, with bumpless transfer, split range, the rate limit and relays.

It knows nothing of the model. Whatever the law proposes, the output is in range and obeys the supervisor.
"""

from oaktd_fast.kernels.regulator.law.starter import can_start, start_from, starter_level
from oaktd_fast.kernels.regulator.signals import ANY, share, value_at
from oaktd_fast.kernels.regulator.supervision.bearings import knows_safe_side
from oaktd_fast.kernels.regulator.supervision.checks import check_level
from oaktd_fast.kernels.regulator.supervision.override import barred_way, overriding_level
from oaktd_fast.kernels.regulator.supervision.probing import has_crossed
from oaktd_fast.kernels.regulator.supervision.states import CONTROL, LEARNING, TRIAL, TRIED, handed_over, is_watching
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

FIRST_STRIDE, STRIDE_GROWTH = 0.02, 1.3  # the largest move on taking over, and its growth in a step
BUFFER_STRIDE = 0.1  # with no setpoint: a slow policy's constraints would otherwise throw the output from end to end
THIN_STRIDE = 0.005  # times the evidence, while it still probes
FADE, SLOW_FADE = 0.02, 0.03  # of the offset from the baseline in a step: by so much to the usual one; of that
TRIAL_ROOM = 0.15  # of the range, on either side of where it first took over, times the freedom
OPPOSED = 0.8  # the squared cosine between two actuators' influences, from which they undo each other
TURN_STEPS = 32  # for which each actuator is probed, while it is not known which undo each other
RAMP_SPEED = 3.0  # a move is spread over a step divided by this
GENTLE, GENTLEST = 2.5, 2e-4  # times the baseline's mean move in a tick; of the range in a step
TRAVEL_RATE = 0.02  # of that mean, in a step
AT_END = 1e-3  # of the range
RELAY_CYCLE = 2.0  # steps in a relay's cycle, at half duty
LONGEST_DWELL = 10**6

PART = Part(
    least_on=setting("int"),  # ticks; 0 with no relay
    least_off=setting("int"),
    split=setting("flag", value=lambda plan: plan.actuators > plan.measurements and (plan.start == plan.low).all()),
    started=state("flag"),  # it has given an output
    command=state("wide", "actuators", start=lambda plan: plan.start, limits=ANY),  # the output, or a relay's duty
    shortfall=state("wide", "actuators", limits=(-1, 1)),  # the level meant, less that put out
    injected=state("wide", "actuators", limits=(-1, 1)),  # the part of the level that owes nothing to the plant
    pushing=state("flag", "actuators"),  # whether it can go no further
    stride=state("wide", start=FIRST_STRIDE, limits=(0, 1)),
    ramp_from=state("wide", "actuators", limits=(0, 1)),
    first_level=state("wide", "actuators", limits=(0, 1)),  # on taking over
    offset=state("wide", "actuators", limits=(-1, 1)),  # from the baseline, after handing back
    lasting_offset=state("wide", "actuators", limits=(-1, 1)),
    fade=state("wide", start=FADE, limits=(0, 1)),  # of the offset in a tick
    last_baseline=state("wide", "actuators", limits=(0, 1)),
    baseline_travel=state("wide", limits=(0, 1)),  # its mean move in a tick
    eased=state("wide", "actuators", limits=(-1, 1)),  # the probe, where it may only move gently
    arrears=state("wide", "actuators", limits=(-1e9, 1e9)),  # a relay's duty less its state, summed over ticks
    dwell=state("int", "actuators", start=LONGEST_DWELL, limits=(0, LONGEST_DWELL)),  # ticks since it switched
    floor=scratch("wide", "actuators"),  # the levels between which the law may plan
    roof=scratch("wide", "actuators"),
    base=scratch("wide", "actuators"),  # the level before the probe
    wanted=scratch("wide", "actuators"),
)


@kernel
def last_value(s: State, j: int) -> float:
    return s.command[j] if s.least_on else s.had[j]


@kernel
def go_on_from(s: State, j: int, level: float, guided: bool) -> None:
    """Bumpless transfer: whichever driver comes next starts at this level."""
    s.stride = FIRST_STRIDE
    s.fade = FADE / s.pace
    s.proposal[j] = level
    s.ramp_from[j] = level
    s.offset[j] = level - share(s, j, s.baseline[j]) if guided else 0.0
    s.lasting_offset[j] = 0.0
    s.eased[j] = 0.0
    start_from(s, j, level)


@PART.on(handed_over)
@kernel
def hand_over(s: State, guided: bool) -> None:
    """A baseline's integral has run open loop, so it is given time to make up its usual gap."""
    for j in range(s.actuators):
        level = share(s, j, last_value(s, j))
        if s.driver == CONTROL:
            s.first_level[j] = bounded(level - s.probe[j], 0.0, 1.0)
        if s.driver == LEARNING and not guided and not can_start(s, j) and (s.tenure == 0 or s.confirmed):
            level = s.habit[j] if s.confirmed else s.base[j]
        elif s.driver == LEARNING and not guided and not can_start(s, j):  # it has no bearings, and may be anywhere
            level = share(s, j, s.start[j]) if s.freedom >= TRIED and s.tenure > TRIAL else s.first_level[j]
        go_on_from(s, j, level, guided)
        gap = s.usual_gap[j] if guided and s.tenure > 0 else 0.0
        s.lasting_offset[j] = bounded(gap, minimum(s.offset[j], 0.0), maximum(s.offset[j], 0.0))
        s.fade = maximum(s.fade, 1.0 / (1.0 + s.reaction[j][s.partner[j]]))


@kernel
def excludes(s: State, j: int, other: int) -> bool:
    """Whether two actuators would undo each other's work, or might."""
    product, own, theirs = 0.0, 0.0, 0.0
    for i in range(s.measurements):
        product += s.influence[j][i] * s.influence[other][i]
        own += s.influence[j][i] * s.influence[j][i]
        theirs += s.influence[other][i] * s.influence[other][i]
    return j != other and product <= 0.0 and product * product >= OPPOSED * own * theirs


@kernel
def find_room(s: State, guided: bool) -> None:
    """Before the law plans."""
    for j in range(s.actuators):
        room = 1.0 if s.freedom >= TRIED else maximum(TRIAL_ROOM, 2.0 * s.ceiling) * s.freedom
        floor, roof = s.first_level[j] - room, s.first_level[j] + room
        if guided:
            floor = share(s, j, s.baseline[j]) - s.authority
            roof = share(s, j, s.baseline[j]) + s.authority
        for other in range(s.actuators if s.split else 0):
            if s.level[other] > AT_END and s.level[other] > s.level[j] and excludes(s, j, other):
                roof = 0.0
        if s.overridden[j] or (s.checking and j == s.tested):
            roof = check_level(s) if s.checking and j == s.tested else share(s, j, s.override[j])
            floor = roof
        s.roof[j] = bounded(roof, 0.0, 1.0)
        s.floor[j] = bounded(floor, 0.0, s.roof[j])


@kernel
def temper_proposal(s: State, guided: bool) -> None:
    """After the law has planned. Moves are small at first, and while the evidence is thin.

    They may always go as far as the baseline would, since an unstable plant cannot wait.
    """
    s.stride = minimum(STRIDE_GROWTH * s.stride, BUFFER_STRIDE if s.floating else 1.0)
    stride = s.stride if s.proven else minimum(s.stride, THIN_STRIDE * (s.wald + 1.0))
    for j in range(s.actuators):
        theirs = share(s, j, s.baseline[j]) + s.offset[j] - s.level[j] if guided and s.tenure > 0 else 0.0
        move = bounded(s.proposal[j] - s.level[j], minimum(-stride, theirs), maximum(stride, theirs))
        s.pushing[j] = s.proposal[j] < s.floor[j] + AT_END or s.proposal[j] > s.roof[j] - AT_END
        s.proposal[j] = bounded(s.level[j] + move + s.probe_move[j], 0.0, 1.0)
        s.ramp_from[j] = share(s, j, last_value(s, j))


@kernel
def note_travel(s: State) -> None:
    travel = 0.0
    for j in range(s.actuators):
        level = share(s, j, s.baseline[j])
        travel = maximum(travel, magnitude(level - s.last_baseline[j]) if s.started else 0.0)
        s.last_baseline[j] = level
    s.baseline_travel += TRAVEL_RATE / s.pace * (travel - s.baseline_travel)


@kernel
def gentle_move(s: State) -> float:
    """With no setpoints, the job is a smooth output. So the baseline is left no faster than it moves itself."""
    return maximum(GENTLE * s.baseline_travel, GENTLEST / s.pace)


@kernel
def choose_level(s: State, j: int, guided: bool) -> None:
    """Set `base` and `wanted`, by the driver. The law's move is spread over the first third of its step."""
    probe = s.probe[j]
    if s.driver == CONTROL:
        done = minimum((1.0 if s.floating else RAMP_SPEED) * (s.phase + 1.0) / s.pace, 1.0)
        s.wanted[j] = s.ramp_from[j] + (s.proposal[j] - s.ramp_from[j]) * done
        s.base[j] = s.wanted[j] - probe
        return
    if guided:
        s.base[j] = bounded(share(s, j, s.baseline[j]) + s.offset[j], 0.0, 1.0)
        start_from(s, j, s.base[j])
        fade = s.fade
        if s.floating:
            fade = gentle_move(s)
            s.eased[j] += clip(probe - s.eased[j], fade)
            probe = s.eased[j]
        s.offset[j] -= clip(s.offset[j] - s.lasting_offset[j], fade)
        feeds = s.lasting_offset[j] * s.influence[j][s.partner[j]] * s.error[s.partner[j]] > 0.0
        s.lasting_offset[j] *= 1.0 - (s.fade if feeds and not s.floating else SLOW_FADE / s.pace)
    elif can_start(s, j):
        s.base[j] = starter_level(s, j)
    else:  # near an end of the range, the whole wave goes to the other side
        s.base[j] = bounded(s.home[j], 0.0, 1.0)
        if has_crossed(s):
            probe = 0.0
        elif probe != 0.0:
            probe += bounded(s.base[j], s.amplitude, 1.0 - s.amplitude) - s.base[j]
    s.wanted[j] = bounded(s.base[j] + probe, 0.0, 1.0)
    s.pushing[j] = (guided or can_start(s, j)) and (s.base[j] < AT_END or s.base[j] > 1.0 - AT_END)


@kernel
def split_range(s: State, guided: bool) -> None:
    """Of two actuators that undo each other, only the one more in demand runs. With no demand, they take turns."""
    turn = (s.probed // TURN_STEPS) % s.actuators
    for j in range(s.actuators):
        for other in range(s.actuators):
            ahead = s.base[other] > s.base[j] or (
                s.base[other] == s.base[j] and (other == turn or (j != turn and other < j))
            )
            baselines_own = guided and s.driver != CONTROL and s.baseline[j] > s.low[j]
            if ahead and not baselines_own and excludes(s, j, other):
                s.wanted[j] = 0.0
                s.base[j] = 0.0


@kernel
def guarded_value(s: State, j: int, guided: bool) -> float:
    """The output, after the operator, the supervisor and the authority have had their say."""
    if is_watching(s, guided):
        return s.manual_output[j] if s.manual else s.baseline[j]
    checked = s.checking != 0 and j == s.tested
    if s.overridden[j] and not checked:
        return s.override[j]
    level, last = check_level(s) if checked else s.wanted[j], share(s, j, last_value(s, j))
    over_baseline = checked and guided and s.driver != CONTROL
    if over_baseline and not (s.overridden[j] or s.broken[s.checked] or knows_safe_side(s, j)):
        level += s.wanted[j] - 0.5 * (s.check_levels[0] + s.check_levels[1])  # the baseline keeps the loop closed
    if guided and not s.overridden[j]:
        theirs = share(s, j, s.baseline[j])
        if level == theirs and barred_way(s, j) == 0.0:
            return s.baseline[j]
        level = bounded(level, theirs - s.authority, theirs + s.authority)
    if s.limited and not checked:
        allowed = overriding_level(s, j, level, last)
        if allowed != level and s.driver == LEARNING and not guided and can_start(s, j):
            start_from(s, j, allowed - s.probe[j])
        elif guided and s.driver != CONTROL:
            s.offset[j] = clip(s.offset[j] + allowed - level, 1.0)
        level = allowed
    return value_at(s, j, level)


@kernel
def switch_relay(s: State, j: int) -> float:
    """Sigma-delta modulation with hysteresis. The relay switches once its arrears have built up, or at a duty's end."""
    duty, on = share(s, j, s.command[j]), share(s, j, s.had[j]) > 0.5
    threshold = RELAY_CYCLE * s.pace / 8.0
    s.dwell[j] = min(s.dwell[j] + 1, LONGEST_DWELL)
    if s.dwell[j] >= (s.least_on if on else s.least_off):
        due = (s.arrears[j] < -threshold or duty == 0.0) if on else (s.arrears[j] > threshold or duty == 1.0)
        if due and duty != (1.0 if on else 0.0):
            on = not on
            s.dwell[j] = 0
    s.arrears[j] = clip(s.arrears[j] + duty - (1.0 if on else 0.0), threshold + s.least_on + s.least_off)
    return s.high[j] if on else s.low[j]


@kernel
def emit(s: State, j: int, value: float) -> None:
    """Set an output, within its rate and its range. A NaN leaves the actuator where it is."""
    last = last_value(s, j)
    if value == value:
        last = bounded(value, last - s.rate[j], last + s.rate[j])
    s.command[j] = bounded(last, s.low[j], s.high[j])
    s.output[j] = switch_relay(s, j) if s.least_on else s.command[j]


@kernel
def put_out(s: State, guided: bool) -> None:
    if s.floating and guided:
        note_travel(s)
    for j in range(s.actuators):
        choose_level(s, j, guided)
    if s.split:
        split_range(s, guided)
    for j in range(s.actuators):
        value = guarded_value(s, j, guided)
        emit(s, j, value)
        level = share(s, j, s.command[j])
        driven = magnitude(share(s, j, value) - s.wanted[j]) < AT_END and not is_watching(s, guided)
        meant = s.proposal[j] if driven and s.driver == CONTROL and s.wanted[j] > 0.0 else level
        s.shortfall[j] = meant - share(s, j, s.output[j])
        s.injected[j] = level if s.manual else clip(level - s.base[j], 1.0) if driven and s.probe[j] != 0.0 else 0.0
        if s.overridden[j]:
            s.pushing[j] = 1
        if s.manual:
            go_on_from(s, j, level, guided)
    s.started = 1
