"""What Agent and ValueAgent share: spaces, the requests that they make, and their queries."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import Config, config_from, settings_of
from oaktd_fast.core.learner import Learner, Switch, check_seed
from oaktd_fast.kernels import requests as L
from oaktd_fast.kernels.scaling import QUERY_SLOT
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules.choice import RAW_LIMIT, initialise, plan_for
from oaktd_fast.spaces import (
    Actions,
    Description,
    Observations,
    as_flag,
    as_numbers,
    declared_bounds,
    describe_actions,
    describe_observations,
)

_FULL_SPREAD = 0.08  # of a range: a sensor whose centres differ by less counts for less in `relevance`


def ending(terminated: Any, truncated: Any) -> int:
    """The flags of a transition."""
    return L.TERMINATED * as_flag(terminated, "terminated") | L.TRUNCATED * as_flag(truncated, "truncated")


class Chooser(Learner):
    """A learner that picks among discrete actions. Calls to one must not overlap."""

    __slots__ = ("_actions", "_indexed", "_observations", "_write_origin", "_write_reading")
    _LOOKAHEAD: ClassVar[bool]

    exploring = Switch("While False, `start` and `step` choose as `act` does.")

    def __init__(self, observation_space: Any, action_space: Any, config: Config | None, seed: int | None) -> None:
        config = Config() if config is None else config
        if not isinstance(config, Config):
            raise ValueError(f"config must be a Config, not {config!r}")
        check_seed(seed)
        self._allocate(self._fit(describe_observations(observation_space), describe_actions(action_space), config))
        initialise(self._buffer, seed, declared_bounds(observation_space))

    def _header(self) -> dict[str, Any]:
        return super()._header() | {
            "config": settings_of(self.config),
            "observation_space": self._observations.description,
            "action_space": self._actions.description,
        }

    def _design(self, header: Mapping[str, Any]) -> Plan:
        return self._fit(header["observation_space"], header["action_space"], config_from(header["config"]))

    def _fit(self, observations: Description, actions: Description, config: Config) -> Plan:
        if not self._LOOKAHEAD and (config.update != "td" or config.features == "linear"):
            setting = "features='linear'" if config.features == "linear" else f"update={config.update!r}"
            raise ValueError(f"{setting} is for ValueAgent only")
        self._observations, self._actions = Observations(observations), Actions(actions, config.action_levels)
        self._indexed = self._actions.is_index
        return plan_for(config, self._observations.size, self._actions.count, self._LOOKAHEAD)

    def _allocate(self, plan: Plan) -> None:
        super()._allocate(plan)
        if not self._observations.is_vector:
            self._buffer["array_type"] = 0  # so that every observation comes back to be flattened
        self._write_reading = self._observations.writer(self._buffer["reading"])
        self._write_origin = self._observations.writer(self._buffer["origin"])

    def _call(self, request: int, obs: Any, reward: float = 0.0, origin: Any = None, mask: Any = None) -> int:
        """Make one compiled call, with whatever conversion its arguments need. Return an action's index."""
        if mask is not None:
            request |= L.MASKED
        status = self._tick(self._address, request, reward, obs, origin, mask)
        return status if status >= 0 else self._recover(status, request, obs, reward, origin, mask)

    def _recover(self, status: int, request: int, obs: Any, reward: float, origin: Any, mask: Any) -> int:
        """Follow up a call that gave no action: convert what it could not read and call again, or raise."""
        if status == L.UNREAD:  # perhaps only for the reward, which the caller has now converted
            status = self._tick(self._address, request, reward, obs, origin, mask)
        if status == L.UNREAD:
            update = request & L.OPERATION == L.UPDATE
            if update:
                self._write_origin(origin, "observation")
            self._write_reading(obs, "next observation" if update else "observation")
            if mask is not None:
                self._buffer["mask"] = self._actions.mask(mask)
            status = self._tick(self._address, request | L.STAGED, reward, None, None, None)
        if status < 0:
            raise self._error(status, request, reward)
        return status

    def _requirement(self) -> str:
        if self._buffer["input_limit"] != RAW_LIMIT:
            return "it must be finite"
        return f"it must be finite and within ±{RAW_LIMIT:g}, since this method does not scale it"

    def _error(self, status: int, request: int, reward: float) -> ValueError:
        limit, need = float(self._buffer["input_limit"]), self._requirement()
        if status in (L.BAD_READING, L.BAD_ORIGIN):
            values = self._buffer["reading" if status == L.BAD_READING else "origin"]
            k = int(np.argmin(np.abs(values) <= limit))
            what = "next " if status == L.BAD_READING and request & L.OPERATION == L.UPDATE else ""
            return ValueError(f"{what}observation has {values[k]} at sensor {k}; {need}")
        messages = {
            L.BAD_REWARD: f"reward is {reward}; {need}",
            L.BAD_MASK: f"mask must hold only 0 and 1, not {self._buffer['mask']}",
            L.EMPTY_MASK: "mask is empty: it must allow at least one action",
            L.BAD_ACTION: f"action is out of range; there are {self._actions.count} actions",
            L.NOT_STARTED: "no action is pending; call start(obs) before step or end, and again after each end",
            L.DIVERGED: "the values have diverged, so this update was refused; lower beta, or use another update",
        }
        return ValueError(messages[status])

    def _learn_table(self, obs: Any, actions: Any, rewards: Any, next_obs: Any, ends: tuple[Any, Any]) -> NDArray[Any]:
        """Check a whole log, and then learn from it in one compiled call. Return its TD errors."""
        before = self._observations.flatten_all(obs, "obs")
        after, count = self._observations.flatten_all(next_obs, "next_obs"), len(before)
        if len(after) != count or len(actions) != count:
            raise ValueError(f"obs has {count} rows, next_obs has {len(after)} and actions has {len(actions)}")
        rewards, flags = as_numbers(rewards, "rewards", (count,)), np.zeros(count)
        for name, values in (("obs", before), ("next_obs", after), ("rewards", rewards)):
            if len(bad := np.argwhere(~(np.abs(values) <= self._buffer["input_limit"]))):
                raise ValueError(f"{name} has {values[tuple(bad[0])]} in row {bad[0][0]}; {self._requirement()}")
        for name, bit, given in zip(("terminated", "truncated"), (L.TERMINATED, L.TRUNCATED), ends, strict=True):
            values = np.zeros(count) if given is None else as_numbers(given, name, (count,))
            if not np.isin(values, (0, 1)).all():
                raise ValueError(f"{name} must hold only True and False")
            flags += bit * values
        table = np.ascontiguousarray(np.column_stack([before, after, actions, rewards, flags, np.zeros(count)]))
        # Only the paper's updates can diverge, and so fail with part of the log learnt.
        intact = self._buffer.words.copy() if self._plan.paper else None
        self._buffer["log"] = table.ctypes.data
        try:
            self._call(L.REPLAY | L.STAGED | count << L.ACTION_SHIFT, None)
        except ValueError:
            if intact is not None:
                self._buffer.words[:] = intact
            raise
        return table[:, -1].copy()

    def act(self, obs: Any, mask: Any = None) -> Any:
        """The greedy action."""
        raise NotImplementedError

    def _chances(self, obs: Any) -> NDArray[np.float64]:
        """The chance of each action under the exploring policy."""
        raise NotImplementedError

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], Any]:
        """`(action, state)` for one observation or a batch, as in Stable-Baselines3.

        With `deterministic=False` the action is drawn from the exploring policy. Like every query
        this leaves the agent's random state alone, so those draws do not follow its seed.
        """
        batch = self._observations.unbatch(obs)
        rows, table = [obs] if batch is None else batch, self._actions.table
        if deterministic:
            actions = np.array([self.act(row) for row in rows], table.dtype).reshape(len(rows), *table.shape[1:])
        else:
            rng = np.random.default_rng()
            actions = table[[rng.choice(len(table), p=self._chances(row)) for row in rows]]
        return (actions[0, ...] if batch is None else actions), state

    def value(self, obs: Any) -> float:
        """The estimate of the discounted return from `obs`."""
        self._call(L.QUERY, obs)
        return float(self._buffer["result"])

    def novelty(self, obs: Any) -> float:
        """How far `obs` is from the nearest centre, in spacings. Familiar states are at about 1 or under."""
        if not self._buffer["capacity"]:
            raise ValueError(f"novelty needs centres, and features={self.config.features!r} has none")
        self._call(L.NOVELTY, obs)
        return float(self._buffer["result"])

    def features(self, obs: Any) -> NDArray[Any]:
        """The feature vector of `obs`: any features that belong to no centre, and then one for each centre."""
        self._call(L.QUERY, obs)
        return self._buffer["phi"][QUERY_SLOT, : self._buffer["fixed"] + self._buffer["n"]].copy()

    @property
    def config(self) -> Config:
        return self._plan.config

    @property
    def steps(self) -> int:
        """The number of transitions learnt from."""
        return int(self._buffer["steps"])

    @property
    def glitches(self) -> int:
        """The number of readings and rewards that were too wild to learn from."""
        return int(self._buffer["glitches"])

    @property
    def centers(self) -> NDArray[np.float64]:
        """The dictionary in the sensors' own units, shape (n, m)."""
        positions, scale = self._buffer["centers"][:, : self._buffer["n"]].T, self._buffer["inverse_span"]
        return np.divide(positions, scale, out=np.zeros(positions.shape), where=scale > 0) + self._buffer["middle"]

    def _weights(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        rows = rows.astype(np.float64) * self._buffer["reward_unit"]
        return rows[0] if self._LOOKAHEAD else rows

    @property
    def theta(self) -> NDArray[np.float64]:
        """The fast weights of the centres, or of the tiles or linear features. Agent has a row an action."""
        fixed, n = self._buffer["fixed"], self._buffer["n"]
        return self._weights(self._buffer["theta"][:, fixed if self._buffer["capacity"] else 0 : fixed + n])

    @property
    def theta_bar(self) -> NDArray[np.float64]:
        """The slow weights of the centres. Agent has a row an action."""
        return self._weights(self._buffer["theta_bar"][:, : self._buffer["n"]])

    @property
    def w(self) -> NDArray[np.float64]:
        """The attention weights, one for each sensor, on scaled distances."""
        if self.config.rule == "paper":
            return self._buffer["w"].copy()
        return -self.config.sharpness / self._buffer["radius"] * self._buffer["relevance"]

    @property
    def relevance(self) -> NDArray[np.float64]:
        """How much each sensor is attended to. The mean is 1, and a useless sensor sinks towards 0."""
        size = np.abs(self._buffer["w" if self.config.rule == "paper" else "relevance"])
        positions = self._buffer["centers"][:, : self._buffer["n"]].astype(np.float64)
        if self.config.rule != "paper" and positions.size:
            # Outliers can stretch a range until the sensor hardly moves in it. Its weight then does little.
            spread = np.abs(positions - np.median(positions, axis=1, keepdims=True)).mean(axis=1)
            size *= np.minimum(spread / _FULL_SPREAD, 1) ** 2
        return size / size.mean() if size.any() else np.ones_like(size)

    def __repr__(self) -> str:
        plan, n = self._plan, self._buffer["n"]
        return (
            f"<{type(self).__name__}: {plan.sensors} sensors, {plan.actions} actions, {n} centres, {self.steps} steps>"
        )
