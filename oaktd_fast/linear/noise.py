"""What a model leaves unexplained: noise, drift and loads, as a spectrum.

The cosine transform nearly decorrelates all of these, and a random walk exactly. So weighing each of its coefficients
by the spectrum gives generalised least squares, with Whittle's likelihood.
"""

import functools

import numpy as np

from oaktd_fast.linear.loops import Complexes, Floats

_CORNERS_APART = 4.0  # in frequency
_ROUNDS = 25
_UNSEEN = 0.15  # the weight of a prior that keeps each kind of drift near the most that the log could hide
_FEWEST_CYCLES = 2.5  # in a log: a slower load is drift


@functools.lru_cache(16)
def _twiddle(count: int) -> Complexes:
    return (2 / count) ** 0.5 * np.exp(-0.5j * np.pi * np.arange(count // 2 + 1) / count)


def cosines(rows: Floats) -> Floats:
    """The orthonormal DCT-II along the last axis, by Makhoul's method, and without the mean's coefficient."""
    count = rows.shape[-1]
    half = np.fft.rfft(np.concatenate([rows[..., ::2], rows[..., 1::2][..., ::-1]], axis=-1)) * _twiddle(count)
    return np.concatenate([half.real[..., 1:], -half.imag[..., (count - 1) // 2 : 0 : -1]], axis=-1)


def frequencies(count: int) -> Floats:
    """Of those coefficients, in radians a row."""
    return np.pi * np.arange(1, count) / count


def shapes(w: Floats, response: float) -> Floats:
    """Spectra that add up to a falling one: white noise, and a random walk and noise behind two lags.

    Nothing is smoother than what passes through the plant, whose time scale is `response`.
    """
    size = 2 * np.sin(w / 2)
    corners = _CORNERS_APART ** np.arange(int(np.log(2 * response + 1) / np.log(_CORNERS_APART)) + 1) / response
    return np.array(
        [
            np.ones(len(w)),
            size**-2,
            size**-2 / (1 + (size * response) ** 2),
            *((1 + (size / corner) ** 2) ** -2 for corner in corners),
        ]
    )


def spectrum(basis: Floats, residuals: Floats, freedom: Floats, floor: float) -> Floats:
    """The likeliest sum of `basis`, by multiplicative updates, and at least `floor`.

    `freedom` is the share of each residual that the fit could not absorb, which makes it restricted maximum likelihood.
    """
    power = residuals**2 + floor
    sizes = (basis @ power) / np.square(basis).sum(axis=1) / len(basis)
    for _ in range(_ROUNDS):
        weights = 1 / (sizes @ basis)
        sizes = (sizes**2 * (basis @ (power * weights**2)) + 2 * _UNSEEN * sizes) / (
            sizes * (basis @ (freedom * weights)) + 1e-300
        )
    return sizes @ basis


def strongest_line(w: Floats, whitened: Floats) -> tuple[float, float]:
    """The frequency at which most is left, and how much, in variances."""
    order = np.argsort(w, kind="stable")
    w, power = w[order], whitened[order] ** 2
    sums = np.convolve(power, np.ones(3), "same") * (w > 2 * _FEWEST_CYCLES * w[0])
    near = slice(max(sums.argmax() - 1, 0), sums.argmax() + 2)
    return float(np.average(w[near], weights=power[near] + 1e-300)), float(sums.max())
