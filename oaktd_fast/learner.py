"""What Agent and ValueAgent share: the buffer, the call into it, views, switches and checkpoints."""

import io
import numbers
import os
from collections.abc import Mapping
from typing import IO, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from oaktd_fast import layout as L
from oaktd_fast import memory
from oaktd_fast.config import Config, config_from, settings_of
from oaktd_fast.spaces import (
    INTEGERS,
    Actions,
    Description,
    Observations,
    as_numbers,
    declared_bounds,
    describe_actions,
    describe_observations,
)
from oaktd_fast.storage import checkpoint, migrations
from oaktd_fast.storage.atomic import write_atomically

FLOATS = frozenset({float, np.float64, np.float32})  # rewards that compiled code can take as they are
_FULL_SPREAD = 0.08  # of a range: a sensor whose centres differ by less counts for less in `relevance`


def as_reward(reward: Any) -> float:
    if type(reward) in FLOATS or (type(reward) in INTEGERS and -(1 << 62) < reward < 1 << 62):
        return float(reward)
    return float(as_numbers(reward, "reward", ()))


def as_flag(value: Any, name: str) -> bool:
    if value is True or value is False:
        return value
    if type(value) is np.bool_:
        return bool(value)
    if (number := float(as_numbers(value, name, ()))) not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(number)


def ending(terminated: Any, truncated: Any) -> int:
    """The flags of a transition."""
    return L.TERMINATED * as_flag(terminated, "terminated") | L.TRUNCATED * as_flag(truncated, "truncated")


class Switch:
    """A flag in the buffer that can be changed at any time."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, learner: Any, owner: type | None = None) -> Any:
        return self if learner is None else bool(learner._buffer[self._name])

    def __set__(self, learner: Any, value: bool) -> None:
        learner._buffer[self._name] = as_flag(value, self._name)


class Learner:
    """The base of both agents. Calls to one agent must not overlap, so give each thread its own or a lock."""

    __slots__ = (
        "__weakref__",
        "_actions",
        "_address",
        "_buffer",
        "_indexed",
        "_observations",
        "_plan",
        "_tick",
        "_write_origin",
        "_write_reading",
    )
    _LOOKAHEAD: ClassVar[bool]

    learning = Switch("While False, no weight, centre or scale changes.")
    exploring = Switch("While False, `start` and `step` choose as `act` does.")

    def __init__(self, observation_space: Any, action_space: Any, config: Config | None, seed: int | None) -> None:
        config = Config() if config is None else config
        if not isinstance(config, Config):
            raise ValueError(f"config must be a Config, not {config!r}")
        if seed is not None and (not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or seed < 0):
            raise ValueError(f"seed must be a whole number from 0 up, or None for a random one, not {seed!r}")
        self._design(describe_observations(observation_space), describe_actions(action_space), config)
        self._allocate(seed, declared_bounds(observation_space))

    def _design(self, observations: Description, actions: Description, config: Config) -> None:
        if not self._LOOKAHEAD and (config.update != "td" or config.features == "linear"):
            setting = "features='linear'" if config.features == "linear" else f"update={config.update!r}"
            raise ValueError(f"{setting} is for ValueAgent only")
        self._observations, self._actions = Observations(observations), Actions(actions, config.action_levels)
        self._indexed = self._actions.is_index
        self._plan = memory.Blueprint(config, self._observations.size, self._actions.count, self._LOOKAHEAD)

    def _allocate(self, seed: int | None, bounds: Any = None) -> None:
        self._buffer = memory.allocate(self._plan, seed, bounds)
        if not self._observations.is_vector:
            self._buffer["array_type"] = 0  # so that every observation comes back to be flattened
        self._address, self._tick = self._buffer.address, self._plan.build().entry_point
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
        if self._buffer["input_limit"] != memory.RAW_LIMIT:
            return "it must be finite"
        return f"it must be finite and within ±{memory.RAW_LIMIT:g}, since this method does not scale it"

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
        # Only the textbook updates can diverge, and so fail with part of the log learnt.
        intact = self._buffer.words.copy() if self._buffer["textbook"] else None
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
        return self._buffer["phi"][L.QUERY_SLOT, : self._buffer["fixed"] + self._buffer["n"]].copy()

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

    def _header(self) -> dict[str, Any]:
        return {
            "agent": "ValueAgent" if self._LOOKAHEAD else "Agent",
            "config": settings_of(self.config),
            "observation_space": self._observations.description,
            "action_space": self._actions.description,
        }

    def _encode(self) -> bytes:
        return checkpoint.encode(self._header(), memory.saved_views(self._buffer))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything that the agent holds to `path`, atomically, and wait for the disk."""
        write_atomically(path, self._encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The agent in a checkpoint. It continues exactly where the saved one was."""
        with open(os.fspath(path), "rb") as file:
            return cls._read(file, os.fspath(path))

    @classmethod
    def _read(cls, file: IO[bytes], source: str) -> Self:
        return cls._from_parts(*checkpoint.decode(file, source), source)

    @classmethod
    def _from_parts(cls, header: Mapping[str, Any], arrays: memory.Arrays, source: str) -> Self:
        self = cls.__new__(cls)
        with checkpoint.reading(source):
            if header["agent"] != ("ValueAgent" if cls._LOOKAHEAD else "Agent"):
                raise checkpoint.CheckpointError(f"{source} holds another kind of agent; use {header['agent']}.load")
            self._design(header["observation_space"], header["action_space"], config_from(header["config"]))
            arrays = migrations.select(header, arrays, memory.saved_entries(self._plan), self.config.dtype)
            memory.check_state(self._plan, arrays)
        self._allocate(0)
        memory.restore(self._buffer, arrays)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self._encode()), getattr(self, "__dict__", None) or None

    def __repr__(self) -> str:
        plan, n = self._plan, self._buffer["n"]
        return (
            f"<{type(self).__name__}: {plan.sensors} sensors, {plan.actions} actions, {n} centres, {self.steps} steps>"
        )


def _unpickle(cls: type[Learner], data: bytes) -> Learner:
    return cls._read(io.BytesIO(data), "the pickled agent")
