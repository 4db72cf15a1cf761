"""Regulator's rule, from one tick's readings to its output."""

from oaktd_fast.kernels import rng
from oaktd_fast.kernels.regulator import (
    centres,
    charge,
    gains,
    history,
    lookahead,
    models,
    moves,
    probing,
    readings,
    relevance,
    signals,
    stuck,
    values,
)
from oaktd_fast.kernels.regulator import signals as R
from oaktd_fast.kernels.regulator.centres import admit, attend, find_local_gains, measure_distances
from oaktd_fast.kernels.regulator.charge import APPRENTICESHIP, FREE, follow, log_convinces, steer, supervise, take_over
from oaktd_fast.kernels.regulator.gains import find_gains, learn_gains
from oaktd_fast.kernels.regulator.lookahead import aim, look_ahead
from oaktd_fast.kernels.regulator.models import (
    appraise,
    expect,
    is_moving,
    learn_centres,
    learn_whole,
    pose,
    shaken,
    unlearn,
    watch_for_change,
    weigh_evidence,
)
from oaktd_fast.kernels.regulator.moves import age_moves, note_values, put_out, remember_moves, rest, resume
from oaktd_fast.kernels.regulator.probing import next_probe
from oaktd_fast.kernels.regulator.readings import (
    COAST,
    noise_band,
    prime,
    remember_measurements,
    remember_sensors,
    screen,
    track_motion,
)
from oaktd_fast.kernels.regulator.relevance import learn_relevance
from oaktd_fast.kernels.regulator.stuck import watch_for_sticking
from oaktd_fast.kernels.regulator.values import complete, improve
from oaktd_fast.kernels.regulator.vectors import fill
from oaktd_fast.machine import boundary
from oaktd_fast.machine.boundary import as_float64
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, Rule
from oaktd_fast.machine.simd import tail

PART = Part()
_IDEAS = boundary, signals, rng, history, readings, moves, models, stuck, gains, relevance, centres
_CONTROL = values, lookahead, probing, charge
RULE = Rule("regulation", [*(module.PART for module in (*_IDEAS, *_CONTROL)), PART])

YOUTH = 200  # ticks of learning during which the model changes quickly


@kernel
def learn(s: State) -> None:
    """Learn from the change that has just been measured."""
    pose(s)
    appraise(s)
    watch_for_sticking(s)
    if s.pause or (s.proven and not is_moving(s)):
        return
    learn_whole(s)
    learn_relevance(s)
    learn_gains(s)
    reviewing = s.steps < YOUTH or s.steps & 7 == 1
    learn_centres(s, reviewing or (s.finished != 0 and s.drafting >= 0))
    watch_for_change(s)
    if reviewing:
        weigh_evidence(s)


@kernel
def locate(s: State) -> bool:
    """Bring the history and the attention up to this tick. Return whether a centre was placed."""
    remember_measurements(s)
    remember_sensors(s)
    age_moves(s)
    find_gains(s)
    measure_distances(s)
    novel = s.learning != 0 and not s.pause and admit(s)
    if novel:
        measure_distances(s)
    attend(s)
    find_local_gains(s)
    return novel


@kernel
def observe(s: State) -> bool:
    """Take in the readings, and the actuators' values in `had`. Return whether a centre was placed."""
    if s.primed:
        s.pause = max(s.pause - 1, 0)
        remember_moves(s)
        expect(s)
        screen(s, 0.1 + 3.0 * noise_band(s) if s.proven else 0.5)
        track_motion(s)
        if s.learning:
            learn(s)
    else:
        prime(s)
        rest(s)
    return locate(s)


@kernel
def backups_due(s: State) -> int:
    """Many while the model changes quickly, and few while an actuator's limit makes the tick a long one."""
    if s.n == 1:
        return 12 if s.steps < 4 * YOUTH else 4
    return 1 if s.pressed else 4


