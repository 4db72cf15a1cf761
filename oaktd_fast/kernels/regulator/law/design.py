"""Remaking a policy once its model has changed, in pieces of work that are small enough for any tick.

A draft passes through these stages: the step response, the Riccati recursion, and the closed loop's answer to a
departure. It then goes into use with the old filter q, while a new q is found: by a sweep of the frequencies, the
factors for ADMM, and ADMM itself. Those last stages give way to a policy that is needed urgently.
"""

import math

from oaktd_fast.kernels.regulator.identification.centers import placed
from oaktd_fast.kernels.regulator.identification.gains import log_gain
from oaktd_fast.kernels.regulator.identification.history import MEASURED_TAPS, amplify, forgotten, sensor_bank
from oaktd_fast.kernels.regulator.identification.models import (
    RECENT_RATE,
    WHOLE,
    lasting_variance,
    shaken,
    strength,
    weights,
)
from oaktd_fast.kernels.regulator.law.policies import HORIZON, publish, unroll
from oaktd_fast.kernels.regulator.law.response import main_measurement, trace_step
from oaktd_fast.kernels.regulator.law.riccati import back_up, begin_riccati, clear_riccati
from oaktd_fast.kernels.regulator.law.shaping import (
    clear_shaping,
    factorise,
    is_sound,
    peak_at,
    sweep,
    update_dual,
    update_primal,
)
from oaktd_fast.kernels.regulator.law.spectrum import FREQUENCIES
from oaktd_fast.kernels.regulator.sensing.further import rescaled
from oaktd_fast.kernels.regulator.sensing.pacing import DITHERED
from oaktd_fast.kernels.regulator.signals import FAR, FORESIGHT, FURTHEST, SIZE
from oaktd_fast.kernels.regulator.vectors import assign, blend, bounded, dot, fill, partial_dot
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

IDLE, RESPONSE, RICCATI, UNROLL, SWEEP, FACTORS, ADMM = range(7)
# The work in a piece of each stage, in about 100 instructions of a microcontroller's for one loop.
SIMULATION_WORK, BACKUP_WORK, SWEEP_WORK, FACTOR_WORK, DUAL_WORK = 7, 10, 40, 20, 4
MOST_BACKUPS, YOUNG_BACKUPS = 200, 20  # a young model gets the second, plus its age
SETTLED, DIVERGED = 1e-3, 1e8  # squared sizes of a backup's term
BATCH, ITERATIONS = 15, 120  # of ADMM: between looks at the peak, and at most
LEAST_EVIDENCE = 5.0  # for which a policy is worth making
STALE_SHARE, STALEST = 0.05, 100.0  # a policy is remade after this share of the model's age, or so many steps
OVERDUE = 1e4
OUTDATED, LEAST_AGE = 4.0, 10.0  # times the models' squared error, that makes a policy urgent; after so many steps
SECOND_OPINIONS = 2  # models that are left unused before one may overturn bearings that are not confirmed
NEGLECTED, WITHIN_A_STEP = 0.01, 0.25  # the attention that a centre is taken to have; if a sensor can jump to it
CALM_EFFORT = 30.0  # times the usual, for the policy that serves at rest, and for a sticky valve
TIGHT_RATE = 0.04  # of the range in a step: a `rate` this tight adds 1 to the effort
CAUTION, CAUTION_STRENGTH = 20.0, 10.0  # times the effort and the squared gain, which thin evidence adds to the effort
FIRST_ADVANTAGE, FULL_ADVANTAGE = 3.0, 30.0  # from which a centre's own model begins to count, and counts in full
QUICKNESS = 0.003  # with no `effort`, a move costs this times (reach x onset)², plus the next times the noise
NOISE_EFFORT, MOST_FOR_NOISE = 2000.0, 0.1  # which adds at most the second, in the units of the first
LOADS, LOADS_SEEN = 1e-3, 1e-4  # the variance of loads in a lag: with no `effort`, and beyond those seen with one
NOISE_COST = 10.0  # times their cost, for moves that answer noise
RIPPLE = 0.05  # of the range: the most that a reading's noise may move an actuator, at the worst frequency
NEEDED_GAIN = 2.0  # over the reach: a gain that no noise takes away
LEAST_ONSET = 7.0  # steps, at a slower pace than 1: what happens within a step is then not modelled
LEAST_DOUBT = 0.08  # the share of Ms - 1 that is kept in hand, however ample the evidence
SURGE = 0.3  # of the range: a load that a plant with limits and no setpoint should just absorb
SURGE_PEAK = 0.45  # an integrator's peak after a load, in its slope over the loop's natural frequency
LEAST_COST, MOST_COST = 1e-12, 1e12
MOST_DETUNING, DETUNING, DETUNING_POWER = 1e3, 2.0, 4.0
PEAK_SLACK, ADMM_SLACK = 1.03, 1.005
RIPPLE_SLACK = 1.15
ROUNDS = 6
FEEDFORWARD_DOUBT = 2.0  # variances: a load whose squared effect is smaller is not fed forward

