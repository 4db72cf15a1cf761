"""The one verdict on whether a log can be trusted, for `oaktd fit` and `Regulator.learn_from` alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oaktd_fast.linear import rows
from oaktd_fast.linear.feedback import Feedback
from oaktd_fast.linear.intervals import is_shown, shows_gain
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.plant import Plant, identify
from oaktd_fast.linear.rows import Stretch

FEWEST_TICKS = 30
LEAST_FIT = 0.5
_CLOSELY = 0.93  # a fit
_LAGGING = 2.0  # rows of lag and dead time
_SAFE = 0.8  # of the error that could make the matrix of paths singular

Names = Mapping[str, Sequence[str]]


class Verdict(NamedTuple):
    stretches: list[Stretch]  # the log, without its spikes, and with the reading first in each row
    plant: Plant | None  # if there was anything to fit
    response: int  # the plant's time scale, in ticks
    notes: list[str]
    doubts: list[str]  # each with its cure. The model is trusted if there are none


def _told_apart(plant: Plant, ranges: Floats) -> bool:
    """Whether no gains within their intervals, or no slopes, leave the actuators unable to steer independently.

    That holds if the spectral radius of |G⁺| Δ is under 1, where Δ has the half-widths (Beeck's condition).
    """
    table = [[found for found in each.estimates if found] for each in plant.measurements]
    ends = np.array([[[found.path.figures(), found.lowest, found.highest] for found in row] for row in table])
    for figure in (0, 1):
        middle, width = ends[..., 0, figure] * ranges, (ends[..., 2, figure] - ends[..., 1, figure]) / 2 * ranges
        scale = np.abs(middle).max(axis=1, keepdims=True) + width.max(axis=1, keepdims=True) + 1e-300
        if np.abs(np.linalg.eigvals(np.abs(np.linalg.pinv(middle / scale)) @ (width / scale))).max() < _SAFE:
            return True
    return False


def _shows_the_plant(loop: Feedback, plant: Plant, k: int, response: int) -> bool:
    """A PI's output lags the measurement. So if the measurement closely follows the output, the setpoint led both."""
    pairs = [(each, found) for each in plant.measurements if (found := each.estimates[k])]
    if loop.sign * pairs[0][1].path.slope < 0:
        return False
    return loop.excited or any(
        each.fit > _CLOSELY
        and shows_gain(found)
        and _LAGGING * plant.excerpt.thinning < sum(found.path.figures()[2:]) < response
        for each, found in pairs
    )


def _doubts_of_actuators(plant: Plant, response: int, ranges: Floats, names: Names) -> Iterator[str]:
    for k, (name, loop) in enumerate(zip(names["applied"], plant.loops, strict=True)):
        estimates = [found for each in plant.measurements if (found := each.estimates[k])]
        if not estimates:
            yield _never_moves(name)
        elif not _shows_the_plant(loop, plant, k, response):
            yield (
                f"{name!r} only answers the measurements, so the log may show a controller and not the plant; "
                "add a few sudden steps, of the setpoint or of the actuator by hand"
            )
        elif not any(map(is_shown, estimates)):
            what = "of the setpoint" if loop.closed and not loop.cycling else "by hand"
            apart = ", and at other times than the other actuators" * (len(ranges) > 1)
            yield (
                f"the effect of {name!r} does not stand out from noise and drift; "
                f"take larger steps {what}, both up and down, each held until the plant has answered{apart}"
            )


def _never_moves(name: str) -> str:
    return f"{name!r} never moves; step it, after logging a while at rest"


def _doubts(plant: Plant, response: int, ranges: Floats, names: Names) -> list[str]:
    if doubts := list(_doubts_of_actuators(plant, response, ranges, names)):
        return doubts
    if len(ranges) > 1 and not _told_apart(plant, ranges):
        return ["the actuators' effects cannot be told apart; step each further, and at other times than the others"]
    return [
        f"the model explains only {each.percent}% of how {name!r} moves, and {LEAST_FIT:.0%} is needed; "
        "take larger steps, or log what else moves it as a further sensor"
        for name, each in zip(names["measured"], plant.measurements, strict=True)
        if each.fit < LEAST_FIT
    ]


def judge(stretches: list[Stretch], ranges: Floats, span: Floats, names: Names) -> Verdict:
    """`ranges` are those of the actuators. `names` has a list for "measured", "applied" and "sensors"."""
    cleaned = [rows.without_spikes(stretch, span) for stretch in stretches]
    stretches, spikes = [stretch for stretch, _ in cleaned], sum(count for _, count in cleaned)
    notes = [f"readings that jump away from their neighbours are bridged: {spikes:,}"] * bool(spikes)
    if (most := max(stretch.ticks for stretch in stretches)) < FEWEST_TICKS:
        doubt = f"the log is too short: its longest unbroken stretch has {most} ticks, and {FEWEST_TICKS} are needed"
        return Verdict(stretches, None, 1, notes, [doubt])
    still = [
        name
        for name, reach in zip(names["measured"], np.ptp(rows.joined(stretches).measured, axis=0), strict=True)
        if not reach
    ]
    if still:
        return Verdict(
            stretches, None, 1, notes, [f"{still[0]!r} never changes; check its sensor, or take larger steps"]
        )
    response = rows.response_time(stretches)
    verdict = Verdict(stretches, None, response, notes, [_never_moves(name) for name in names["applied"]])
    # The quickest movement sets the pace. If it was a load's, the whole log at a slower pace may show the plant.
    for excerpt in dict.fromkeys([rows.liveliest(stretches, response), rows.whole(stretches)]):
        if verdict.doubts and (plant := identify(stretches, excerpt, response)):
            doubts = _doubts(plant, response, ranges, names)
            if not (doubts and verdict.plant):
                verdict = verdict._replace(plant=plant, doubts=doubts)
    if verdict.plant and verdict.plant.same_row:
        notes.append("each reading already answers the output in its own row, so the outputs are taken a row earlier")
        verdict = verdict._replace(stretches=[stretch.read_first() for stretch in stretches])
    for k in verdict.plant.followers if verdict.plant else ():
        notes.append(f"{names['sensors'][k]!r} answers the actuators, so it is part of the plant and not a load")
    return verdict