@kernel
def regulate(s: State, request: int) -> int:
    """One tick, whose arguments have passed `check`. It leaves `output`."""
    guided, first = request & R.BASELINE != 0, not s.started
    s.started = 1
    if first and s.learning and s.steps > 0 and not s.in_charge:
        unlearn(s)  # a log that did not convince can mislead: that of a loop at rest shows the controller's inverse
    if request & R.APPLIED:
        note_values(s, s.applied)
    else:
        # A plant that has a baseline has been running under it.
        note_values(s, s.baseline if guided and first else s.output)
    restarted = not s.primed
    novel = observe(s)
    if restarted:
        resume(s, first or request & R.APPLIED != 0)
    for j in range(s.actuators if first and not request & R.APPLIED else 0):
        if s.rate[j] < s.high[j] - s.low[j]:  # which counts from `start`
            s.had[j] = s.output[j]
    aim(s)
    supervise(s, guided)
    next_probe(s, guided)
    s.pressed = 0
    if s.blind > COAST and (s.in_charge or not guided):
        for j in range(s.actuators):
            put_out(s, j, s.had[j])
    elif s.in_charge:
        look_ahead(s)
        steer(s, guided)
    else:
        follow(s, guided)
    if s.learning and not novel:
        improve(s, backups_due(s))
    return 0


@kernel
def restart(s: State) -> None:
    """Forget the last ticks, and nothing else."""
    s.primed = 0
    s.pause = 0
    s.motion = 0.0
    s.calm = 0.0
    s.debt = 0.0
    s.deadness = 0.0
    fill(s.history, 0.0, s.taps)
    fill(s.shadow, 0.0, s.taps)
    fill(s.made_up, 0.0, s.measurements)
    fill(s.pressure, 0.0, s.moves)


@kernel
def load_row(s: State, index: int) -> Row:
    """Take the readings from a row of the table: measured, sensors, applied. Return the row."""
    row = tail(as_float64(s.array), index * s.coordinates)
    for i in range(s.measurements):
        s.measured[i] = row[i]
        s.setpoint[i] = row[i]
    for k in range(s.sensors):
        s.readings[k] = row[s.measurements + k]
    return row


@kernel
def replay(s: State, count: int) -> None:
    """Learn from the rows of a log. `had` carries over from one call to the next."""
    for index in range(count):
        applied = tail(load_row(s, index), s.measurements + s.sensors)
        if not s.primed:
            note_values(s, applied)
        for i in range(s.measurements if s.primed else 0):
            s.setpoint[i] = s.believed[i]
        observe(s)
        note_values(s, applied)


@kernel
def simulate(s: State, count: int) -> None:
    """Fill in the measurements that a table has as NaN. Only a twin that does not learn is asked to."""
    for index in range(count):
        row = load_row(s, index)
        if s.primed:
            remember_moves(s)
            expect(s)
            for i in range(s.measurements):
                if row[i] == row[i]:
                    s.change[i] = (row[i] - s.believed[i]) / s.span[i]
                else:
                    s.change[i] = s.expected[i]
                    row[i] = s.believed[i] + s.change[i] * s.span[i]
                s.believed[i] = row[i]
                s.setpoint[i] = row[i]
        note_values(s, tail(row, s.measurements + s.sensors))
        if not s.primed:
            prime(s)
            rest(s)
        locate(s)


@kernel
def conclude(s: State, request: int) -> None:
    """After a log: decide whether to trust the model, and bring every policy up to date."""
    weigh_evidence(s)
    if request & R.DOUBT:
        shaken(s, max(s.proof / 5.0, 1.0))
        weigh_evidence(s)
        s.in_charge = 0
        s.proven = 0
        s.waiting = APPRENTICESHIP
        s.freedom = 1.0
    elif request & R.TRUST or (not s.in_charge and log_convinces(s)):
        s.error = 0.0
        take_over(s)
        s.proven = 1
        s.freedom = FREE
    for c in range(s.n):
        complete(s, c)
    complete(s, s.capacity)
    for j in range(s.actuators):
        s.habit[j] = R.share(s, j, s.output[j])
    restart(s)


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
    else:
        restart(s)
    return 0
