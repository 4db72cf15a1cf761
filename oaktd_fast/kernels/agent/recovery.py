"""Recovery from a faulty sensor, whatever the fault looks like.

Nothing tells a fault from a new state of the plant while it lasts, so the agent learns from both. But once readings
depart from their habits, or from the kept model of how they answer each other, the restore point is no longer renewed.
When they return, the agent reverts to it, unless the spell was of a kind that the plant itself may have: one that did
no harm, and was gradual or keeps coming back.

Times are in windows, unless they say steps.
"""

from oaktd_fast.kernels.agent.consistency import FRAME_REACH, close_window, keep_model, revert_model
from oaktd_fast.kernels.agent.departures import ERRATIC, FAMILIAR, FAR, LEAP, NEAR, is_blurred, judge
from oaktd_fast.kernels.agent.habits import WINDOW, extend_habits, open_window
from oaktd_fast.kernels.agent.narrowing import INFANCY, SMALL_PART, narrow_ranges
from oaktd_fast.kernels.agent.restore_point import keep, revert
from oaktd_fast.kernels.agent.rows import largest
from oaktd_fast.kernels.agent.scaling import track_ranges
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import NOT_NEGATIVE, Part, state
from oaktd_fast.machine.simd import maximum, minimum

# A verdict on the kept model. It is upheld once it predicts best again, or if an erratic spell explains its misfit.
UNTESTED, REFUTED, UPHELD = range(3)

YOUTH = 32  # before the habits are known
FIRST_RENEWAL, LAST_RENEWAL = 256.0, 4096.0  # steps between restore points; between these, an eighth of the agent's age
LASTING = 3.0  # times the agent's age at the restore point, after which a spell is the plant's own
LINGERING = 256  # near the kept range, after which a gradual spell is
LONGEST_FAULT = 2.0**20  # steps, for which an unbroken erratic spell is a fault however young the agent
LONGEST_MISFIT = 2.0**18  # steps, after which readings that refute the kept model are a change of the plant
MAJORITY, MINORITY = 0.5, 0.2  # of recent checks of that model
DISPUTE = 32  # for which it must fail. A sound plant's rarer modes, such as a landing, are shorter
RECURRING = 2.5  # recent recoveries, after which a spell of their kind counts as coming back
SPELL_MEMORY = 32768.0  # over which that count fades
TRIAL = 32  # after a spell, by when the TD errors must be as they were before it
HARM = 1.5  # the factor by which they may differ
ERROR_MEMORY = 16.0

PART = Part(
    reviews=state("int", limits=(0, YOUTH)),
    verdict=state("int", limits=(UNTESTED, UPHELD)),  # on the kept model
    disputed=state("int", limits=(0, DISPUTE)),  # windows in which it has failed, with no break
    settled=state("int", limits=(0, TRIAL)),  # windows since the spell last showed
    lingered=state("int", limits=(0, LINGERING)),
    spells=state("wide", 2, limits=NOT_NEGATIVE),  # recent recoveries from plausible spells, and from the others
    usual_error=state("wide", limits=NOT_NEGATIVE),  # the mean |TD error| outside spells, in the rewards' own units
    kept_error=state("wide", limits=NOT_NEGATIVE),
    recoveries=state("long"),
)


@kernel
def renew(s: State) -> None:
    keep(s)
    keep_model(s)
    s.departure, s.verdict, s.guarded, s.kept_error = FAMILIAR, UNTESTED, s.reviews == YOUTH, s.usual_error


@kernel
def recover(s: State, implausible: bool) -> None:
    revert(s)
    revert_model(s)
    s.spells[int(implausible)] += 1.0
    s.departure, s.verdict = FAMILIAR, UNTESTED
    s.usual_error, s.mean_error = s.kept_error, s.kept_error / s.reward_unit
    s.wild = 1  # the last state's features are those of another dictionary
    s.reviews = s.reviews if s.guarded else 1  # the habits so far were the fault's
    s.recoveries += 1


@kernel
def patience(s: State, recurs: bool, blurred: bool) -> float:
    """The steps after which a spell that goes on is the plant's own."""
    if s.verdict == REFUTED and not blurred:
        return LONGEST_MISFIT
    return maximum(LASTING * s.kept_at, LONGEST_FAULT if s.departure == ERRATIC and not recurs else 0.0)


