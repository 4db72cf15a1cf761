"""Noticing that an agent has learnt to end its episodes, because a trip costs less than running on."""

import numpy as np
from numpy.typing import NDArray

_STRETCHES = 10
_FEW_EPISODES = 10
_AT_ONCE = 2  # steps
_RARELY_LASTS = 10  # times as long as the usual episode
_WORST_STATES = 3  # how many times the mean cost of running on the states that lead to a trip may have


def quitting(
    lengths: NDArray[np.int64], returns: NDArray[np.float64], endings: NDArray[np.float64], gamma: float
) -> str:
    """A warning, or "". `endings` has each episode's last reward, or NaN if a time limit ended it.

    Episodes also shrink as returns rise when the agent reaches a goal sooner. That ending is no worse
    than any other step, and does not come at once.
    """
    if len(lengths) < 2 * _FEW_EPISODES:
        return ""
    ends = lengths.cumsum()
    stretch = (ends - 1) * _STRETCHES // ends[-1]
    late = np.arange(np.clip(np.searchsorted(stretch, _STRETCHES - 1), 1, len(lengths) - _FEW_EPISODES), len(lengths))
    usual, longest = np.median(lengths[late]), np.argsort(lengths[: late[0]])[-_FEW_EPISODES:]
    at_once = usual <= _AT_ONCE
    if at_once or usual * _RARELY_LASTS <= lengths[longest].mean():  # exploring keeps a few episodes long
        late, early = late[lengths[late] <= usual], longest
    else:
        groups = [np.arange(_FEW_EPISODES), *(np.flatnonzero(stretch[: late[0]] == k) for k in range(_STRETCHES))]
        early = max((group for group in groups if len(group)), key=lambda group: lengths[group].mean())
    before, after, tripped = lengths[early].mean(), lengths[late].mean(), ~np.isnan(endings)
    if after > before / 2 or returns[late].mean() <= returns[early].mean() or tripped[late].mean() < 0.5:
        return ""
    running = (returns[early].sum() - np.nansum(endings[early])) / max((lengths - tripped)[early].sum(), 1)
    trip = np.nanmean(endings[late])
    punished, cheap = trip < 1.01 * running, trip * (1 - gamma) > _WORST_STATES * running
    if running >= 0 or not cheap or not (punished or at_once):
        return ""
    return (
        f"episodes shrank from {before:.0f} steps to {after:.0f} while their returns rose from "
        f"{returns[early].mean():.3g} to {returns[late].mean():.3g}: the agent may be learning to end them, since an "
        f"ending pays {trip:.3g} and running on pays {running:.3g} at every step. If an ending is a trip, make it "
        f"cost more than the worst step's cost / (1 - gamma), or lower gamma from {gamma:g}"
    )
