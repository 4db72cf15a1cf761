"""From a sign of a fault to a check, and from its verdict to an alarm, a retry or a repair."""

from oaktd_fast.kernels.regulator.identification.models import shaken
from oaktd_fast.kernels.regulator.identification.regressors import scale_input
from oaktd_fast.kernels.regulator.law.starter import start_afresh
from oaktd_fast.kernels.regulator.sensing.screening import is_absurd
from oaktd_fast.kernels.regulator.signals import FAR, FURTHEST, share
from oaktd_fast.kernels.regulator.supervision import checks, monitors
from oaktd_fast.kernels.regulator.supervision.bearings import (
    knows_safe_side,
    lose_bearings,
    main_actuator,
    reaction_steps,
    reverse_bearings,
)
from oaktd_fast.kernels.regulator.supervision.checks import begin_check, continue_check, is_unchanged, listen
from oaktd_fast.kernels.regulator.supervision.drivers import distrust, relearn, stand_by, start_again, suspend
from oaktd_fast.kernels.regulator.supervision.loop_break import (
    RETRY_PAUSE,
    SPENT,
    break_ticks,
    has_answered,
    pass_break,
    seems_broken,
    take_foothold,
)
from oaktd_fast.kernels.regulator.supervision.monitors import (
    acquit,
    anchor_at_plant,
    clear_swings,
    forget_hidden,
    is_endangered,
    watch_response,
    watch_swings,
)
from oaktd_fast.kernels.regulator.supervision.override import barred_way
from oaktd_fast.kernels.regulator.supervision.probing import (
    begin_experiment,
)
from oaktd_fast.kernels.regulator.supervision.states import (
    CHANGED_PLANT,
    CONTRADICTIONS,
    CONTROL,
    LOST,
    MORE_WARY,
    MOST_RETRIES,
    RETRY_REACTIONS,
    RETRY_STEPS,
    handed_over,
    is_watching,
)
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.simd import clip, maximum, minimum


@kernel
def after_oscillation(s: State, i: int, guided: bool) -> None:
    s.oscillated = 1
    suspend(s, RETRY_REACTIONS * reaction_steps(s, i) * s.pace)
    for j in range(s.actuators):  # so that the starter is gentler
        s.influence[j][s.partner[j]] = clip(MORE_WARY * s.influence[j][s.partner[j]], FURTHEST)
    stand_by(s, guided, False)


@kernel
def has_break_alarm(s: State, i: int) -> bool:
    """Whether the retries are a loop break's. A doubted sensor has its own."""
    return s.broken[i] != 0 and s.unanswered[i] != 0 and not s.doubted[i]


@kernel
def retry_wait(s: State, i: int) -> float:
    """Steps between the checks of a broken loop. Where the driver goes on meanwhile, it gets more of the time."""
    if has_break_alarm(s, i):
        return RETRY_PAUSE * break_ticks(s, i) / s.pace
    if s.mobility[i] == 0.0:
        return RETRY_STEPS * (1 << s.retries)
    return RETRY_REACTIONS * reaction_steps(s, i) * (1.0 if knows_safe_side(s, main_actuator(s, i)) else 2.0)


@kernel
def clear_fault(s: State, i: int) -> None:
    if s.unanswered[i]:
        s.passes[i] = 0
        anchor_at_plant(s, i)
        forget_hidden(s, i)
    s.unanswered[i] = 0
    s.frozen[i] = 0
    s.retries = 0
    s.broken[i] = 0
    acquit(s, i)


@kernel
def mend_break(s: State, i: int, guided: bool) -> None:
    if s.unanswered[i]:
        handed_over(s, guided)
        start_afresh(s, main_actuator(s, i))
    pass_break(s, i)
    clear_fault(s, i)


@kernel
def blame_break(s: State, i: int, guided: bool) -> None:
    """What it learnt as the loop broke is worthless, and so is the pace that it climbed to."""
    if s.learning:
        start_again(s, guided)
    s.until_retry[i] = retry_wait(s, i)


@kernel
def fail_check(s: State, verdict: int, guided: bool) -> None:
    """A model that has never held the plant may be what is at fault, so it judges only the first retry."""
    i, j, retried = s.checked, s.tested, s.unanswered[s.checked] != 0
    s.unanswered[i] = 1
    s.frozen[i] = is_unchanged(s)
    if s.turned[j] and verdict != checks.REVERSED:
        turn_round(s, j)
    untried = s.known != 0 and not s.confirmed and s.learning != 0 and s.loops == 1
    if s.sign == monitors.LOOP_BREAK and not retried:
        blame_break(s, i, guided)
    elif retried and untried and verdict != checks.REVERSED and s.usual_effort[i] > 0.0 and knows_safe_side(s, j):
        take_foothold(s, i)
        s.broken[i] = SPENT
        blame_break(s, i, guided)


@kernel
def turn_round(s: State, j: int) -> None:
    """A probe that is slipping off can look like a reversal, so one that then gets no answer is taken back."""
    scale_input(s, j, -1.0)
    reverse_bearings(s, j)
    s.turned[j] = not s.turned[j]
    s.held_steps = 0


