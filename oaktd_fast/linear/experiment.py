"""The long and lively test that nobody had time to run, played on a fitted model."""

import numpy as np

from oaktd_fast.linear import rows
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.paths import Path
from oaktd_fast.linear.rows import Stretch

_EPISODES = 4  # for a thin log. A rich one needs fewer, which would only hide what is not linear
_RICH = 10  # moves of each actuator, and lags and dead times of the log, that stand for an episode
_ROWS = 500  # in each
_LONGEST_HOLD = 60, 150  # rows: it is two lags, within these
_SUBSAMPLES = 8  # of a row, for its mean
_LOAD = 0.3  # of the noise: how far the load drifts in a row
_LEAST_NOISE = 1e-4  # of the span


def _steps(rng: np.random.Generator, longest: float) -> Floats:
    """From 0, and then to and fro within -1 and 1. Small steps would leave the long-run gain to the noise."""
    holds = np.rint(np.exp(rng.uniform(0, np.log(longest), _ROWS))).astype(int)
    levels = rng.choice([-1, 1]) * (-1) ** np.arange(_ROWS) * rng.uniform(0.3, 1, _ROWS)
    return np.repeat(np.r_[0, levels[1:]], holds + 2 * (np.arange(_ROWS) == 0))[:_ROWS]


def _mean_response(path: Path, inputs: Floats, pace: int) -> Floats:
    """The mean of the `pace` readings up to each row, for inputs that hold for a row."""
    back = (
        np.linspace(0, pace - 1, pace)
        if pace <= _SUBSAMPLES
        else (np.arange(_SUBSAMPLES) + 0.5) * pace / _SUBSAMPLES - 0.5
    )
    step = path.step(pace * np.arange(len(inputs)) - back[:, None]).mean(axis=0)
    return np.convolve(np.diff(inputs, prepend=0), step)[: len(inputs)]


def experiment(
    paths: list[list[Path]], log: list[Stretch], low: Floats, high: Floats, span: Floats, pace: int, alone: bool = False
) -> list[Stretch]:
    """Its episodes, in rows of `pace` ticks. It stays about where `log` was, and is as noisy.

    `paths` has a row for each measurement, with a stable path from each actuator and then from each further sensor.
    If it is to be learnt from `alone`, it is as long as for a thin log.
    """
    rng, (measured, applied, sensors), count = np.random.default_rng(0), rows.joined(log), len(low)
    sways = np.r_[(high - low) / 2, 1.5 * sensors.std(axis=0)]
    noise = (rows.noise_of(log) / pace**0.5).clip(_LEAST_NOISE * span)
    lag = max(sum(path.figures()[2:]) for row in paths for path in row[:count] if path.slope)
    longest, episodes = np.clip(2 * lag / pace, *_LONGEST_HOLD), []
    lived = min(len(applied) / lag, *np.count_nonzero(np.diff(applied, axis=0), axis=0))
    for _ in range(max(_EPISODES - int(lived / _RICH) * (not alone), 1)):
        moves = np.column_stack([sway * _steps(rng, longest) for sway in sways])
        changes = np.column_stack(
            [sum(_mean_response(*each, pace) for each in zip(row, moves.T, strict=True)) for row in paths]
        )
        shrink = 1 / max((2 * np.abs(changes) / span).max(), 1)
        errors = noise * (rng.normal(size=changes.shape) + _LOAD * np.cumsum(rng.normal(size=changes.shape), axis=0))
        middle = applied.mean(axis=0).clip(low + shrink * sways[:count], high - shrink * sways[:count])
        inputs = np.r_[middle, sensors.mean(axis=0)] + shrink * moves
        episodes.append(
            Stretch(measured.mean(axis=0) + shrink * changes + errors, inputs[:, :count], inputs[:, count:])
        )
    return episodes
