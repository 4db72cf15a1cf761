"""Whether the predictive controller does as well as the baseline did, by what the plant did under each.

Both are judged on the cost that no step of a setpoint explains. The test is Page's cumulative sum (CUSUM):

    cusum = max(0, cusum + min(cost / the baseline's mean cost, CAP) - ALLOWANCE)

The cap lets one large load pass, but not a lasting error. An error well beyond the baseline's worst fails within a
reaction time, and a mean cost above the baseline's in the long run. On a profile, any error beyond the baseline's worst
fails at once. At a steady setpoint, no cost counts while the controller pushes against the error at least as hard as
the baseline would.
"""

import math

from oaktd_fast.kernels.regulator.sensing.pacing import SIGMAS, noise_band, sensor_noise
from oaktd_fast.kernels.regulator.signals import FAR, SIZE, share
from oaktd_fast.kernels.regulator.supervision.bearings import reaction_steps
from oaktd_fast.kernels.regulator.vectors import SOUND, bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

CAP, ALLOWANCE, WORSE = 4.0, 1.3, 100.0
GROSS = 2.0  # times the baseline's worst cost
EXCUSED_LAGS, EXCUSED_STEPS = 4.0, 10.0  # for which a step of a setpoint excuses its whole cost
CREDIT_FADING, CREDIT_STEPS = 1.2, 30.0
LARGEST_STEP = 3.0  # spans
MEMORY = 5000  # steps behind the baseline that its mean covers
LASTING = 1000  # steps in charge, from which its own mean counts
SAMPLE_SLACK = 4.0  # over the root of the baseline's steps: the share by which that mean may be higher
CHANCE_SHARE = 0.2  # of the cost at a steady setpoint, since the baseline may have met milder loads
WORST_MEMORY = 0.9998
RECOVERY_LAGS = 3.0  # after a hand-back, before the baseline answers for the cost
PRESUMED_COST, PRESUMED_WORST = 1e-3, 1e-2  # of a baseline that has not yet driven, as after a log
PATIENT_REACTIONS = 4.0  # within which a push must show
TINY = 1e-20
FADED = 0.01  # of the range: what may be left of the offset from the baseline by then
VOTE_RATE, MAJORITY = 0.01, 0.4
SAME = 0.02  # of the range: the baseline would do the same
GAP_RATE = 0.1
NOISE_SHARE = 0.1  # of the squared band of noise: a smaller cost is noise

PART = Part(
    baseline_cost=state("wide", limits=SIZE),  # of a step, on average
    baseline_worst=state("wide", limits=SIZE),
    baseline_ticks=state("int", limits=(0, MEMORY)),  # steps, which those cover
    own_cost=state("wide", limits=SIZE),  # likewise, over this spell in charge
    baseline_mean=state("wide", limits=(0, 1)),
    error_mean=state("wide", limits=SOUND),
    baseline_sign=state("wide", limits=(-1, 1)),  # of the gain that it seems to be made for
    credit=state("wide", limits=SIZE),  # the cost that recent steps of the setpoints excuse
    cusum=state("wide", limits=(0, 2 * WORSE)),
    first_error=state("wide", limits=SIZE),  # on taking over
    gross_steps=state("wide", limits=SIZE),
    recovering=state("wide", limits=SIZE),  # steps
    usual_gap=state("wide", "actuators", limits=(-1, 1)),  # the level less the baseline's, while the goals are met
)


@kernel
def squared_error(s: State) -> float:
    """A step's measurement is a mean, so on a ramp it is set against the goal in the middle of the step."""
    square = 0.0
    for i in range(s.measurements):
        error = s.error[i] + s.ramp[i] * (0.5 - 0.5 / s.pace)
        square += s.weight[i] * error * error if s.tracked[i] else 0.0
    return square


@kernel
def excuse(s: State) -> float:
    """What removing a unit error may cost."""
    return EXCUSED_LAGS * minimum(s.lag[s.nearest], 1000.0) + EXCUSED_STEPS


@kernel
def unexcused_cost(s: State) -> float:
    """After each step, whoever drives. With no setpoints, what counts is how smooth the output is."""
    s.credit *= 1.0 - CREDIT_FADING / (excuse(s) + CREDIT_STEPS)
    for i in range(s.measurements):
        smooth = magnitude(s.goal_change[i]) <= 2.0 * magnitude(s.ramp[i])  # a profile that bends has no step in it
        step = 0.0 if smooth else clip(s.goal_change[i], LARGEST_STEP)
        s.credit += s.weight[i] * step * step * excuse(s)
    cost = s.moved if s.floating else squared_error(s) + s.effort * s.moved / s.pace
    excused = minimum(s.credit, cost)
    s.credit -= excused
    return cost - excused


