"""Regulator's rule, from one tick's readings to its output. `regulate` lists the stages."""

from oaktd_fast.kernels import rng
from oaktd_fast.kernels.regulator import output, signals
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.kernels.regulator.identification import (
    centers,
    gains,
    history,
    instruments,
    models,
    regressors,
    relevance,
    scaling,
)
from oaktd_fast.kernels.regulator.identification.centers import admit, attend, find_local_gains, measure_distances
from oaktd_fast.kernels.regulator.identification.gains import find_gains, learn_gains
from oaktd_fast.kernels.regulator.identification.instruments import excite, find_echoes, score_answers
from oaktd_fast.kernels.regulator.identification.models import (
    appraise,
    centers_learn,
    expect,
    is_moving,
    learn_centers,
    learn_whole,
    pose,
    watch_for_change,
    weigh_evidence,
)
from oaktd_fast.kernels.regulator.identification.regressors import remember_moves, remember_readings, rest
from oaktd_fast.kernels.regulator.identification.relevance import is_load_stepping, learn_relevance
from oaktd_fast.kernels.regulator.identification.scaling import fit_prior
from oaktd_fast.kernels.regulator.law import (
    constraints,
    design,
    governor,
    lookahead,
    policies,
    reference,
    response,
    riccati,
    shaping,
    spectrum,
    starter,
    stiction,
)
from oaktd_fast.kernels.regulator.law.constraints import release_constraints
from oaktd_fast.kernels.regulator.law.design import age_policies, complete_policies, improve, redraft
from oaktd_fast.kernels.regulator.law.lookahead import find_innovations, look_ahead
from oaktd_fast.kernels.regulator.law.reference import learn_back_off, look_at_goals, set_goals
from oaktd_fast.kernels.regulator.law.starter import can_start
from oaktd_fast.kernels.regulator.law.stiction import is_in_dead_band
from oaktd_fast.kernels.regulator.output import emit, find_room, put_out, temper_proposal
from oaktd_fast.kernels.regulator.sensing import further, pacing, screening
from oaktd_fast.kernels.regulator.sensing.further import prime_sensors, sample_sensors
from oaktd_fast.kernels.regulator.sensing.pacing import PAUSE, close_changes, close_levels, gather, note_values, prime
from oaktd_fast.kernels.regulator.sensing.screening import screen_all
from oaktd_fast.kernels.regulator.supervision import (
    bearings,
    checks,
    comparison,
    loop_break,
    monitors,
    override,
    probing,
    states,
)
from oaktd_fast.kernels.regulator.supervision.bearings import find_fallback, lose_bearings
from oaktd_fast.kernels.regulator.supervision.drivers import relearn, take_over, trust_model
from oaktd_fast.kernels.regulator.supervision.monitors import anchor_at_plant
from oaktd_fast.kernels.regulator.supervision.probing import next_probe, stop_probe
from oaktd_fast.kernels.regulator.supervision.states import CONTROL, LEARNING, STANDBY, may_probe
from oaktd_fast.kernels.regulator.supervision.supervisor import supervise, transition
from oaktd_fast.kernels.regulator.vectors import bounded, fill
from oaktd_fast.machine import boundary
from oaktd_fast.machine.boundary import as_float64
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, Rule, state
from oaktd_fast.machine.simd import tail

PART = Part(
    excited=state("wide", "actuators", limits=(-2, 2)),  # `injected` at the last step; for a moment, its move
    stirred=state("int", limits=(0, PAUSE)),  # steps in which a plant that stays at rest still tells of a metered load
    taught=state("flag"),  # the model comes from a log that did not convince
    inherited=state("flag"),  # the state comes from a version 2 file, and has not been completed
)
_SENSING = screening, pacing, further
_IDENTIFICATION = history, regressors, models, gains, relevance, centers, instruments, scaling
_DESIGN = response, riccati, spectrum, shaping, policies, design
_LAW = *_DESIGN, reference, constraints, governor, lookahead, starter, stiction
_SUPERVISION = bearings, probing, monitors, loop_break, checks, comparison, states, override
_MODULES = boundary, signals, rng, *_SENSING, *_IDENTIFICATION, *_LAW, *_SUPERVISION, output
RULE = Rule("regulation", [*(module.PART for module in _MODULES), PART])

YOUTH = 200  # steps of learning during which the model changes quickly
SPARE_WORK, BUSY_WORK = 90, 30  # for remaking policies: in a tick with little else to do, and in any other
SENSED_WORK = 300
FIRST_ERROR = 0.05  # spans: the largest error that it acts on when it first steers, times the freedom


