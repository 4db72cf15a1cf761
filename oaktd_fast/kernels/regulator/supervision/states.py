"""The state machine's states and thresholds. Only drivers.py, faults.py and supervisor.py change its fields."""

from oaktd_fast.kernels.regulator.signals import ANY, SIZE
from oaktd_fast.kernels.regulator.supervision import checks
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Part, scratch, state

LEARNING, STANDBY, CONTROL, CHECKING, FALLBACK, MANUAL = range(6)
NO_ALARM, SENSOR, NO_RESPONSE, OSCILLATION, LIMIT, CANNOT_LEARN = range(6)

# Wald's statistic: to steer with no baseline, to take over from one, the same after a long wait, and to stop probing.
ENOUGH_ALONE, ENOUGH, ENOUGH_LATE, AMPLE = 30.0, 50.0, 20.0, 200.0
APPRENTICESHIP = 250  # ticks behind a baseline, at least
PROBATION, MOST_FAILURES = 190, 6  # steps behind it with no probe before taking over; they double with each hand-back
TRIAL = 300  # steps in charge with no baseline, after which probing stops anyway
FIRST_AGREEMENTS, CONFIRMING = 3, 6  # models in a row with the same signs: to take bearings, and to confirm them
LONG_TENURE = 10_000  # steps in charge, after which earlier hand-backs are forgiven
FREEDOM_GROWTH, TRIED, FREE = 1.02, 7.0, 1000.0  # in a step of progress; a first take-over is over; nothing is barred
FREEDOM_LOSS = 0.95  # in a step of slipping
MISFITS, MOST_REPACINGS = 3, 4  # models in a row that ask for another pace; times that one may
REST_STEPS = 5000  # with no probe, after it could not learn
NEAR, HELD = 0.01, 25  # spans beyond the noise, and steps in a row: the plant has then been held at its goal
VERY_COARSE = 3.5  # steps in a lag
SLIPPING, LOST = 0.03, 0.15  # spans the wrong way, in a first take-over: that is no progress; it should never be
CONTRADICTIONS = 3  # models in a row that oppose what is known
RETRY_REACTIONS, RETRY_STEPS, MOST_RETRIES = 5.0, 50.0, 6  # between checks of a broken loop; if nothing is known
SILENCE_HOLDS, SILENCE_STEPS = 4.0, 20.0  # with no reading and no model, after which the sensors have failed
LIMIT_MARGIN = 0.005  # spans beyond the noise, by which a reading must pass a limit
MORE_WARY, MOST_WARY = 2.0, 64.0  # the gain is taken to be so much higher after an oscillation, if learning is off
CHANGED_PLANT = 100.0  # the factor on the covariances, when a check finds the plant weaker or reversed

PART = Part(
    mode=state("int", limits=(LEARNING, MANUAL)),
    alarm=state("int", limits=(NO_ALARM, CANNOT_LEARN)),
    in_charge=state("flag"),
    authority=state("wide", start=1, limits=(0, 1)),
    manual=state("flag"),
    manual_output=state("wide", "actuators", start=lambda plan: plan.start, limits=ANY),
    driver=state("int", limits=(LEARNING, CONTROL)),
    proven=state("flag"),  # it needs no more probing
    waiting=state("int", limits=(0, PROBATION << MOST_FAILURES)),  # steps left in STANDBY
    apprenticeship=state("int", start=APPRENTICESHIP, limits=(0, APPRENTICESHIP)),  # ticks left
    tenure=state("int", limits=(0, LONG_TENURE)),
    failures=state("int", limits=(0, MOST_FAILURES)),
    freedom=state("wide", start=1, limits=(1, FREE)),  # with no baseline, the outputs that it may use widen with this
    wariness=state("wide", start=1, limits=(1, MOST_WARY)),
    policy_evidence=state("wide", limits=SIZE),
    misfits=state("int", limits=(0, MISFITS << MOST_REPACINGS)),
    repacings=state("int", limits=(0, MOST_REPACINGS)),
    topped=state("flag"),  # a slower pace has been found too slow
    held_steps=state("int", limits=(0, HELD)),
    contradictions=state("int", limits=(0, CONTRADICTIONS)),
    unmetered=state("flag"),  # a further sensor has moved as never before, and the baseline may know what that means
    # Faults.
    unanswered=state("flag", "measurements"),
    frozen=state("flag", "measurements"),  # its reading never changed in the check that it failed
    turned=state("flag", "actuators"),  # it was found reversed, and has not held the plant since
    past_limit=state("flag", "measurements"),
    oscillated=state("flag"),  # until it is next in charge
    cannot_learn=state("flag"),  # likewise
    suspended=state("wide", limits=SIZE),  # ticks until it starts again, after either of those
    until_retry=state("wide", "measurements", limits=SIZE),  # steps
    retries=state("int", limits=(0, MOST_RETRIES)),
    last_verdict=state("int", limits=(checks.PENDING, checks.LOAD_SWINGS)),
    unsure=state("flag"),  # whether there is a sign of a fault, so that nothing may be learnt
    blind=state("flag", "measurements"),  # it has failed, or does not answer
    ignored=state("flag", "measurements"),  # and the law is not to act on it
    overridden=state("flag", "actuators"),
    override=scratch("wide", "actuators"),  # its safe output
)


@hook
def handed_over(s: State, guided: bool) -> None:
    """The driver has changed, and the output is to go on from where it is."""


@kernel
def is_watching(s: State, guided: bool) -> bool:
    """Whether the output is another's, whatever happens."""
    return s.manual != 0 or (guided and s.authority == 0.0)


@kernel
def may_probe(s: State, guided: bool) -> bool:
    return s.learning != 0 and not s.proven and s.suspended == 0.0 and not s.unsure and not is_watching(s, guided)