PART = Part(
    effort=setting("wide"),  # 0 leaves it to the plant and the noise
    weight=setting("wide", "measurements"),
    total_weight=setting("wide", value=lambda plan: plan.weight.sum()),
    tracked=setting("flag", "measurements"),  # whether it has a setpoint
    floating=setting("flag", value=lambda plan: not plan.tracked.any()),
    overdue=state("wide", "policies", limits=(0, OVERDUE)),  # steps learnt from since it was drafted, by attention
    drafting=state("int", start=-1, limits=(-1, "capacity")),
    draft_center=state("int", limits=(0, lambda plan: plan.capacity - 1)),
    draft_evidence=state("wide", limits=SIZE),
    stage=state("int", limits=(IDLE, ADMM)),
    piece=state("int", limits=(0, ITERATIONS * FREQUENCIES - 1)),
    policy_miss=state("wide", limits=SIZE),  # the recent mean square of the innovations
    noise_weight=state("wide", start=1, limits=(1, MOST_DETUNING)),
    detuning=state("wide", start=1, limits=(1, MOST_DETUNING)),  # of several loops, where q alone cannot bound Ms
)


@hook
def published(s: State) -> None:
    """There is a new policy for the nearest centre, and `reach` and `onset` are those of its model."""


@hook
def contradicted(s: State) -> None:
    """A model was left unused, since it had an actuator act against `influence`."""


@kernel
def shrink_feedforward(s: State, k: int) -> None:
    """A load is fed forward only as far as its lasting effect g.theta is known, where g has the taps' gains at rest.

    The factor is 1 - (FEEDFORWARD_DOUBT g'Pg / (g.theta)²)², a firm threshold that leaves a clear effect nearly whole.
    Without it, weights that have fitted the noise of one step can throw the actuator to an end of its range.
    """
    first, stop, size = sensor_bank(s, k), sensor_bank(s, k + 1), LEAST_COST
    doubt = lasting_variance(s, first, stop)
    for i in range(s.measurements):
        lasting = partial_dot(s.draft_theta[i], s.gain_vector, first, stop)
        size += lasting * lasting
    unsure = minimum(FEEDFORWARD_DOUBT * doubt / size, 1.0)
    for tap in range(first, stop):
        for i in range(s.measurements):
            s.draft_theta[i][tap] *= 1.0 - unsure * unsure


@kernel
def draft_model(s: State, c: int) -> None:
    """A centre's own model counts as far as it has predicted better than the whole plant's."""
    own = bounded((s.advantage[c] - FIRST_ADVANTAGE) / FULL_ADVANTAGE, 0.0, 1.0) if s.n > 1 else 0.0
    for j in range(s.actuators):
        s.on_moves[j] = math.exp(log_gain(s, j, s.centers[c]) - s.center_gain[c][j]) if s.n > 1 else 1.0
    for i in range(s.measurements):
        assign(s.draft_theta[i], weights(s, WHOLE, i), s.taps)
        amplify(s, s.draft_theta[i], s.on_moves)
        blend(s.draft_theta[i], 1.0 - own, own, weights(s, c + 1, i), s.taps)
    for k in range(s.sensors):
        shrink_feedforward(s, k)


@kernel
def reading_variance(s: State) -> float:
    """A coarse sensor that noise does not dither errs by its step squared over 12."""
    jitter = s.jitter[main_measurement(s, 0)]
    return minimum(jitter * jitter / (1.0 if jitter > DITHERED * s.grain else 12.0), s.pace * s.noise)


@kernel
def design_noise(s: State) -> float:
    """The variance that the moves are taken to answer. Averaging over a step does not remove all that is quick."""
    return s.noise_weight * (s.noise + reading_variance(s) * (1.0 - 1.0 / s.pace))


@kernel
def is_buffer(s: State, i: int) -> bool:
    """Whether measurement i is only to stay between two limits, as a surge tank's level is."""
    return s.floating != 0 and s.lowest[i] > -FAR and s.highest[i] < FAR