@kernel
def learn(s: State) -> bool:
    """Learn from the change that has just been measured. Return whether a further sensor was muted."""
    s.stirred = PAUSE if is_load_stepping(s) else max(s.stirred - 1, 0)
    if s.pause or s.unsure or (s.proven and not is_moving(s) and not s.stirred):
        return False
    pose(s)
    appraise(s)
    if not s.proven:
        score_answers(s)
    learn_whole(s)
    learn_relevance(s)
    learn_gains(s)
    reviewing = s.steps < YOUTH or s.steps & 7 == 1
    learn_centers(s, reviewing)
    watch_for_change(s)
    if reviewing:
        weigh_evidence(s)
    age_policies(s)
    if not s.proven and s.driver == LEARNING and fit_prior(s):
        redraft(s)
    return not s.proven and find_echoes(s)


@kernel
def locate(s: State) -> None:
    """Bring the history and the attention up to this step."""
    remember_readings(s)
    find_gains(s)
    measure_distances(s)
    if s.learning and not s.pause and not s.unsure and admit(s):
        measure_distances(s)
    attend(s)
    find_local_gains(s)


@kernel
def start_at_rest(s: State, known: bool) -> None:
    prime_sensors(s)
    prime(s)
    rest(s, known)
    remember_moves(s)
    sample_sensors(s)
    fill(s.innovations, 0.0, s.taps)
    fill(s.innovation, 0.0, s.measurements)
    fill(s.excitation, 0.0, s.taps)
    release_constraints(s)
    locate(s)


@kernel
def finish_step(s: State) -> bool:
    """Take in a step that is complete. Return whether the model must be learnt again, without a further sensor."""
    close_levels(s)
    if not s.proven:
        for j in range(s.actuators):
            s.excited[j] = s.injected[j] - s.excited[j]
        excite(s, s.excited)
        for j in range(s.actuators):
            s.excited[j] = s.injected[j]
    remember_moves(s)
    expect(s)
    close_changes(s)
    sample_sensors(s)
    find_innovations(s)
    muted = s.learning != 0 and learn(s)
    locate(s)
    return muted


@kernel
def steer(s: State, request: int) -> None:
    """Once a step, after the supervisor: the probe, and the law's proposal."""
    guided = request & R.BASELINE != 0
    if may_probe(s, guided) and s.primed:
        next_probe(s, guided, not guided and s.driver == LEARNING and can_start(s, 0))
    else:
        stop_probe(s)
    if s.driver == CONTROL and not s.manual:
        if s.learning and not s.unsure:
            learn_back_off(s)
        look_at_goals(s, request >> R.COUNT_SHIFT > 0)
        find_room(s, guided)
        look_ahead(s, FIRST_ERROR * s.freedom)
        if s.causes == 2 and s.effort == 0.0 and is_in_dead_band(s):
            s.proposal[0] = bounded(s.level[0], s.floor[0], s.roof[0])
        temper_proposal(s, guided)


@kernel
def work_due(s: State, stepping: bool) -> int:
    """Further sensors can move the operating point at a stroke, so its policy is needed soon."""
    if s.sensors:
        return SENSED_WORK
    return 0 if stepping and centers_learn(s) and is_moving(s) else BUSY_WORK if stepping and s.pressed else SPARE_WORK


@kernel
def regulate(s: State, request: int) -> int:
    """One tick, whose arguments have passed `check`. It leaves `output`."""
    guided, applied, first = request & R.BASELINE != 0, request & R.APPLIED != 0, not s.started
    if (
        s.taught and s.learning
    ):  # a log that did not convince can mislead: a loop at rest shows its controller's inverse
        s.taught = 0
        relearn(s, 1, guided)
    if applied:
        note_values(s, s.applied)
    else:
        note_values(s, s.baseline if guided and first else s.output)  # a plant with a baseline has been under it
    if request & R.SKIPPED and not s.anchored:
        for j in range(s.actuators):
            emit(s, j, s.manual_output[j] if s.manual else s.baseline[j] if guided else s.fallback[j])
        return 0
    screen_all(s, request & R.SKIPPED != 0, s.mobility)
    afresh = not s.primed
    stepping = afresh or gather(s, s.shortfall)
    if afresh:
        start_at_rest(s, first or applied or s.driver != CONTROL)
    elif stepping and finish_step(s):
        relearn(s, s.pace, guided)
    if stepping:
        set_goals(s, afresh)
        for i in range(s.measurements if afresh else 0):
            anchor_at_plant(s, i)
        supervise(s, guided)
    transition(s, guided)
    if stepping:
        steer(s, request)
    for j in range(s.actuators if first and not applied else 0):
        if s.rate[j] < s.high[j] - s.low[j] or s.least_on:  # the rate counts from `start`
            s.had[j] = s.output[j]
    put_out(s, guided)
    if s.learning and not s.unsure:
        improve(s, work_due(s, stepping), s.calm > 0.0)
    return 0


