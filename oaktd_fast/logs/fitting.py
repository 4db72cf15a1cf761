"""From a log to a Regulator, with a verdict on whether it can be trusted."""

import copy
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.logs import excerpt
from oaktd_fast.logs.excerpt import cut
from oaktd_fast.logs.influence import influential
from oaktd_fast.logs.lesson import lesson
from oaktd_fast.logs.log import Log, Stretch
from oaktd_fast.logs.process import Path, Process, began_with_step, identify
from oaktd_fast.logs.responses import predictions
from oaktd_fast.logs.stretches import Floats

FEWEST_TICKS = 60
LEAST_FIT = 0.5
_LEAST_EVIDENCE = 1000.0  # from a process model, for an actuator that was stepped
_BUSY = 0.1  # an actuator that moves in this share of ticks is driven by a controller
_CLEARLY = 0.75  # of a process model's misfit: from a thin log, learning directly must do better than this
_MOST_MODELLED, _MOST_LEARNT = 10, 1000  # stretches
_RICH = 50  # response times, and as many moves of each actuator: such a log is not thin
_LESSONS = 3  # now and then, one leaves the long-run gain far off
_OVERSAMPLED = 500  # ticks of response time


class Check(NamedTuple):
    """How well a model that has not seen the end of an excerpt predicts it."""

    first: int  # the excerpt's first tick in the log
    shown: Stretch  # the excerpt, end to end
    held_from: int
    horizon: int
    predicted: Floats
    error: Floats  # rms over the held-out part, for each measurement
    unchanged: Floats  # the same of assuming no change: over that part or, if that is more, the whole excerpt

    @property
    def fit(self) -> Floats:
        return (1 - self.error / (self.unchanged + 1e-300)).clip(0) * (self.unchanged > 0)


class Fit(NamedTuple):
    regulator: Any
    model: Any  # the regulator that was fitted; if there are doubts, the one above is a new one
    check: Check | None  # if the log was long enough
    doubts: list[str]  # the regulator is trusted if there are none


def _learn(regulator: Any, stretches: list[Stretch], **options: bool) -> Any:
    for measured, applied, sensors in stretches:
        regulator.learn_from(measured, applied, sensors if sensors.size else None, **options)
    return regulator


def _rms(errors: Floats) -> Floats:
    known = errors[np.isfinite(errors[:, 0])]
    return np.sqrt(np.square(known).sum(axis=0) / max(len(known), 1))