@kernel
def conclude(s: State) -> None:
    """End a spell that has lasted, or whose readings have been back for long enough to judge it."""
    blurred = is_blurred(s, SMALL_PART)
    implausible = s.departure == ERRATIC or (
        s.verdict != UNTESTED and not blurred
    )  # far off, any plant fails the model
    abrupt = s.departure == ERRATIC or (s.departure == LEAP and (blurred or implausible))
    recurs = s.spells[int(implausible)] > RECURRING
    ended = s.settled >= (1 if abrupt or s.verdict == UPHELD else TRIAL)
    taught = s.imitated_at > s.kept_at and not abrupt  # where a teacher led is real, and could not be learnt again
    if taught or s.steps - s.kept_at > patience(s, recurs, blurred) or (s.lingered >= LINGERING and not blurred):
        renew(s)
    elif recurs and not implausible and s.settled:
        renew(s)
        s.spells[0] = 0.0
    elif ended and (blurred or (implausible and not recurs)):
        recover(s, implausible)
    elif s.settled >= TRIAL:
        # Smaller errors are no comfort: an agent that fails at once, every time, predicts that well.
        grew, shrank = s.usual_error > HARM * s.kept_error, s.kept_error > HARM * s.usual_error
        if (grew or shrank) if implausible else (grew and s.kept_at >= INFANCY):  # an infant's grow as it finds its way
            recover(s, implausible)
        else:
            renew(s)


@kernel
def try_model(s: State, misfit: float) -> None:
    """The kept model is refuted once it has failed for long, or after a leap."""
    s.disputed = min(s.disputed + (misfit > MAJORITY), DISPUTE) if misfit > MINORITY else 0
    if s.verdict:
        s.verdict = UPHELD if s.lead > MAJORITY else s.verdict
    elif s.departure == ERRATIC:
        s.verdict = UPHELD
    elif s.disputed >= (1 if s.departure == LEAP else DISPUTE):
        s.verdict, s.suspected = REFUTED, 1


@kernel
def follow_spell(s: State) -> None:
    found, misfit = judge(s), largest(s.misfit, s.related)
    s.departure = max(s.departure, found)
    try_model(s, misfit)
    gradual = FAMILIAR < s.departure < LEAP and not s.verdict
    s.lingered = min(s.lingered + (found < FAR), LINGERING) if gradual else 0
    # A policy that a fault has spoilt may hold the plant somewhat outside its range, so that must not keep it waiting.
    # Where a range has been stretched much, one window that fits the model is enough; beyond its reach, none is needed.
    inconsistent = misfit > MINORITY and s.verdict != UPHELD
    if inconsistent and is_blurred(s, SMALL_PART):
        inconsistent = s.failed != 0 and not is_blurred(s, 1.0 / FRAME_REACH)
    if found < (FAR if s.departure >= LEAP else NEAR) and not inconsistent:
        s.settled += s.settled < TRIAL
        s.usual_error += (s.mean_error * s.reward_unit - s.usual_error) / ERROR_MEMORY
    else:
        s.settled = 0
    for kind in range(2):
        s.spells[kind] -= s.spells[kind] / SPELL_MEMORY


@kernel
def tend_restore_point(s: State) -> None:
    due = s.steps - s.kept_at >= minimum(maximum(s.steps / 8, FIRST_RENEWAL), LAST_RENEWAL)
    if s.departure or s.verdict:
        conclude(s)
    elif (due and largest(s.misfit, s.related) <= MINORITY and not s.noisy) or (s.reviews == YOUTH and not s.guarded):
        renew(s)
    close_window(s)


@kernel
def review(s: State) -> None:
    if s.restores:
        follow_spell(s)
    if s.reviews:
        extend_habits(s)
        narrow_ranges(s)
    s.reviews += s.reviews < YOUTH
    if s.restores:
        tend_restore_point(s)
    open_window(s)


@kernel
def screen(s: State, reading: Row, follows: bool) -> bool:
    """Take a reading into the ranges and the window. Return whether it looks like a glitch.

    It `follows` the last one unless it begins an episode.
    """
    if s.watched >= WINDOW:
        review(s)
    wild = track_ranges(s, reading, follows and not s.wild)
    s.watched += not wild
    # A sensor is far out for the second time. Going back would also undo what may be a change of the plant, so keep it.
    if s.restores and wild and s.verdict == REFUTED and s.departure < FAR and largest(s.strikes, s.sensors) > 1.0:
        renew(s)
    return wild
