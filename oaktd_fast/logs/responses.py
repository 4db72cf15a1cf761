"""What a Regulator's model says of its plant: step responses, and their usual figures."""

from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.linear.loops import Floats

_LENGTHS = (2048, 16_384, 131_072)  # of a step response, tried in turn until it has settled
_ENDLESS = 100.0  # spans for an actuator's whole range: with such a gain, a plant never settles in practice


class Response(NamedTuple):
    """To a step of one unit in an actuator, with times in ticks."""

    curve: Floats  # for as long as it is worth drawing
    gain: float  # the change that it settles at or, if it never does, its slope; infinite if it runs away
    lag: float  # infinite if it never settles
    dead_time: float

    @property
    def settles(self) -> bool:
        return bool(self.lag < np.inf)

    def words(self, period: float | None) -> tuple[str, str, str]:
        """The gain, the lag and the dead time."""
        if not self.gain:
            return "0", "", ""
        if np.isinf(self.gain):
            return "positive" if self.gain > 0 else "negative", "unstable", ""
        dead_time = duration(round(self.dead_time), period)
        if not self.settles:
            return f"{self.gain / (period or 1):.3g} a {'second' if period else 'tick'}", "never settles", dead_time
        return f"{self.gain:.3g}", duration(self.lag, period), dead_time


def duration(ticks: float, period: float | None) -> str:
    """To three digits, in seconds if the period is known."""
    number = float(f"{ticks * (period or 1):.3g}")
    return f"{number:,.10g} {'s' if period else 'tick' if number == 1 else 'ticks'}"


def _crossing(shares: Floats, level: float) -> float:
    after = max(int((shares >= level).argmax()), 1)
    return after - (shares[after] - level) / (shares[after] - shares[after - 1])


def _response(curve: Floats, usual: float) -> Response:
    """`usual` is the gain at which the actuator's range covers the span."""
    beyond = np.flatnonzero(~(np.abs(curve) < _ENDLESS * usual))
    if len(beyond):
        end = max(int((np.abs(curve) > 10 * usual).argmax()), 3)
        slope, steepest = float(curve[end - 1] - curve[end - 2]), np.abs(np.diff(curve[: 5 * end])).max()
        curve = curve[:end]
        if not steepest < 30 * abs(slope):
            return Response(curve, np.copysign(np.inf, curve[-1]), np.inf, 0.0)
        return Response(curve, slope, np.inf, max(len(curve) - 1 - curve[-1] / slope, 0))
    if not abs(gain := float(curve[-1])) > 1e-9 * usual:
        return Response(curve[:2], 0.0, 0.0, 0.0)
    # Smith's two points: one lag behind a dead time reaches 28% after a third of the lag, and 63% after all of it.
    early, late = (_crossing(curve / gain, level) for level in (0.283, 0.632))
    lag, unsettled = min(1.5 * (late - early), late), np.abs(curve - gain) > 0.02 * np.abs(curve).max()
    return Response(curve[: int(1.2 * np.flatnonzero(unsettled).max(initial=0)) + 5], gain, lag, late - lag)


def step_responses(regulator: Any) -> list[list[Response]]:
    """For each measurement, from each actuator. It is at the latest operating point."""
    view = RegulatorView(regulator)
    usual = view.span[:, None] / (view.high - view.low)
    for ticks in _LENGTHS:
        curves = view.step_response(ticks)
        sizes, late = np.abs(curves).max(axis=0), np.ptp(curves[ticks // 2 :], axis=0)
        if not ((sizes < _ENDLESS * usual) & (late > 0.01 * sizes)).any():
            break
    return [
        [_response(curves[:, i, j].astype(float), gain) for j, gain in enumerate(row)] for i, row in enumerate(usual)
    ]
