"""A thermal plant to try a regulator on: like the one that it has learnt, or else a usual one for its span."""

from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView

ROOM = 20.0
_USUAL_LAG, _USUAL_DEAD_TIME = 60, 5  # ticks
_USUAL_REACH = 1.5  # spans, at full output
_STEPS = 2000  # of the model, whose pace keeps a plant's lag far shorter
_RUNAWAY = 1e6  # spans, at which an unstable model's response is cut short


class StandIn(NamedTuple):
    """First order plus dead time. Its output runs from -1 for full cooling to 1 for full heating."""

    ambient: float
    heating: float  # degrees at full heating, or 0 if nothing heats
    cooling: float
    lag: float  # ticks
    dead_time: float
    target: float  # a temperature that it can reach
    directions: list[int]  # of each actuator, or 0 if that is not known


def limits_of(regulator: Any) -> tuple[float, float]:
    """Of its one measurement, and infinite where it has none."""
    lowest, highest = regulator.limits or (None, None)
    return -np.inf if lowest is None else lowest, np.inf if highest is None else highest


def _moves(view: RegulatorView) -> tuple[np.ndarray, np.ndarray]:
    """Where each actuator is off, and how far it goes from there either way."""
    off = np.clip(0, view.low, view.high)
    return off, np.array([view.low - off, view.high - off])


def _learnt(regulator: Any, view: RegulatorView) -> StandIn:
    (a, b, c, *_), widths = regulator.model(), view.high - view.low
    state, responses = np.zeros_like(b), [np.zeros(len(widths))]
    while len(responses) < _STEPS and np.abs(responses[-1] * widths).max() < _RUNAWAY * view.span[0]:
        state = a @ state + b
        responses.append((c @ state)[0])
    strongest = np.array(responses)[:, np.argmax(np.abs(responses[-1]) * widths)]
    # Smith's two-point method: 28.3% of the step comes a third of a lag after the dead time, and 63.2% a whole one.
    # A step's reading is the mean of the ticks before it.
    ticks = regulator.pace * np.arange(len(strongest)) - (regulator.pace - 1) / 2
    early, late = np.interp([0.283, 0.632], np.maximum.accumulate(strongest / strongest[-1]), ticks)
    lag, gains, (off, moves) = max(1.5 * (late - early), 1), responses[-1], _moves(view)
    measured, outputs = view.operating_point[0], view.operating_point[1 : 1 + len(off)]
    ambient, reach = measured + gains @ (off - outputs), gains * moves
    directions = np.sign(gains).astype(int).tolist()
    return StandIn(ambient, reach.max(), -reach.min(), lag, max(late - lag, 0), measured, directions)


def stand_in(regulator: Any) -> StandIn:
    view = RegulatorView(regulator)
    if view.trusted:
        return _learnt(regulator, view)
    given = view.settings["direction"]
    directions = np.broadcast_to(0 if given is None else given, len(view.low)).astype(int).tolist()
    signs = [directions[0] or 1, directions[-1] or -(directions[0] or 1)][: len(directions)]
    reach, span = np.sign(signs * _moves(view)[1]), float(view.span[0])
    heating, cooling = _USUAL_REACH * span * reach.max(), -_USUAL_REACH * span * reach.min()
    lowest, highest = limits_of(regulator)
    margin, rise = min(span / 5, (highest - lowest) / 2), span / 2 if heating else -span / 2
    target = min(max(ROOM + rise, lowest + margin), highest - margin)
    return StandIn(target - rise, heating, cooling, _USUAL_LAG, _USUAL_DEAD_TIME, target, directions)