@kernel
def buffer_lag(s: State, j: int, i: int) -> float:
    """The slowest loop that the room between the limits allows: 1 / its natural frequency, in steps."""
    room = minimum((0.5 * s.highest[i] - 0.5 * s.lowest[i]) / s.span[i], FURTHEST)
    return room / (SURGE_PEAK * SURGE * magnitude(s.input_gain[j]) * s.climb[j][i] + LEAST_COST)


@kernel
def natural_effort(s: State, j: int) -> float:
    """The cost of a move that makes the loop about as quick as the plant's onset, in any units and at any pace."""
    i = main_measurement(s, j)
    size = s.reach[j][i] * (maximum(s.onset[j][i], LEAST_ONSET if s.pace > 1 else 0.0) + 1.0)
    for_noise = NOISE_EFFORT * design_noise(s) / (s.input_gain[j] * s.input_gain[j])
    effort = QUICKNESS * size * size + minimum(for_noise, MOST_FOR_NOISE * size * size)
    if is_buffer(s, i):  # an LQR on an integrator has frequency² = slope / sqrt(effort)
        lag = buffer_lag(s, j, i)
        effort = maximum(effort, math.pow(minimum(s.climb[j][i] * lag * lag, MOST_COST), 2.0))
    return s.weight[i] * effort


@kernel
def cost_of_moving(s: State, c: int, j: int) -> float:
    """The weight on a step's squared move as the plant feels it. Thin evidence and a tight rate both raise it."""
    point = s.centers[c] if s.n > 1 else s.point
    flatness = 1.0 - 0.5 * s.bend[j] * point[s.measurements + j]
    inverse = flatness * flatness * math.exp(-(s.center_gain[c][j] if s.n > 1 else log_gain(s, j, point)))
    inverse /= s.input_gain[j]
    tightness = TIGHT_RATE * (s.high[j] - s.low[j]) / (s.rate[j] * s.pace)
    # A step counts its error `pace` times, and spreads its move over a third as many ticks.
    effort = (s.effort / (s.pace * maximum(s.pace / 3.0, 1.0)) + tightness * tightness) * inverse * inverse
    if s.effort == 0.0 or s.pace > 1:
        effort += natural_effort(s, j)
    caution = CAUTION * effort
    for i in range(s.measurements):
        caution += CAUTION_STRENGTH * s.weight[i] * strength(s, s.draft_theta[i], j)
    calm = CALM_EFFORT if s.drafting == s.capacity or s.sticky else 1.0
    return bounded(calm * s.detuning * (effort + caution / (s.wald + 1.0)), LEAST_COST, MOST_COST)


@kernel
def enter_stage(s: State, stage: int) -> None:
    s.stage = stage
    s.piece = 0


@kernel
def begin_draft(s: State, policy: int) -> None:
    s.drafting = policy
    s.draft_center = s.nearest if policy == s.capacity else policy
    s.draft_evidence = s.wald
    s.overdue[policy] = 0.0
    draft_model(s, s.draft_center)
    assign(s.draft_filter, s.policy_filter[policy], MEASURED_TAPS)
    enter_stage(s, RESPONSE)


@kernel
def end_draft(s: State) -> None:
    if s.drafting == s.capacity:
        s.calm_center = s.draft_center
    s.drafting = -1
    enter_stage(s, IDLE)


@kernel
def drop_draft(s: State) -> None:
    """Its numbers may have overflowed."""
    s.drafting = -1
    enter_stage(s, IDLE)
    clear_riccati(s)
    clear_shaping(s)
    fill(s.trial, 0.0, s.states)


@kernel
def is_local(s: State) -> bool:
    """Whether the draft's model is partly its centre's own."""
    return s.n > 1 and s.advantage[s.draft_center] > FIRST_ADVANTAGE


@kernel
def discredit(s: State) -> None:
    """Drop a draft whose model makes no sense. The whole plant's then serves its centre."""
    if is_local(s):
        s.advantage[s.draft_center] = 0.0
        s.overdue[s.drafting] = OVERDUE
    drop_draft(s)


@kernel
def feeds_error(s: State) -> bool:
    """Whether the integral action would add to the error, as it does if a spurious slow mode turns the gain round."""
    push = 0.0
    for i in range(s.measurements):
        push += s.feedback[0][s.width + i] * s.reach[0][i]
    return push > 0.0


@kernel
def after_response(s: State) -> None:
    agrees, local = True, is_local(s)
    held = s.confirmed != 0 or local or (s.known != 0 and s.contradictions < SECOND_OPINIONS)
    for j in range(s.actuators):
        i = s.partner[j]
        if (s.loops == 1 and held) or s.direction[j] != 0.0:  # if loops interact, a sign says little
            agrees &= s.input_gain[j] * s.reach[j][i] * s.influence[j][i] >= 0.0
        s.move_cost[j] = cost_of_moving(s, s.draft_center, j)
    if agrees:
        begin_riccati(s)
        enter_stage(s, RICCATI)
    else:
        discredit(s)
        if not local:
            contradicted(s)