def _held_from(stretches: list[Stretch]) -> int:
    """The last quarter, or less if an actuator first moves late: a model must have seen each of them move."""
    energy = np.cumsum(np.square(excerpt.moves(stretches)), axis=0)
    latest = int((energy >= 0.1 * energy[-1]).argmax(axis=0).max())
    return min(max(3 * len(energy) // 4, (latest + len(energy)) // 2), len(energy) - FEWEST_TICKS // 4)


def _processes(stretches: list[Stretch], thinning: int, used: Any) -> list[Process] | None:
    """With a path for every actuator and sensor. Those that are not `used` have no gain."""
    parts = [excerpt.thinned(stretch, thinning) for stretch in excerpt.longest(stretches, _MOST_MODELLED)]
    if not (parts := [part for part in parts if part.ticks >= 20]) or not used.any():
        return None
    inputs = [np.c_[part.applied, part.sensors][:, used] for part in parts]
    sizes = np.concatenate(inputs).std(axis=0) + 1e-300
    processes = []
    for k in range(parts[0].measured.shape[1]):
        process = identify([rows / sizes for rows in inputs], [part.measured[:, k] for part in parts])
        paths, evidence = [Path(1.0, 1.0, 0.0, 0.0)] * len(used), np.zeros(len(used))
        for place, path, size in zip(np.flatnonzero(used), process.paths, sizes, strict=True):
            paths[place] = path._replace(gain=path.gain / size)
        evidence[used] = process.evidence
        processes.append(process._replace(paths=paths, evidence=evidence).finer(thinning))
    return processes


def _doubts_of_actuators(names: list[str], moves: Floats, shown: Any, processes: list[Process] | None) -> list[str]:
    """`shown` says which have passed the test of influence. One that was stepped has a second chance."""
    doubts, busy = [], (moves != 0).mean(axis=0)
    for k, name in enumerate(names):
        if not busy[k]:
            doubts.append(f"{name!r} never moves; step it or, if it was stepped as the log began, give --before")
        elif shown[k]:
            continue
        elif busy[k] > _BUSY:
            doubts.append(f"{name!r} only answers the measurements, or noise; change the setpoint, or step it by hand")
        elif not processes or max(process.evidence[k] for process in processes) < _LEAST_EVIDENCE:
            apart = ", and at other times than the other actuators" * (len(names) > 1)
            doubts.append(f"the effect of {name!r} does not stand out; give it larger or longer steps{apart}")
    return doubts


def _doubts_of_predictions(log: Log, fits: Floats, response: int) -> list[str]:
    advice = "take larger steps, or name what else moves it with --sensors"
    if response > _OVERSAMPLED:
        slower = f"--period {log.period * response / 50:.1g}" if log.period else "a longer period"
        advice = f"it is sampled far faster than it moves, so try {slower}"
    return [
        f"the model predicts only {share:.0%} of how {name!r} changes, and {LEAST_FIT:.0%} is needed; {advice}"
        for name, share in zip(log.names["measured"], fits, strict=True)
        if share < LEAST_FIT
    ]


class _Marks(NamedTuple):
    held_out: Check
    overall: Check

    @property
    def fit(self) -> Floats:
        return np.minimum(self.held_out.fit, self.overall.fit)

    @property
    def misfit(self) -> float:
        """With a floor, since two nearly perfect predictions of one step say nothing of which model is better."""
        return sum(float(np.linalg.norm(1.1 - check.fit)) for check in self)


class _Examiner:
    """Picks the excerpt of a log and its held-out end, and scores models on them."""

    def __init__(self, blank: Any, stretches: list[Stretch]) -> None:
        self.response = excerpt.response_time(stretches)
        self._first, last, self.thinning = excerpt.liveliest(stretches, self.response)
        self.others = [*cut(stretches, 0, self._first), *cut(stretches, last)]
        self.whole = cut(stretches, self._first, last)
        self._shown, self._held_from = excerpt.joined(self.whole), _held_from(self.whole)
        self.seen, self.held = cut(self.whole, 0, self._held_from), cut(self.whole, self._held_from)
        # Noise hides a good model over a short horizon, and a load or an unstable plant over a long one.
        held = self._shown.ticks - self._held_from
        horizons = {min(max(self.response, 5), held), min(4 * self.response + 20, held)}
        self._usual = {
            h: _rms(predictions(blank, self.whole, 0, h)[1] - self._shown.measured) for h in sorted(horizons)
        }

    def _check(self, regulator: Any, start: int, horizon: int) -> Check:
        (predicted, still), measured = predictions(regulator, self.whole, start, horizon), self._shown.measured
        error, unchanged = _rms(predicted - measured), np.maximum(_rms(still - measured), self._usual[horizon])
        return Check(self._first, self._shown, start, horizon, predicted, error, unchanged)

    def marks(self, early: Any, final: Any) -> _Marks:
        """`early` has not seen the held-out end. `final` is not tried at the very start, which has no history."""
        start = min(self._usual)
        pairs = [_Marks(self._check(early, self._held_from, h), self._check(final, start, h)) for h in self._usual]
        return max(pairs, key=lambda marks: marks.fit.min())


def _taught(blank: Any, processes: list[Process], stretches: list[Stretch]) -> Any:
    """Of the regulators that learn from a simulated test and then from the log, the one most like `processes`."""
    view, ticks = RegulatorView(blank), min(4 * excerpt.response_time(stretches), 20_000) + 20
    paths = [[path.respond(np.ones(ticks)) for path in process.paths[: len(view.low)]] for process in processes]
    wanted, units = np.transpose(np.array(paths), (2, 0, 1)), (view.high - view.low) / view.span[:, None]
    tests = (lesson(processes, stretches, view, seed) for seed in range(_LESSONS))
    pupils = (_learn(copy.deepcopy(blank), test + stretches) for test in tests)
    return min(pupils, key=lambda pupil: np.linalg.norm(units * (RegulatorView(pupil).step_response(ticks) - wanted)))


def _was_off(first: Stretch, view: RegulatorView, notes: list[str]) -> Floats | None:
    """The outputs for "off", if a short test seems to switch on from them in its first row. Later moves must agree."""
    off, ranges = np.clip(0, view.low, view.high), view.high - view.low
    stepped, moves = np.abs(first.applied[0] - off) > 0.05 * ranges, np.ptp(first.applied, axis=0) > 0.05 * ranges
    possible = FEWEST_TICKS <= first.ticks < excerpt.ROWS / 2 and stepped.any() and moves[stepped].all()
    if not (possible and began_with_step(first.applied / ranges, first.measured, off / ranges)):
        return None
    notes.append(
        f"the plant seems to have rested at {', '.join(f'{x:g}' for x in off)} until the first row; see --before"
    )
    return off


def fit(blank: Any, log: Log, before: Any = None) -> Fit:
    """`blank` is a new Regulator with the settings wanted. `before` are the outputs until the log began, if known."""
    view = RegulatorView(blank)
    stretches = excerpt.cleaned(log, view.low, view.high, view.span)
    if before is not None or (before := _was_off(stretches[0], view, log.notes)) is not None:
        stretches[0] = stretches[0].after_rest(before)
    if len(stretches) > _MOST_LEARNT:
        log.notes.append(f"only the {_MOST_LEARNT:,} longest stretches are learnt from")
        stretches = excerpt.longest(stretches, _MOST_LEARNT)
    if (longest := max(stretch.ticks for stretch in stretches)) < FEWEST_TICKS:
        doubt = f"the log is too short: its longest unbroken stretch has {longest} ticks, and {FEWEST_TICKS} are needed"
        return Fit(blank, _learn(copy.deepcopy(blank), stretches), None, [doubt])
    exam = _Examiner(blank, stretches)
    thinned = [part for stretch in exam.whole if (part := excerpt.thinned(stretch, exam.thinning)).ticks > 2]
    moves, matter = excerpt.moves(exam.whole), influential(thinned or exam.whole)
    used = np.r_[moves.any(axis=0), matter[moves.shape[1] :]]

    early = _learn(copy.deepcopy(blank), exam.others + exam.seen)
    model = _learn(copy.deepcopy(early), exam.held)
    marks, processes = exam.marks(early, model), None
    rich = min(len(moves) / exam.response, *np.count_nonzero(moves, axis=0)) >= _RICH
    if not rich or (matter[: moves.shape[1]].all() and (not exam.others or marks.fit.min() < LEAST_FIT)):
        processes, first = (_processes(part, exam.thinning, used) for part in (exam.whole, exam.seen))
        if processes and first:
            pupil = _taught(blank, processes, exam.whole)
            rival = exam.marks(_taught(blank, first, exam.seen), pupil)
            if marks.misfit > (1 if rich else _CLEARLY) * rival.misfit:
                model, marks = pupil, rival

    doubts = _doubts_of_actuators(log.names["applied"], moves, matter, processes)
    if doubts := doubts or _doubts_of_predictions(log, marks.fit, exam.response):
        return Fit(blank, model, marks.held_out, doubts)
    return Fit(_learn(model, [stretches[-1].part(-1)], trust=True), model, marks.held_out, [])
