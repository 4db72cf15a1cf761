"""The path from one input to one measurement, as it is read off a step test.

    G(s) = (slope + lead s) exp(-delay s) / (rate + s + quick s²)

With a small `quick`, it has a lag of 1 / rate and a second lag of `quick`, and its gain is slope / rate. So an
integrator is the ordinary case of rate = 0, and an unstable plant has rate < 0. It rings if 4 rate quick > 1.
Times are in rows.
"""

import cmath
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.linear.loops import Complexes, Floats, Loop

_CROSSINGS = np.array([1 / 3, 1.0])  # in lags: one lag reaches 28% and 63% of its gain at these times
_TIMES = np.r_[0, np.geomspace(1e-4, 10, 200)]  # in which to look for them, as shares of all the lags together
_FADED = 40.0  # time constants, after which an exponential is lost in rounding


class Figures(NamedTuple):
    """Of the one lag behind a dead time that reaches 28% and 63% of the gain when the path does (Smith, 1972)."""

    gain: float
    slope: float  # gain / lag: how fast it first rises
    lag: float  # if it is negative, the plant is unstable, and runs away by a factor of e in that time
    dead_time: float


def _exp(exponents: Any) -> Any:
    """Underflow is slow."""
    return np.exp(np.where(exponents.real < -_FADED, -_FADED, exponents))


class Path(NamedTuple):
    rate: float
    quick: float
    delay: float
    slope: float = 1.0
    lead: float = 0.0

    def _modes(self) -> tuple[Any, Any, Any]:
        """The slow pole, the quick one, and `quick` times their difference."""
        root: Any = cmath.sqrt(1 - 4 * self.rate * self.quick)
        root = 1e-4 if abs(root) < 1e-4 else root if root.imag else root.real  # which keeps the poles apart
        return -2 * self.rate / (1 + root), -(1 + root) / (2 * self.quick), root

    def parts(self, times: Floats, bounded: bool = False) -> tuple[Floats, Floats]:
        """The step response for each unit of `slope`, and for each unit of `lead`.

        If `bounded`, an unstable mode comes before the step in place of after it, and so cannot overflow. The two
        differ by a multiple of that mode, which a fit leaves free.
        """
        (slow, fast, root), since = self._modes(), times - self.delay
        after = np.maximum(since, 0)
        quick = _exp(fast * after)
        if bounded and self.rate < 0:
            mode = -_exp(slow * np.minimum(since, 0))
            return (mode / slow - (quick - 1) / fast) / root, (np.where(since < 0, mode, -quick)) / root
        mode = quick.conj() if isinstance(root, complex) else _exp(slow * after)
        return (((mode - 1) / slow - (quick - 1) / fast) / root).real, ((mode - quick) / root).real

    def runaway(self, times: Floats) -> Floats:
        """The unstable mode, ending at 1."""
        return _exp(self._modes()[0] * (times - times[-1]))

    def step(self, times: Floats) -> Floats:
        rise, kick = self.parts(times)
        return self.slope * rise + self.lead * kick

    def sampled(self) -> tuple[list[float], list[float], int]:
        """B, A and d of A(z) y = B(z) u / z^(d + 1), in rising powers of 1/z, for an input that holds for a row."""
        whole, (slow, fast, _) = int(self.delay), self._modes()
        below = np.poly(np.exp([slow, fast])).real
        pulse = np.diff(self.step(whole + np.arange(4.0)))
        return np.convolve(pulse, below)[:3].tolist(), below.tolist(), whole

    def figures(self) -> Figures:
        gain = self.slope / self.rate
        if self.rate < 0:
            slow, fast, _ = self._modes()
            return Figures(gain, -gain * slow, -1 / slow, self.delay - 1 / fast)
        times = _TIMES * (1 / self.rate + (self.quick / self.rate) ** 0.5)
        left = 1 - self._replace(delay=0.0).step(times) / (gain or 1.0)
        early, late = np.interp(_CROSSINGS, np.maximum.accumulate(-np.log(left.clip(1e-9))), times).tolist()
        lag = min(1.5 * (late - early), late + self.delay) or 1e-9
        return Figures(gain, gain / lag, lag, late + self.delay - lag)

    def stretched(self, times: float, units: float = 1.0) -> "Path":
        """With so many rows for each of its own, and with its gain multiplied by `units`."""
        rate, quick, delay, slope, lead = self
        return Path(rate / times, quick * times, delay * times, units * slope / times, units * lead)

    def loop(self) -> Loop:
        """Under a controller that holds its output for a row."""

        def response(s: Complexes) -> Complexes:
            hold = -np.expm1(-s) / s
            return hold * (self.slope + self.lead * s) * np.exp(-self.delay * s) / (self.rate + s + self.quick * s * s)

        # Far below any crossover: noise may hold that down to the lag's own pace, though not an integrator's.
        slowest = 1e-3 / (1 + self.delay + self.quick + min(1 / abs(self.rate), 1e3 * (1 + self.delay + self.quick)))
        return Loop(response, int(self.rate < -slowest), slowest, Loop.phase_known(self.delay))