@kernel
def after_backup(s: State, left: float) -> None:
    if not left < DIVERGED:
        drop_draft(s)
    elif left < SETTLED or s.piece > min(YOUNG_BACKUPS + s.steps, MOST_BACKUPS):
        if s.known and s.actuators == 1 and feeds_error(s):
            discredit(s)
        else:
            enter_stage(s, UNROLL)


@kernel
def load_variance(s: State) -> float:
    """What steps at the actuators are taken to add in a step. At rest there are none."""
    if s.drafting == s.capacity:
        return 0.0
    return (LOADS if s.effort == 0.0 else LOADS_SEEN) * s.input_gain[0] * s.input_gain[0] / (s.draft_lag + 1.0)


@kernel
def after_sweep(s: State) -> None:
    """The sweep has measured the policy in use. Where it passes a bound that q does not see to, the next is gentler."""
    if s.drafting != s.capacity and (s.effort == 0.0 or s.pace > 1):
        ripple = s.draft_noise_gain * math.sqrt(reading_variance(s)) / (RIPPLE * magnitude(s.input_gain[0]))
        ripple = minimum(ripple, s.draft_noise_gain * magnitude(s.reach[0][main_measurement(s, 0)]) / NEEDED_GAIN)
        before = s.noise_weight
        s.noise_weight = bounded(
            before * bounded(math.pow(ripple, 3.0), 1.0 / DETUNING, 2.0 * DETUNING), 1.0, MOST_DETUNING
        )
        if ripple > RIPPLE_SLACK and s.noise_weight > before:
            s.overdue[s.drafting] = OVERDUE
    if s.loops > 1 and s.drafting != s.capacity and s.draft_filter[0] != 0.0:
        before, change = s.detuning, math.pow(s.draft_peak / s.sensitivity, DETUNING_POWER)
        s.detuning = bounded(s.detuning * bounded(change, 1.0 / DETUNING, DETUNING), 1.0, MOST_DETUNING)
        if s.draft_peak > PEAK_SLACK * s.sensitivity and s.detuning > before:
            s.overdue[s.drafting] = OVERDUE
    enter_stage(s, FACTORS)


@kernel
def after_admm(s: State) -> None:
    s.draft_peak = 0.0
    for f in range(FREQUENCIES):
        s.draft_peak = maximum(s.draft_peak, peak_at(s, f))
    if not dot(s.draft_filter, s.draft_filter, MEASURED_TAPS) < DIVERGED:
        drop_draft(s)
    elif s.draft_peak <= ADMM_SLACK * s.draft_bound or s.piece >= ITERATIONS * FREQUENCIES:
        assign(s.policy_filter[s.drafting], s.draft_filter, MEASURED_TAPS)
        end_draft(s)


@kernel
def after_unroll(s: State) -> None:
    """While it probes, the model changes quickly, and caution serves instead of a filter."""
    policy, shaping = s.drafting, s.shapes != 0 and s.proven != 0
    if not shaping:
        fill(s.draft_filter, 0.0, MEASURED_TAPS)
    publish(s, policy)
    if policy != s.capacity:
        s.designed = 1
    if policy == s.nearest:
        s.overdue[s.capacity] = OVERDUE
        published(s)
    if shaping:  # thin evidence leaves room for the model to be wrong
        doubt = LEAST_DOUBT + 1.0 / math.sqrt(s.draft_evidence + 1.0)
        s.draft_bound = 1.0 + (minimum(s.sensitivity, FAR) - 1.0) / (1.0 + doubt)
        enter_stage(s, SWEEP)
    else:
        end_draft(s)


