"""Which driver gives the output while all is well: LEARNING, STANDBY or CONTROL. It changes between steps."""

import math

from oaktd_fast.kernels.regulator.identification.history import forgotten
from oaktd_fast.kernels.regulator.law.design import contradicted, published
from oaktd_fast.kernels.regulator.law.starter import can_start, embolden
from oaktd_fast.kernels.regulator.sensing.further import carry_over, rescaled
from oaktd_fast.kernels.regulator.sensing.pacing import SLOWEST_PACE, is_held, noise_band
from oaktd_fast.kernels.regulator.supervision import monitors
from oaktd_fast.kernels.regulator.supervision.bearings import (
    AGREEMENTS,
    count_agreement,
    find_fallback,
    follow_model,
    lose_bearings,
    reaction_steps,
    take_bearings,
)
from oaktd_fast.kernels.regulator.supervision.checks import begin_check
from oaktd_fast.kernels.regulator.supervision.comparison import (
    begin_tenure,
    does_worse,
    end_tenure,
    forget_baseline,
    note_baseline,
    note_reaction,
    note_worst,
    opposes_baseline,
    squared_error,
)
from oaktd_fast.kernels.regulator.supervision.probing import (
    CLEAR,
    CLIMB,
    FIRST_STAGE,
    GUIDED_STAGE,
    HINTED,
    LEAST_STAGE,
    PATIENCE,
    SLOWEST_STAGE,
    STAGE,
    STILL_TICKS,
    begin_experiment,
    begin_stage,
    fitting_pace,
    has_woken,
    is_cancelled,
    is_dead,
    is_far,
    is_sign_sure,
    is_sign_untested,
    least_pace,
    raise_ceiling,
    scores,
    stage_is_over,
)
from oaktd_fast.kernels.regulator.supervision.states import (
    AMPLE,
    CONFIRMING,
    CONTRADICTIONS,
    CONTROL,
    ENOUGH,
    ENOUGH_ALONE,
    ENOUGH_LATE,
    FIRST_AGREEMENTS,
    FREE,
    FREEDOM_GROWTH,
    FREEDOM_LOSS,
    HELD,
    LEARNING,
    LONG_TENURE,
    MISFITS,
    MORE_WARY,
    MOST_FAILURES,
    MOST_REPACINGS,
    MOST_WARY,
    NEAR,
    PART,
    PROBATION,
    REST_STEPS,
    SLIPPING,
    STANDBY,
    TRIAL,
    TRIED,
    VERY_COARSE,
    handed_over,
    is_watching,
    may_probe,
)
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.simd import magnitude, maximum, minimum


@kernel
def take_over(s: State, guided: bool) -> None:
    s.driver = CONTROL
    s.tenure = 0
    s.searching = 0
    s.oscillated = 0
    s.cannot_learn = 0
    s.freedom = 1.0
    if guided or s.confirmed or s.direction[0] != 0.0:
        s.freedom = FREE
    begin_tenure(s, guided)
    handed_over(s, guided)


@kernel
def stand_by(s: State, guided: bool, failed: bool) -> None:
    s.driver = STANDBY
    s.proven = 1
    s.waiting = PROBATION << s.failures
    if failed:
        s.failures = min(s.failures + (2 if s.previewing else 1), MOST_FAILURES)  # a profile will come round again
    end_tenure(s)
    handed_over(s, guided)


@kernel
def settle_reversals(s: State) -> None:
    for j in range(s.actuators):
        s.turned[j] = 0


@kernel
def relearn(s: State, pace: int, guided: bool) -> None:
    """Start again from nothing but the bearings, if any are left."""
    if s.learning:  # it always is, but a frozen export can then leave out all that learns
        forgotten(s)
    if not s.confirmed:
        lose_bearings(s)
        settle_reversals(s)
    s.known = 0
    forget_baseline(s)
    begin_stage(s)
    s.pace = min(max(pace, least_pace(s)), SLOWEST_PACE)
    s.primed = 0
    s.agreements = 0
    s.proven = 0
    s.policy_evidence = 0.0
    s.misfits = 0
    s.contradictions = 0
    s.wariness = 1.0
    if s.driver != LEARNING:
        s.driver = LEARNING
        handed_over(s, guided)


@kernel
def suspend(s: State, ticks: float) -> None:
    s.suspended = ticks * (1 << s.failures)
    s.failures = min(s.failures + 1, MOST_FAILURES)


