"""A log of transitions, converted a block at a time so that its length costs no memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.kernels.agent.requests import TERMINATED, TRUNCATED
from oaktd_fast.spaces import Actions, Observations, as_rows, blocks


class Transitions:
    """Readings and rewards may reach `limit`, and `requirement` says so in a message."""

    def __init__(
        self, observations: Observations, actions: Actions, limit: float, requirement: str, *columns: Any
    ) -> None:
        obs, taken, rewards, next_obs, terminated, truncated = columns
        self._actions, self._limit, self._requirement = actions, limit, requirement
        self._columns: dict[str, Any] = {
            "obs": observations.batch(obs, "obs"),
            "next_obs": observations.batch(next_obs, "next_obs"),
            "actions": actions.rows(taken),
            "rewards": as_rows(rewards, "rewards"),
        }
        for name, flags in (("terminated", terminated), ("truncated", truncated)):
            if isinstance(flags, bool | np.bool_):  # for every row
                flags = np.broadcast_to(flags, len(self))
            if flags is not None:
                self._columns[name] = as_rows(flags, name)
        for name, column in self._columns.items():
            if len(column) != len(self):
                raise ValueError(f"obs has {len(self)} rows, but {name} has {len(column)}")
        self._sensors = observations.size
        self.blocks = list(blocks(len(self), 2 * self._sensors + 4))

    def __len__(self) -> int:
        return len(self._columns["obs"])

    def table(self, rows: slice) -> NDArray[np.float64]:
        """These rows, checked, as `requests.replay` takes them."""
        m, table = self._sensors, np.zeros((rows.stop - rows.start, 2 * self._sensors + 4))
        table[:, 2 * m] = self._actions.indices(self._columns["actions"][rows], "action", rows.start)
        for name, place in (("obs", slice(m)), ("next_obs", slice(m, 2 * m)), ("rewards", 2 * m + 1)):
            values = table[:, place] = self._columns[name][rows].astype(np.float64, copy=False)
            if not (good := np.abs(values) <= self._limit).all():
                bad = tuple(np.argwhere(~good)[0])
                raise ValueError(f"{name} has {values[bad]} in row {rows.start + bad[0]}; {self._requirement}")
        for name, bit in (("terminated", TERMINATED), ("truncated", TRUNCATED)):
            if name in self._columns:
                flags = self._columns[name][rows]
                if not (good := (flags == 0) | (flags == 1)).all():
                    row = int(good.argmin())
                    raise ValueError(
                        f"{name} must hold only True and False, not {flags[row]} in row {rows.start + row}"
                    )
                table[:, 2 * m + 2] += bit * flags
        return table
