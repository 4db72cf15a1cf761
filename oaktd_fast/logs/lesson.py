"""The long and lively test that nobody had time to run, played on a process model for a Regulator to learn from."""

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.logs import excerpt
from oaktd_fast.logs.log import Stretch
from oaktd_fast.logs.process import Path, Process
from oaktd_fast.logs.stretches import Floats

_EPISODES = 8
_LAGS = 6  # in an episode
_TICKS = (400, 20_000)  # the fewest and most in an episode
_LOAD = 0.01  # of the noise: the least that the load drifts in a tick


def _steps(rng: np.random.Generator, ticks: int, hold: float) -> Floats:
    """From 0, and then to and fro within -1 and 1. Small steps would leave the long-run gain to the noise."""
    holds = np.ceil(hold * 10 ** rng.uniform(-1.7, 0.2, ticks)).astype(int)
    count = int(np.searchsorted(np.cumsum(holds), ticks))
    levels = rng.choice([-1, 1]) * (-1) ** np.arange(count) * rng.uniform(0.5, 1, count)
    return np.repeat(np.r_[0, levels], holds[: count + 1])[:ticks]


def lesson(processes: list[Process], log: list[Stretch], view: RegulatorView, seed: int) -> list[Stretch]:
    """`processes` have a path from each actuator and sensor. The test stays about where `log` was, and is as noisy."""
    rng, (measured, applied, sensors), count = np.random.default_rng(seed), excerpt.joined(log), len(view.low)
    paths = [process.paths for process in processes]
    mains = [max(row[:count], key=lambda path: abs(path.gain) / (path.lag + len(measured))) for row in paths]
    hold = min(max(path.lag + path.delay for path in mains), 3 * excerpt.response_time(log))
    ticks, sways = int(np.clip(_LAGS * hold, *_TICKS)), np.r_[(view.high - view.low) / 2, 1.5 * sensors.std(axis=0)]
    jitter = np.concatenate([np.diff(stretch.measured, 2, axis=0) for stretch in log]).std(axis=0) / 6**0.5
    noise = np.minimum(jitter, [process.surprise for process in processes]).clip(1e-4 * view.span)
    drift = np.maximum([process.surprise * process.wander for process in processes], _LOAD * noise)
    episodes = []
    for _ in range(_EPISODES):
        moves = np.column_stack([sway * _steps(rng, ticks, hold) for sway in sways])
        changes = np.column_stack([sum(map(Path.respond, row, moves.T)) for row in paths])
        shrink = 1 / max((2 * np.abs(changes) / view.span).max(), 1)
        loads = np.cumsum(drift * rng.normal(size=changes.shape), axis=0)
        readings = measured.mean(axis=0) + shrink * changes + loads + noise * rng.normal(size=changes.shape)
        middle = applied.mean(axis=0).clip(view.low + shrink * sways[:count], view.high - shrink * sways[:count])
        inputs = np.r_[middle, sensors.mean(axis=0)] + shrink * moves
        episodes.append(Stretch(readings, inputs[:, :count], inputs[:, count:]))
    return episodes