@kernel
def work_on_draft(s: State) -> int:
    """Do the next piece. Return how much work that was."""
    piece, stage = s.piece, s.stage
    s.piece += 1
    if stage == RESPONSE:
        trace_step(s, piece % (FORESIGHT * s.actuators))
        if s.piece >= FORESIGHT * s.actuators:
            after_response(s)
        return SIMULATION_WORK
    if stage == RICCATI:
        after_backup(s, back_up(s))
        return BACKUP_WORK
    if stage == SWEEP:
        sweep(s, piece % FREQUENCIES, load_variance(s), NOISE_COST * design_noise(s))
        if s.piece >= FREQUENCIES:
            after_sweep(s)
        return SWEEP_WORK
    if stage == FACTORS:
        factorise(s, piece % FREQUENCIES)
        if not is_sound(s):
            drop_draft(s)
        elif s.piece >= FREQUENCIES:
            enter_stage(s, ADMM)
        return FACTOR_WORK
    if stage == ADMM:
        update_dual(s, piece % FREQUENCIES)
        if s.piece % FREQUENCIES == 0:
            update_primal(s)
            if not is_sound(s):
                drop_draft(s)
            elif s.piece % (BATCH * FREQUENCIES) == 0:
                after_admm(s)
        return DUAL_WORK
    unroll(s, s.drafting, piece % (HORIZON * s.actuators))
    if s.piece >= HORIZON * s.actuators:
        after_unroll(s)
    return SIMULATION_WORK


@kernel
def age_policies(s: State) -> None:
    """After a step that the models learnt from. A policy whose model now predicts far worse than they do is urgent."""
    miss = partial_dot(s.innovation, s.innovation, 0, s.measurements) / s.measurements
    s.policy_miss += RECENT_RATE * (miss - s.policy_miss)
    outdated = s.policy_miss > OUTDATED * (s.recent_noise + s.noise) and s.overdue[s.nearest] > LEAST_AGE
    if outdated and s.stage > UNROLL:
        redraft(s)
    for c in range(s.n):
        s.overdue[c] = minimum(s.overdue[c] + s.attention[c] + (WITHIN_A_STEP if s.sensors else NEGLECTED), OVERDUE)


@kernel
def redraft(s: State) -> None:
    """The units of the model have changed under the draft."""
    s.overdue[s.drafting if s.drafting >= 0 else s.nearest] = OVERDUE
    drop_draft(s)


@kernel
def improve(s: State, work: int, resting: bool) -> None:
    """Spend this much work on the most overdue policy, if one is due."""
    if s.stage > UNROLL and s.drafting >= 0 and s.drafting != s.nearest and s.overdue[s.nearest] == OVERDUE:
        s.overdue[s.drafting] = maximum(s.overdue[s.drafting], STALEST)
        drop_draft(s)
    if s.drafting < 0 and s.wald > LEAST_EVIDENCE:
        policy = 0
        for c in range(1, s.n):
            if s.overdue[c] > s.overdue[policy] or (c == s.nearest and s.overdue[c] == OVERDUE):
                policy = c
        if s.overdue[policy] > minimum(STALE_SHARE * s.steps, STALEST if s.sensors else 4.0 * STALEST):
            begin_draft(s, policy)
        elif resting and (s.overdue[s.capacity] > 0.0 or s.calm_center != s.nearest):
            begin_draft(s, s.capacity)
    left = work
    while s.drafting >= 0 and left > 0:
        left -= work_on_draft(s)


@kernel
def complete_policies(s: State) -> None:
    """Remake them all at once, outside the loop. The detuning takes a few rounds to settle."""
    for _ in range(ROUNDS if s.shapes else 1):
        for c in range(s.n + 1):
            begin_draft(s, c if c < s.n else s.capacity)
            while s.drafting >= 0:
                work_on_draft(s)


@PART.on(placed)
@kernel
def hurry_center(s: State, center: int, neighbour: int) -> None:
    s.overdue[center] = OVERDUE
    if s.drafting >= 0 and s.draft_center == center:
        drop_draft(s)


@PART.on(shaken)
@kernel
def hurry_nearest(s: State, by: float) -> None:
    s.overdue[s.nearest] = OVERDUE


@PART.on(rescaled)
@kernel
def drop_rescaled_draft(s: State, k: int, ratio: float) -> None:
    redraft(s)


@PART.on(forgotten)
@kernel
def forget_drafts(s: State) -> None:
    drop_draft(s)
    fill(s.overdue, 0.0, s.policies)
    fill(s.move_cost, 1.0, s.actuators)
    s.draft_center = 0
    s.draft_evidence = 0.0
    s.detuning = 1.0
    s.policy_miss = 0.0
    s.noise_weight = 1.0
    for i in range(s.measurements):
        fill(s.draft_theta[i], 0.0, s.taps)
        fill(s.trace[i], 0.0, FORESIGHT)
        for j in range(s.actuators):
            s.onset[j][i] = 0.0
            s.dead_time[j][i] = 0.0
            s.reach[j][i] = 0.0
            s.visible[j][i] = 0.0
            s.climb[j][i] = 0.0
            s.gathering[j][i] = 0
            s.settles[j][i] = 0
            s.inverse[j][i] = 0
