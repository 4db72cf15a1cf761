"""Teaching a Regulator from a log: the body of `Regulator.learn_from`, which `oaktd fit` shares.

A step or two can pin down the few numbers of a fitted path, but not the scores in the regulator's model.
So it first learns from a long test of those paths, and then from the log itself, for what a linear model leaves out.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.linear.experiment import experiment
from oaktd_fast.linear.intervals import is_shown
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.plant import Plant
from oaktd_fast.linear.rows import Stretch, ticks
from oaktd_fast.linear.verdict import Names, Verdict, judge
from oaktd_fast.support.names import signal_names

_STEPS = 12  # of the model, in a plant's dead time and a tenth of its lag
_LONGEST_LAG = 30  # dead times: more of it does not count
_MOST_COMPARED = 300  # steps of two step responses
_NEAR = 2.5  # a pace within this factor is kept, since a change drops what was learnt
_AGREEMENT = (
    0.15,
    2.0,
)  # how far the log may move the model: a share, and so many times what the paths leave unexplained
_MOST_ROWS = 30_000  # of the log, at that pace: the latest


def _against_direction(regulator: Any, plant: Plant, names: Names) -> Iterator[str]:
    view = RegulatorView(regulator)
    for k, (direction, i) in enumerate(zip(view["direction"], view["paired"], strict=True)):
        if (found := plant.measurements[i].estimates[k]) and is_shown(found) and direction * found.path.slope < 0:
            yield (
                f"in the log, more of {names['applied'][k]!r} {'lowers' if direction > 0 else 'raises'} "
                f"{names['measured'][i]!r}, against the direction that was given; check the wiring, or the direction"
            )


def verdict_on(regulator: Any, stretches: list[Stretch]) -> Verdict:
    view = RegulatorView(regulator)
    names = {kind: signal_names(regulator.names, kind, kind, count) for kind, count in regulator._signals().items()}
    stretches = [stretch._replace(measured=stretch.measured.copy()) for stretch in stretches]
    for i in np.flatnonzero(view["turn"]):
        for stretch in stretches:
            stretch.measured[:, i] = np.unwrap(stretch.measured[:, i], period=view["turn"][i])
    verdict = judge(stretches, view.high - view.low, view.span, names)
    if verdict.plant and not verdict.doubts:
        verdict.doubts.extend(_against_direction(regulator, verdict.plant, names))
    return verdict


def _pace(regulator: Any, plant: Plant | None) -> int:
    """For the quickest path that the log shows."""
    shown = (
        [found for each in plant.measurements for found in each.estimates if found and is_shown(found)] if plant else []
    )
    paces = []
    for found in shown:
        lag, dead_time = abs(found.path.figures().lag), found.highest.dead_time
        scale = dead_time + min(lag, _LONGEST_LAG * dead_time) / 10
        paces.append(max(scale / _STEPS, 1))
    pace = round(min(paces, default=regulator.pace))
    return regulator.pace if regulator.steps and 1 / _NEAR < pace / regulator.pace < _NEAR else pace


def _at_pace(stretch: Stretch, pace: int) -> Stretch:
    """A reading is the mean of the ticks up to its row, an output of those from it on, and a sensor is sampled."""
    count = max((stretch.ticks - pace + 1) // pace, 0)

    def means(rows: Floats) -> Floats:
        return rows[: count * pace].reshape(count, pace, rows.shape[1]).mean(axis=1)

    return Stretch(
        means(stretch.measured), means(stretch.applied[pace - 1 :]), stretch.sensors[pace - 1 :: pace][:count]
    )


def _logged(stretches: list[Stretch], pace: int) -> list[Stretch]:
    """The latest rows, at that pace."""
    lessons: list[Stretch] = []
    for stretch in reversed(stretches):
        if (left := _MOST_ROWS - ticks(lessons)) > 0 and (rows := _at_pace(stretch, pace).part(-left)).ticks:
            lessons.insert(0, rows)
    return lessons or [stretches[-1].part(-1)]


def _play(regulator: Any, lessons: list[Stretch], pace: int, trust: bool) -> None:
    for k, lesson in enumerate(lessons, 1):
        regulator._teach(*lesson, pace, trust if k == len(lessons) else None)


def _agrees(regulator: Any, plant: Plant) -> bool:
    """Whether its model steps as the fitted paths do. Loads and feedback in a log can bend it far from them."""
    view, (a, b, c, *_), pace = RegulatorView(regulator), regulator.model(), regulator.pace
    paths = [each.paths[: len(view.low)] for each in plant.measurements]
    longest = max(sum(path.figures()[2:]) for row in paths for path in row)
    steps, state = int(np.clip(3 * longest / pace, 3, _MOST_COMPARED)), 0 * b
    with np.errstate(all="ignore"):
        for _ in range(steps):
            state = a @ state + b
        wanted = np.array([[path.step(np.array([(steps - 0.5) * pace + 0.5]))[0] for path in row] for row in paths])
        errors, sizes = (np.linalg.norm(each * (view.high - view.low), axis=1) for each in (c @ state - wanted, wanted))
    unexplained = 1 - np.array([each.fit for each in plant.measurements])
    return bool((errors <= (_AGREEMENT[0] + _AGREEMENT[1] * unexplained) * sizes).all())


def teach(regulator: Any, verdict: Verdict, trust: bool = True) -> None:
    """It makes several calls, so give it a regulator that no other thread has."""
    view, plant, pace = RegulatorView(regulator), verdict.plant, _pace(regulator, verdict.plant)
    lessons = _logged(verdict.stretches, pace)
    paths = [each.paths for each in plant.measurements] if plant else []
    if plant and not verdict.doubts and min(path.rate for row in paths for path in row) > 0:  # or it has no open test
        test = experiment(paths, verdict.stretches, view.low, view.high, view.span, pace)
        _play(pupil := view.copy(), test + lessons, pace, trust)
        lessons = (
            test + lessons
            if _agrees(pupil, plant)
            else experiment(paths, verdict.stretches, view.low, view.high, view.span, pace, alone=True)
        )
    _play(regulator, lessons, pace, trust)


def learn_from(regulator: Any, measured: Floats, applied: Floats, sensors: Floats, trust: bool | None) -> list[str]:
    """From checked tables. It returns the doubts. With any it learns nothing, unless `trust` is given."""
    if not len(measured):
        return ["the log has no rows"]
    with regulator._draft() as twin:
        verdict = verdict_on(
            regulator, [Stretch(*(np.asarray(table, float) for table in (measured, applied, sensors)))]
        )
        if trust is not None or not verdict.doubts:
            teach(twin, verdict, trust is not False)
    return verdict.doubts