@kernel
def act_on_verdict(s: State, verdict: int, guided: bool) -> None:
    """A reversal, or a plant that answers otherwise than its model, must show in two checks in a row."""
    i, j, again = s.checked, s.tested, verdict == s.last_verdict and s.unanswered[s.checked] != 0
    unproved = verdict == checks.UNCLEAR and not s.unanswered[i]
    s.checking = 0
    s.last_verdict = verdict
    s.until_retry[i] = retry_wait(s, i)
    s.retries = min(s.retries + 1, MOST_RETRIES)
    if verdict == checks.OWN_SWINGS:
        clear_swings(s, i)
        after_oscillation(s, i, guided)
    elif verdict == checks.LOAD_SWINGS:
        s.tolerated[i] = 2.0 * s.swing_peak[i][1]
        clear_swings(s, i)
        acquit(s, i)
    elif s.sign == monitors.LOOP_BREAK and (verdict == checks.ANSWERS or (unproved and s.authority < 1.0)):
        mend_break(s, i, guided)
    elif verdict == checks.ANSWERS or verdict == checks.CHANGED:
        if verdict == checks.CHANGED and s.learning:
            shaken(s, CHANGED_PLANT)
        astray = s.driver == CONTROL and not s.unanswered[i] and s.check_setback > LOST
        doubtful = not s.confirmed or s.contradictions == CONTRADICTIONS
        clear_fault(s, i)
        if astray and doubtful and s.learning and s.loops == 1 and s.direction[j] == 0.0:
            distrust(s, guided)  # it answers, and yet the error has grown
    elif verdict == checks.REFUTED and s.learning:
        clear_fault(s, i)
        begin_experiment(s)
        distrust(s, guided)
        s.home[j] = share(s, j, s.safe[j])
    elif verdict == checks.REVERSED and again and s.direction[j] == 0.0:
        turn_round(s, j)
        clear_fault(s, i)
    elif verdict == checks.DIFFERS and (again or not s.known) and s.learning:
        clear_fault(s, i)
        if s.known:
            lose_bearings(s)
            begin_experiment(s)
            relearn(s, s.pace, guided)
    elif unproved and not s.broken[i] and (s.authority < 1.0 or not knows_safe_side(s, j)):
        acquit(s, i)
    elif verdict != checks.VOID:
        fail_check(s, verdict, guided)
        if verdict == checks.REVERSED and not again:
            s.until_retry[i] = 0.0


@kernel
def gives_way(s: State) -> bool:
    """With no safe side, a check ends for a limit, unless its actuator can do no more to keep that."""
    way = barred_way(s, s.tested)
    spare = (
        minimum(s.check_levels[0], s.check_levels[1])
        if way > 0.0
        else 1.0 - maximum(s.check_levels[0], s.check_levels[1])
    )
    settling = s.sign == monitors.SWINGING and s.check_age <= s.window
    return way != 0.0 and spare > checks.LEAST_STROKE and not settling and not knows_safe_side(s, s.tested)


@kernel
def watch(s: State, i: int, guided: bool) -> None:
    """Begin a check of measurement i, if there is a sign of a fault or it is time to try again."""
    if s.blind[i]:
        anchor_at_plant(s, i)
        forget_hidden(s, i)
        listen(s, i)
        s.until_retry[i] = maximum(s.until_retry[i] - 1.0, 0.0)
        worthwhile = not is_absurd(s, i) if s.doubted[i] else s.unanswered[i] != 0 or s.silence > 0
        broken = has_break_alarm(s, i)
        if broken and has_answered(s, i):
            mend_break(s, i, guided)
        elif s.until_retry[i] == 0.0 and not s.checking and worthwhile:
            begin_check(s, i, monitors.LOOP_BREAK if broken else monitors.STALLED)
        return
    s.until_retry[i] = retry_wait(s, i)
    if s.mobility[i] == 0.0 and not s.doubted[i] and not s.checking and seems_broken(s, i):
        begin_check(s, i, monitors.LOOP_BREAK)
    pointless = not s.known and not knows_safe_side(s, main_actuator(s, i))  # an alarm could only stop its learning
    if s.mobility[i] == 0.0 or s.doubted[i] or s.suspended > 0.0 or pointless:
        anchor_at_plant(s, i)
        return
    sign = watch_response(s, i)
    if s.driver == CONTROL and s.tracked[i] and watch_swings(s, i) and sign <= monitors.UNSURE:
        sign = monitors.SWINGING
    s.unsure |= sign != monitors.SOUND_LOOP
    if sign == monitors.SWINGING and guided:  # the baseline is there to be tried instead
        clear_swings(s, i)
        stand_by(s, guided, True)
        s.oscillated = s.baseline_worst < 0.25 * s.weight[i] * s.swing_peak[i][1] * s.swing_peak[i][1]
    elif sign > monitors.UNSURE and not s.checking:
        s.stir[i] = FAR if s.known else s.noise
        begin_check(s, i, sign)


@kernel
def look_for_faults(s: State, guided: bool) -> bool:
    """Go on with a check, or look for a reason for one. Return whether there is a check or a fault."""
    s.unsure = 0
    if is_watching(s, guided):
        s.checking = 0
        for i in range(s.measurements):
            anchor_at_plant(s, i)
    elif s.checking:
        verdict = continue_check(s)
        if verdict != checks.PENDING:
            act_on_verdict(s, verdict, guided)
        elif s.limited and gives_way(s):
            act_on_verdict(s, checks.VOID, guided)
            clear_swings(s, s.checked)
            acquit(s, s.checked)
        elif not s.blind[s.checked] and is_endangered(s, s.checked) and s.sign != monitors.DANGER:
            begin_check(s, s.checked, monitors.DANGER)
    else:
        for i in range(s.measurements):
            watch(s, i, guided)
    faulty = s.checking != 0
    for i in range(s.measurements):
        faulty |= s.failed[i] != 0 or s.unanswered[i] != 0
    s.unsure |= faulty
    return faulty