@kernel
def note_reaction(s: State) -> None:
    """After each step behind one loop's baseline. Where the gain is positive, a PID's output falls as y rises."""
    level = share(s, 0, s.baseline[0])
    s.baseline_mean += GAP_RATE * (level - s.baseline_mean)
    s.error_mean += GAP_RATE * (s.error[0] - s.error_mean)
    if level > 0.0 and level < 1.0:
        vote = math.copysign(1.0, (level - s.baseline_mean) * (s.error_mean - s.error[0]))
        s.baseline_sign += VOTE_RATE * (vote - s.baseline_sign)


@kernel
def opposes_baseline(s: State) -> bool:
    """Whether the last model has the sign that the baseline, which works, is not made for."""
    return s.signs[0] * s.baseline_sign < -MAJORITY


@kernel
def note_worst(s: State, cost: float) -> None:
    s.baseline_worst = maximum(WORST_MEMORY * s.baseline_worst, cost)


@kernel
def note_baseline(s: State, cost: float) -> None:
    faded = True
    for j in range(s.actuators):
        faded &= magnitude(s.offset[j]) < FADED
    s.recovering = maximum(s.recovering - 1.0, 0.0 if faded else 1.0)
    if s.recovering == 0.0:
        s.baseline_ticks = min(s.baseline_ticks + 1, MEMORY)
        s.baseline_cost += (cost - s.baseline_cost) / s.baseline_ticks
        note_worst(s, cost)


@kernel
def outdoes_baseline(s: State) -> bool:
    """Whether it has moved against the errors at least as far as the baseline has, since they were last small."""
    push, size, apart = 0.0, noise_band(s), 0.0
    for j in range(s.actuators):
        gap = s.level[j] - share(s, j, s.baseline[j])
        if squared_error(s) <= s.total_weight * size * size:
            s.usual_gap[j] += GAP_RATE * (gap - s.usual_gap[j])
        apart = maximum(apart, magnitude(gap))
        for i in range(s.measurements):
            push -= s.weight[i] * s.error[i] * s.influence[j][i] * (gap - s.usual_gap[j])
    timely = True
    for i in range(s.measurements):
        timely &= s.stalled[i] <= PATIENT_REACTIONS * reaction_steps(s, i)
    return apart < SAME or (push >= 0.0 and timely)


@kernel
def does_worse(s: State, cost: float) -> bool:
    """After each step in charge."""
    band = 0.0 if s.floating else math.sqrt(s.total_weight) * noise_band(s)
    counted = 0.0 if outdoes_baseline(s) and not s.floating and not s.previewing else cost
    mean = s.baseline_cost if s.baseline_ticks else PRESUMED_COST
    worst = s.baseline_worst if s.baseline_ticks else PRESUMED_WORST
    ratio = minimum(counted / (mean + NOISE_SHARE * band * band + TINY), CAP)
    s.cusum = bounded(s.cusum + ratio - ALLOWANCE, 0.0, 2.0 * WORSE)
    gross = not s.floating and math.sqrt(counted) > math.sqrt(GROSS * worst) + band
    s.gross_steps = bounded(s.gross_steps + (1.0 if gross else -0.5), 0.0, FAR)
    stray = SIGMAS * minimum(sensor_noise(s, 0), math.sqrt(s.noise))
    astray = s.previewing != 0 and math.sqrt(counted) > math.sqrt(worst) + stray
    share_due = 1.0 if s.previewing or s.floating else CHANCE_SHARE
    s.own_cost += (share_due * counted - s.own_cost) / min(s.tenure + 1, MEMORY)
    fair = mean * (1.0 + SAMPLE_SLACK / math.sqrt(s.baseline_ticks + 1.0)) + 0.1 * NOISE_SHARE * band * band
    lasting = s.tenure > LASTING and s.own_cost > fair
    return s.cusum > WORSE or s.gross_steps > reaction_steps(s, s.partner[0]) + 2.0 or lasting or astray


@kernel
def inherit_error(s: State) -> None:
    """The error that a baseline, an operator or a fault leaves is not the controller's doing."""
    s.credit = maximum(s.credit, squared_error(s) * excuse(s))


@kernel
def begin_tenure(s: State, guided: bool) -> None:
    s.cusum = 0.0
    s.gross_steps = 0.0
    s.own_cost = 0.0
    s.first_error = math.sqrt(squared_error(s))
    inherit_error(s)
    for j in range(s.actuators):
        s.usual_gap[j] = s.level[j] - share(s, j, s.baseline[j]) if guided else 0.0


@kernel
def end_tenure(s: State) -> None:
    s.recovering = RECOVERY_LAGS * s.lag[s.nearest]


@kernel
def forget_baseline(s: State) -> None:
    s.baseline_cost = 0.0
    s.baseline_worst = 0.0
    s.baseline_ticks = 0
    s.credit = 0.0
    s.recovering = 0.0
