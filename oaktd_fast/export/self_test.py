"""The vectors of a self-test: inputs on which Python's answers do not hang on its rounding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.export.text import initialiser

Table = NDArray[np.float64]  # a row for each tick

TICKS = 32
_TOLERANCE = {"float32": 1e-3, "float64": 1e-6}  # of the largest answer of each kind
_ATTEMPTS, _NUDGES = 20, 4


class Vectors:
    """`draw` gives inputs, and the size of each column's range, or 0 for one that is exact. `replay` gives answers.

    A learner takes decisions at thresholds, where the least rounding changes all that follows. So inputs are
    nudged by far more than a device would round them, and drawn again if the answers jump.
    """

    def __init__(
        self, draw: Callable[[np.random.Generator], tuple[Table, Table]], replay: Callable[[Table], Table], dtype: str
    ) -> None:
        tolerance, rng, tried = _TOLERANCE[dtype], np.random.default_rng(0), []
        for _ in range(_ATTEMPTS):
            inputs, ranges = draw(rng)
            inputs = inputs.astype(dtype).astype(np.float64)
            answers = replay(inputs)
            nudges = rng.uniform(-1, 1, (_NUDGES, *inputs.shape)) * ranges * (tolerance / 100)
            moved = np.max([np.abs(replay(inputs + nudge) - answers).max(axis=0) for nudge in nudges], axis=0)
            allowed = np.maximum(tolerance * np.abs(answers).max(axis=0), np.finfo(dtype).tiny)
            tried.append(((moved / allowed).max(), inputs, answers, np.maximum(allowed, moved)))
            if tried[-1][0] <= 1:
                break
        _, inputs, answers, allowed = min(tried, key=lambda attempt: attempt[0])
        self._table: NDArray[Any] = np.hstack([inputs, answers]).astype(dtype)
        self._tolerances: NDArray[Any] = allowed.astype(dtype)
        self.data_bytes = self._table.nbytes + self._tolerances.nbytes

    def values(self) -> dict[str, object]:
        """What goes in the template's gaps."""
        return {
            "vector_count": len(self._table),
            "vector_inputs": self._table.shape[1] - len(self._tolerances),
            "vector_outputs": len(self._tolerances),
            "vectors": initialiser(self._table),
            "tolerances": initialiser(self._tolerances),
        }
