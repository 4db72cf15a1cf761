"""A plant's frequency response, and what feedback makes of it: stability, margins, and the answer to a load.

With the plant G and a controller C, the loop is L = G C and the sensitivity S = 1 / (1 + L). Times are in ticks.
See Åström and Murray, Feedback Systems, chapters 10 and 12.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]

_POINTS_A_DECADE = 70
_ARC = 8  # points on the quarter circle by which Nyquist's contour passes the integrators
_TIMES_A_DECADE = 30
_COARSEST_TURN = 0.35  # radians between neighbours: past that the grid cannot follow a dead time's phase


class Margins(NamedTuple):
    sensitivity: float  # Ms, the peak of |S|
    gain: float  # the factor by which the plant's gain may rise, or fall if that is nearer, before the loop is unstable
    delay: float  # the further dead time that it can bear, in ticks


class Loop:
    """A plant on Nyquist's contour. Each method takes controllers on the same contour, one in each row.

    `response` gives G at z = exp(s). Poles within `slowest` of s = 0 count as integrators, and `unstable` counts the
    others to the right. Above `known`, in radians a tick, only |G| is believed, and the worst phase is assumed.
    """

    def __init__(self, response: Callable[[Complexes], Complexes], unstable: int, slowest: float, known: float) -> None:
        decades = np.log10(np.pi / slowest)
        self.frequencies = np.geomspace(slowest, np.pi, int(_POINTS_A_DECADE * decades))
        arc = slowest * np.exp(0.5j * np.pi * np.arange(_ARC) / _ARC)
        self.s = np.r_[arc, 1j * self.frequencies]
        self.plant, self._unstable = response(self.s), unstable
        self.phased = max(int(np.searchsorted(self.frequencies, known * (1 + 1e-9))), 2) + _ARC
        self._times = np.geomspace(0.5, 0.1 / slowest, int(_TIMES_A_DECADE * decades))
        self._to_time = self._cosine_transform()

    @staticmethod
    def phase_known(dead_time: float) -> float:
        """The frequency up to which the grid follows this dead time."""
        return min(_COARSEST_TURN * _POINTS_A_DECADE / np.log(10) / max(dead_time, 1e-9), np.pi)

    def _cosine_transform(self) -> Floats:
        """e(t) = 2/π ∫ Re E(jω) cos ωt dω, by Filon's rule: Re E is straight between the grid's points."""
        w, t = self.frequencies[: self.phased - _ARC, None], self._times
        slopes = np.diff(np.cos(w * t), axis=0) / np.diff(w, axis=0) / t**2
        weights = -np.diff(slopes, axis=0, prepend=0, append=0)
        weights[-1] += np.sin(w[-1] * t) / t
        return 2 / np.pi * weights

    def on_axis(self, values: NDArray[Any]) -> NDArray[Any]:
        """Those at the frequencies whose phase is known."""
        return values[..., _ARC : self.phased]

    def peak_sensitivity(self, controllers: Complexes) -> Floats:
        """Ms, which is infinite for a loop that is not stable."""
        loops = self.plant * controllers
        near, unphased = 1 + loops[:, : self.phased], np.abs(loops[:, self.phased :]).max(axis=1, initial=0)
        # Nyquist's criterion: over half the contour, 1 + L turns by half a circle for each unstable pole.
        turns = np.angle(near[:, 1:] * near[:, :-1].conj()).sum(axis=1) / np.pi
        distance = np.minimum(np.abs(near[:, _ARC:]).min(axis=1), 1 - unphased)
        stable = (np.rint(turns) == self._unstable) & (distance > 0) & (np.abs(loops[:, 0]) > 2)
        return np.where(stable, 1 / np.maximum(distance, 1e-300), np.inf)

    def load_error(self, controllers: Complexes) -> Floats:
        """The integral of the absolute error after a unit step at the plant's input, where E = G S / s."""
        plant, s = self.on_axis(self.plant), self.on_axis(self.s)
        errors = (plant / (1 + plant * self.on_axis(controllers)) / s).real
        # The integral of the error itself is E(0) exactly, so only the part of the wrong sign is left to quadrature.
        rebound = np.maximum(-np.sign(errors[:, :1]) * (errors @ self._to_time), 0)
        return np.abs(errors[:, 0]) + 2 * rebound @ np.gradient(self._times)

    def margins(self, controller: Complexes) -> Margins:
        """Of one controller, under which the loop is stable."""
        whole = self.plant * controller
        loop, w = self.on_axis(whole), self.on_axis(self.s).imag

        def where_zero(values: Floats, of: NDArray[Any]) -> NDArray[Any]:
            k = np.flatnonzero(values[:-1] * values[1:] < 0)
            return of[k] + (of[k + 1] - of[k]) * values[k] / (values[k] - values[k + 1])

        reach = np.r_[-where_zero(loop.imag, loop).real, -whole[-1].real, np.abs(whole[self.phased :])]
        gain = np.exp(np.abs(np.log(reach[reach > 0])).min(initial=np.inf))
        size = np.abs(loop) - 1
        delay = (np.angle(-where_zero(size, loop)) % (2 * np.pi) / where_zero(size, w)).min(initial=np.inf)
        return Margins(float(self.peak_sensitivity(controller[None])[0]), float(gain), float(delay))