@kernel
def climb(s: State, guided: bool) -> None:
    """Nothing sound was learnt at this pace."""
    if (guided or can_start(s, 0)) and is_cancelled(s) and not s.topped and s.pace > least_pace(s):
        s.topped = 1
        s.repacings = min(s.repacings + 1, MOST_REPACINGS)
        relearn(s, s.pace // CLIMB, guided)
    elif s.pace >= SLOWEST_STAGE or s.topped:
        s.cannot_learn = 1
        suspend(s, float(REST_STEPS * s.pace))
    else:
        relearn(s, CLIMB * s.pace, guided)


@kernel
def repace(s: State, guided: bool) -> None:
    pace = fitting_pace(s, True)
    s.repacings += 1
    if s.confirmed:
        embolden(s)
    relearn(s, pace, guided)
    handed_over(s, guided)


@kernel
def is_misfit(s: State, guided: bool) -> bool:
    """Whether the last model asks for another pace, and may have it.

    A model that is merely coarse is given up only if a baseline or the starter can stand in. With the starter, that is
    once the plant has been held or, given a direction, at once if the model is very coarse or must feed forward.
    """
    hasty = s.direction[0] != 0.0 and (s.lag[s.nearest] < VERY_COARSE or s.sensors > 0)
    may_quicken = guided or ((s.confirmed != 0 or hasty) and can_start(s, 0))
    return s.repacings < MOST_REPACINGS and s.learning != 0 and fitting_pace(s, may_quicken) != s.pace


@kernel
def is_alive(s: State) -> bool:
    """Whether every reading has lately changed. A model is not given up on the word of a sensor that may be frozen."""
    alive = not s.unsure
    for i in range(s.measurements):
        alive &= not is_held(s, i)
    return alive


@kernel
def is_evident(s: State, guided: bool) -> bool:
    """Whether the policy comes from a model that is sure of every actuator, and has foreseen their probes' answers."""
    least, _ = scores(s)
    sign_is_known = not guided and can_start(s, 0)
    needed = ENOUGH_LATE if s.probed > 2 * GUIDED_STAGE else ENOUGH if guided else ENOUGH_ALONE
    return (
        least > (HINTED if sign_is_known and s.wald > AMPLE else CLEAR)
        and minimum(s.policy_evidence, s.wald) > needed
        and s.probed >= LEAST_STAGE + (LEAST_STAGE >> 1) * (s.loops - 1)
        and s.contradictions == 0
    )


@kernel
def while_learning(s: State, guided: bool) -> None:
    least, most = scores(s)
    if s.pace < least_pace(s):
        relearn(s, s.pace, guided)
    elif has_woken(s) and s.pace > CLIMB * least_pace(s):
        relearn(s, s.pace // (CLIMB * CLIMB), guided)
    elif is_evident(s, guided):
        if is_misfit(s, guided):
            if s.misfits >= MISFITS + s.repacings and (s.agreements > 0 or s.misfits > 3 * MISFITS):
                repace(s, guided)
        elif s.agreements < FIRST_AGREEMENTS or (opposes_baseline(s) if guided else not is_sign_sure(s)):
            if s.probed > PATIENCE * STAGE or (guided and s.probed > GUIDED_STAGE and s.agreements == AGREEMENTS):
                climb(s, guided)
        elif not guided:
            take_bearings(s)
            take_over(s, guided)
        elif (s.wald > AMPLE and not s.sensors) or s.probed > GUIDED_STAGE:
            take_bearings(s)
            stand_by(s, guided, False)
    elif least > CLEAR and s.contradictions == CONTRADICTIONS and s.direction[0] == 0.0:
        s.confirmed = 0  # its own experiment outweighs what it held
        relearn(s, s.pace, guided)
        handed_over(s, guided)
    elif is_dead(s):
        s.cannot_learn = 1
        suspend(s, float(STILL_TICKS))
    elif least > CLEAR and s.contradictions == CONTRADICTIONS and s.probed > GUIDED_STAGE:
        climb(s, guided)
    elif stage_is_over(s, guided):
        if most < CLEAR:
            raise_ceiling(s, guided)
        climb(s, guided)
    elif s.probed > FIRST_STAGE and s.probed % FIRST_STAGE == 0 and is_far(s) and not guided:
        raise_ceiling(s, guided)


@kernel
def is_limited(s: State) -> bool:
    """Whether a setpoint lies past a limit, of which the baseline knows nothing."""
    limited = False
    for i in range(s.measurements if s.limited else 0):
        limited |= s.tracked[i] != 0 and s.goal[i] != s.setpoint[i]
        limited |= s.past_limit[i] != 0
    return limited


@kernel
def while_standing_by(s: State, guided: bool, cost: float) -> None:
    if guided:
        note_baseline(s, cost)
    if s.recovering == 0.0 or not guided:
        s.waiting = max(s.waiting - 1, 0)
    for i in range(s.measurements if guided and s.baseline_ticks < 2 * PROBATION else 0):
        if s.ramp[i] != 0.0:  # a first try is better begun before a profile than in the middle of one
            s.waiting = max(s.waiting, HELD)
    due = s.waiting == 0 or is_limited(s) or (not guided and s.failures == 0)
    if due and s.designed and (s.apprenticeship == 0 or not guided) and not is_watching(s, guided):
        take_over(s, guided)


@kernel
def earn_freedom(s: State) -> None:
    """In a first take-over it grows while the errors fall.

    Loops that interact may have their weak direction wrong, which rest does not show, and a growing error does.
    """
    progress, slipping, telling = True, False, s.loops == 1 or s.held_steps == 0
    for i in range(s.measurements):
        progress &= s.stalled[i] <= 2.0 * reaction_steps(s, i) or magnitude(s.error[i]) <= noise_band(s)
        slipping |= s.setback[i] < -SLIPPING - noise_band(s) and magnitude(s.error[i]) > SLIPPING
    closer = math.sqrt(squared_error(s)) < s.first_error - noise_band(s)
    if telling and (closer or (progress and not slipping)):
        s.freedom = minimum(FREEDOM_GROWTH * s.freedom, FREE)
    elif slipping and s.loops > 1 and s.freedom < TRIED:
        s.freedom = maximum(FREEDOM_LOSS * s.freedom, 1.0)


@kernel
def while_in_control(s: State, guided: bool, cost: float) -> None:
    s.tenure = min(s.tenure + 1, LONG_TENURE)
    if s.tenure == LONG_TENURE:
        s.failures = 0
    if s.learning and ((s.wald > AMPLE and (s.probed > GUIDED_STAGE or not s.sensors)) or s.tenure > TRIAL):
        s.proven = 1
    near = squared_error(s) <= s.total_weight * (2.0 * noise_band(s) + NEAR) * (2.0 * noise_band(s) + NEAR)
    s.held_steps = min(s.held_steps + 1, HELD) if near or s.floating else 0
    if s.tenure > STAGE and s.agreements >= CONFIRMING and s.held_steps == HELD and not s.confirmed:
        s.confirmed = 1
        find_fallback(s)
    if s.held_steps == HELD:
        settle_reversals(s)
    earn_freedom(s)
    if guided and (s.authority == 0.0 or s.unmetered):
        stand_by(s, guided, False)
    elif guided and does_worse(s, 0.0 if s.pause or is_limited(s) else cost) and not (s.floating and s.pressed):
        stand_by(s, guided, True)
        if s.previewing:  # its worst so far may be the probe's doing
            s.baseline_worst = 0.0
        if s.input_gain[0] < 0.0:  # an actuator that was found reversed may have been put right
            begin_check(s, s.partner[0], monitors.STALLED)


@kernel
def distrust(s: State, guided: bool) -> None:
    """The model had the wrong sign, as one may that is too quick to see past the start of an inverse response."""
    lose_bearings(s)
    climb(s, guided)


@kernel
def start_again(s: State, guided: bool) -> None:
    if not s.learning:
        s.wariness = minimum(MORE_WARY * s.wariness, MOST_WARY)
        s.waiting = 0
    else:
        begin_experiment(s)
        s.topped = 0
        s.repacings = 0
        relearn(s, (s.pace if s.confirmed else 2 * s.pace) if s.oscillated else 1, guided)


@kernel
def judge_driver(s: State, guided: bool, cost: float) -> None:
    """After each step with no fault."""
    if s.suspended > 0.0:
        s.suspended = maximum(s.suspended - s.pace, 0.0)
        if s.suspended == 0.0:
            start_again(s, guided)
    elif s.driver == LEARNING:
        if guided and s.causes == 2 and not s.floating:
            note_reaction(s)
        if guided and s.steps > LEAST_STAGE:
            note_worst(s, cost)
        if s.learning and may_probe(s, guided):  # spelt out, so that a frozen export leaves the models out
            while_learning(s, guided)
    elif s.contradictions == CONTRADICTIONS and s.driver == STANDBY and s.direction[0] == 0.0 and s.learning:
        distrust(s, guided)
    elif s.misfits >= MISFITS << s.repacings and is_misfit(s, guided) and is_alive(s):
        repace(s, guided)
    elif s.driver == STANDBY:
        while_standing_by(s, guided, cost)
    else:
        while_in_control(s, guided, cost)
    s.unmetered = 0


@kernel
def trust_model(s: State) -> None:
    """A log, or an earlier release, has shown the plant."""
    s.confirmed = 1
    take_bearings(s)
    s.proven = 1
    s.freedom = FREE
    s.repacings = MOST_REPACINGS
    s.apprenticeship = 0
    s.mode = s.driver
    s.in_charge = s.driver == CONTROL


@PART.on(published)
@kernel
def note_policy(s: State) -> None:
    s.policy_evidence = s.draft_evidence
    s.contradictions = 0
    s.misfits = min(s.misfits + 1, MISFITS << MOST_REPACINGS) if fitting_pace(s, True) != s.pace else 0
    count_agreement(s)
    if not s.known and is_sign_untested(s):
        s.agreements = 0
    if s.known and s.confirmed:
        follow_model(s)
    elif s.known and s.agreements >= FIRST_AGREEMENTS:
        take_bearings(s)


@PART.on(rescaled)
@kernel
def note_new_load(s: State, k: int, ratio: float) -> None:
    s.unmetered |= carry_over(ratio) == 0.0 and not s.muted[k]


@PART.on(contradicted)
@kernel
def note_contradiction(s: State) -> None:
    s.contradictions = min(s.contradictions + 1, CONTRADICTIONS)