@kernel
def restart(s: State) -> None:
    """Forget the last ticks, and nothing else. An alarm stays."""
    s.primed = 0
    s.calm = 0.0
    s.checking = 0


@kernel
def load_row(s: State, index: int) -> Row:
    """Take the readings from a row of the table: measured, sensors, applied. Return the row."""
    row = tail(as_float64(s.array), index * s.coordinates)
    for i in range(s.measurements):
        s.measured[i] = row[i]
        s.setpoint[i] = s.believed[i] if s.primed else row[i]
    for k in range(s.sensors):
        s.readings[k] = row[s.measurements + k]
    return row


@kernel
def take_row(s: State, applied: Row) -> None:
    """A row is a whole step, and the levels in it wait in `had`."""
    if s.primed:
        gather(s, s.shortfall)
        finish_step(s)
    else:
        note_values(s, applied)
        start_at_rest(s, True)
    note_values(s, applied)
    for j in range(s.actuators):
        s.shortfall[j] = 0.0
        s.injected[j] = R.share(s, j, s.had[j])


@kernel
def replay(s: State, count: int) -> None:
    """Learn from the rows of a log."""
    for index in range(count):
        row = load_row(s, index)
        screen_all(s, False, s.mobility)
        s.cadence = 1
        for i in range(s.measurements):
            s.spoilt[i] = 0
        take_row(s, tail(row, s.measurements + s.sensors))


@kernel
def simulate(s: State, count: int) -> None:
    """Fill in the measurements that a table has as NaN. Only a twin that does not learn is asked to."""
    s.cadence = 1
    for index in range(count):
        row = load_row(s, index)
        for i in range(s.measurements):
            s.shifted[i] = 0
            s.doubted[i] = row[i] != row[i]
            s.accepted[i] = s.believed[i] if s.doubted[i] else row[i]
        take_row(s, tail(row, s.measurements + s.sensors))
        s.pause = 0
        for i in range(s.measurements):
            row[i] = s.believed[i]


@kernel
def conclude(s: State, request: int) -> None:
    """After a log: bring every policy up to date, and take over if the model is to be trusted."""
    weigh_evidence(s)
    if request & (R.TRUST | R.DOUBT):
        lose_bearings(s)
        s.proven = 1
        complete_policies(s)
        s.taught = not (request & R.TRUST and s.designed)
        s.driver = LEARNING
        s.proven = not s.taught
        if not s.taught:
            for j in range(s.actuators):
                s.had[j] = s.output[j]
            take_over(s, False)
            trust_model(s)
        transition(s, False)
    for j in range(s.actuators):
        s.habit[j] = R.share(s, j, s.output[j])
        s.injected[j] = 0.0
        s.excited[j] = 0.0
    fill(s.jitter, 0.0, s.measurements)  # the rows were means, and perhaps of another sensor
    restart(s)


@PART.on(boundary.restored)
@kernel
def inherit(s: State) -> None:
    """A version 2 file has the models, and none of what is now made from them."""
    if s.inherited:
        s.inherited = 0
        for i in range(s.measurements):
            s.accepted[i] = s.believed[i]
        for j in range(s.actuators):
            s.command[j] = s.output[j]
            s.first_level[j] = s.level[j]
        s.driver = CONTROL if s.in_charge else STANDBY if s.proven else LEARNING
        s.taught = s.driver == LEARNING and not s.started and s.steps > 0
        if s.driver != LEARNING:
            complete_policies(s)
            trust_model(s)


@PART.on(boundary.serve)
@kernel
def serve_regulator(s: State, request: int) -> int:
    operation = request & R.OPERATION
    if operation == R.STEP:
        status = R.check(s, request)
        return status if status < 0 else regulate(s, request)
    if operation == R.REPLAY:
        replay(s, request >> R.COUNT_SHIFT)
    elif operation == R.SIMULATE:
        simulate(s, request >> R.COUNT_SHIFT)
    elif operation == R.CONCLUDE:
        conclude(s, request)
    elif operation == R.REPACE:
        relearn(s, request >> R.COUNT_SHIFT, False)
    elif operation == R.REDESIGN:
        find_fallback(s)
        if s.designed:
            complete_policies(s)
            s.misfits = 0
    else:
        restart(s)
    return 0
