"""Whether a log shows that an input moves the plant, and not only that a controller moved the input.

Under feedback alone, an actuator is a function of the past measurements. A model can then predict the log well by
learning the controller backwards, with a gain of the wrong sign. This is Granger's test, which such a log fails:
the input must tell something about the next measurement that the measurements' own past does not.
"""

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.logs.log import Stretch
from oaktd_fast.logs.stretches import Floats
from oaktd_fast.support.extras import require

_POLES = (0.5, 0.75, 0.88, 0.94, 0.97, 0.99, 0.997)
_OWN_LAGS = 6
_LEAST_SHARE = 0.055  # that leaving the input out must add to the squared error; feedback alone gave up to 0.05
_LEAST_VARIANCES = 50  # and the same in variances of the error, where chance gives about 9


def _past(signals: list[Floats], lags: int) -> Floats:
    """For each tick but a stretch's last: the latest changes, sums of them that fade at each pace, and the level."""
    lfilter = require("scipy.signal", "logs").lfilter
    filters = [([0] * lag + [1], [1, 0]) for lag in range(lags)] + [([1], [1, -pole]) for pole in _POLES]
    changes = [np.diff(rows[:-1], axis=0, prepend=rows[:1]) for rows in signals]
    past = np.concatenate([np.hstack([lfilter(*each, rows, axis=0) for each in filters]) for rows in changes])
    past = np.c_[past, np.concatenate([rows[:-1] for rows in signals])]
    past -= past.mean(axis=0)
    return past / (np.linalg.norm(past, axis=0) + 1e-300)


def influential(stretches: list[Stretch]) -> NDArray[np.bool_]:
    """For each actuator, and then each sensor."""
    inputs = [np.c_[stretch.applied, stretch.sensors] for stretch in stretches]
    blocks = [_past([rows[:, [k]] - inputs[0][0, k] for rows in inputs], 1) for k in range(inputs[0].shape[1])]
    own = _past([stretch.measured for stretch in stretches], _OWN_LAGS)
    changes = np.concatenate([np.diff(stretch.measured, axis=0) for stretch in stretches])
    changes -= changes.mean(axis=0)

    def error(used: list[Floats]) -> tuple[Floats, int]:
        weights, _, rank, _ = np.linalg.lstsq(past := np.hstack([own, *used]), changes, rcond=1e-7)
        return np.square(changes - past @ weights).sum(axis=0) + 1e-12 * np.square(changes).sum(axis=0) + 1e-300, rank

    least, rank = error(blocks)
    shares = np.array([(error(blocks[:k] + blocks[k + 1 :])[0] / least - 1).max() for k in range(len(blocks))])
    return (shares > _LEAST_SHARE) & (shares * (len(changes) - rank) > _LEAST_VARIANCES)
