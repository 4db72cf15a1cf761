"""What Agent and ValueAgent share: spaces, the requests that they make, and their queries."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import Config, config_from, settings_of
from oaktd_fast.core.learner import Learner, Switch, check_seed
from oaktd_fast.core.transitions import Transitions
from oaktd_fast.kernels.agent import requests as L
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.boundary import FETCH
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

_FULL_SPREAD = 0.125  # half an evenly spread sensor's: one whose centres differ by less counts for less in `relevance`
_FULL_BULK = 0.035  # likewise for the quarter of them that differ least. A normal spread has about 0.05
_ABSENT: Any = object()


def ending(terminated: Any, truncated: Any) -> int:
    """The flags of a transition."""
    return L.TERMINATED * as_flag(terminated, "terminated") | L.TRUNCATED * as_flag(truncated, "truncated")


class Chooser(Learner):
    """A learner that picks among discrete actions."""

    __slots__ = ("_actions", "_indexed", "_observations")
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

    def _signals(self) -> dict[str, int]:
        return {"sensors": self._observations.size, "applied": self._actions.table[0].size}

    def _allocate(self, plan: Plan) -> None:
        super()._allocate(plan)
        self._buffer["structured"] = not self._observations.is_vector

    def _call(self, request: int, obs: Any, reward: float = 0.0, origin: Any = None, mask: Any = None) -> int:
        """Make one compiled call, with whatever conversion its arguments need. Return an action's index."""
        if mask is not None:
            request |= L.MASKED
        status = self._tick(self._address, request, reward, obs, origin, mask)
        return status if status >= 0 else self._recover(status, request, obs, reward, origin, mask)

    def _number(self, request: int, obs: Any, reward: float = 0.0, origin: Any = None, mask: Any = None) -> float:
        """As `_call`, but return the TD error, the value or the novelty. The request says whether it is masked."""
        answer = self._tick(self._address, request | L.RESULT, reward, obs, origin, mask)
        return answer if type(answer) is float else self._recover(answer, request | L.RESULT, obs, reward, origin, mask)

    def _ask(self, names: tuple[str, ...], request: int, obs: Any, origin: Any = None) -> tuple[int, Any]:
        """As `_call`, with a record of these fields as the call left them."""
        status, record = self._fetch(names, request, 0.0, obs, origin, None)
        if status < 0:
            prefix = FETCH, self._buffer.select(names).table, record
            status = self._recover(status, request, obs, 0.0, origin, None, prefix)
        return status, record

    def _recover(
        self, status: int, request: int, obs: Any, reward: float, origin: Any, mask: Any, prefix: tuple[Any, ...] = ()
    ) -> Any:
        """Follow up a call that gave no action: convert what it could not read and call again, or raise."""
        update = request & L.OPERATION == L.UPDATE
        if update:
            origin = self._observations.flatten(origin, "observation")
        if request & L.FLAT:
            obs = as_numbers(obs, "observation", (self._observations.size,))
        else:
            obs = self._observations.flatten(obs, "next observation" if update else "observation")
        if request & L.MASKED:
            mask = self._actions.mask(mask)
        if status == L.UNREAD:
            status = self._tick(self._address, *prefix, request | L.FLAT, reward, obs, origin, mask)
        if type(status) is int and status < 0:
            raise self._error(status, update, origin if status == L.BAD_ORIGIN else obs, reward, mask)
        return status

    def _requirement(self) -> str:
        if self._buffer["input_limit"] != RAW_LIMIT:
            return "it must be finite"
        return f"it must be finite and within ±{RAW_LIMIT:g}, since this method does not scale it"

    def _error(self, status: int, update: bool, values: Any, reward: float, mask: Any) -> ValueError:
        limit, need = float(self._buffer["input_limit"]), self._requirement()
        if status in (L.BAD_READING, L.BAD_ORIGIN):
            k = int(np.argmin(np.abs(values) <= limit))
            what = "next " if status == L.BAD_READING and update else ""
            return ValueError(f"{what}observation has {values[k]} at sensor {k}; {need}")
        messages = {
            L.BAD_REWARD: f"reward is {reward}; {need}",
            L.BAD_MASK: f"mask must hold only 0 and 1, not {mask}",
            L.EMPTY_MASK: "mask is empty: it must allow at least one action",
            L.BAD_ACTION: f"action is out of range; there are {self._actions.count} actions",
            L.NOT_STARTED: "no action is pending; call start(obs) before step or end, and again after each end",
            L.DIVERGED: "the values have diverged, so this update was refused; lower beta, or use another update",
        }
        return ValueError(messages[status])

    def _learn_log(self, columns: tuple[Any, ...], imitate: bool) -> NDArray[np.float64]:
        """Learn from all of a log, or from none of it. Return its TD errors."""
        limit = float(self._buffer["input_limit"])
        log = Transitions(self._observations, self._actions, limit, self._requirement(), *columns)
        errors = np.empty(len(log))
        for rows in log.blocks[1:]:  # so that a bad row is refused before time goes into the others
            log.table(rows)
        # One call cannot be interrupted, and only the paper's updates can diverge in the middle of it.
        with self._draft() if len(log.blocks) > 1 or self._plan.paper else contextlib.nullcontext(self) as learner:
            for rows in log.blocks:
                table = log.table(rows)
                request = L.REPLAY | L.IMITATE * imitate | len(table) << L.ACTION_SHIFT
                if (status := learner._tick(learner._address, request, 0.0, table, None, None)) < 0:
                    raise self._error(status, True, None, 0.0, None)
                errors[rows] = table[:, -1]
        return errors

    def act(self, obs: Any, mask: Any = None) -> Any:
        """The greedy action."""
        raise NotImplementedError

    def _chances(self, obs: Any) -> NDArray[np.float64]:
        """The chance of each action under the exploring policy."""
        raise NotImplementedError

    def predict(
        self,
        obs: Any = _ABSENT,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        *,
        observation: Any = _ABSENT,
    ) -> tuple[NDArray[Any], Any]:
        """`(action, state)` for one observation or a batch, as in Stable-Baselines3, which calls it `observation`.

        With `deterministic=False` the action is drawn from the exploring policy. Like every query
        this leaves the agent's random state alone, so those draws do not follow its seed.
        """
        if (obs is _ABSENT) == (observation is _ABSENT):
            raise TypeError("predict takes one observation or batch, as obs or as observation")
        obs = observation if obs is _ABSENT else obs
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
        return self._number(L.QUERY, obs)

    def novelty(self, obs: Any) -> float:
        """How far `obs` is from the nearest centre, in spacings. Familiar states are at about 1 or under."""
        if not self._buffer["capacity"]:
            raise ValueError(f"novelty needs centres, and features={self.config.features!r} has none")
        return self._number(L.NOVELTY, obs)

    def features(self, obs: Any) -> NDArray[Any]:
        """The feature vector of `obs`: any features that belong to no centre, and then one for each centre."""
        _, found = self._ask(("phi", "n"), L.QUERY, obs)
        return found["phi"][QUERY_SLOT, : self._plan.fixed + found["n"]].copy()

    @property
    def config(self) -> Config:
        return self._plan.config

    @property
    def recoveries(self) -> int:
        """How often it has gone back to what it knew before a spell of faulty readings."""
        return int(self._buffer["recoveries"])

    @property
    def centers(self) -> NDArray[np.float64]:
        """The dictionary in the sensors' own units, shape (n, m)."""
        now = self._buffer.read("centers", "n", "inverse_span", "middle")
        positions, scale = now["centers"][:, : now["n"]].T, now["inverse_span"]
        return np.divide(positions, scale, out=np.zeros(positions.shape), where=scale > 0) + now["middle"]

    def _weights(self, name: str, first: int, fixed: int) -> NDArray[np.float64]:
        now = self._buffer.read(name, "n", "reward_unit")
        rows = now[name][:, first : fixed + now["n"]].astype(np.float64) * now["reward_unit"]
        return rows[0] if self._LOOKAHEAD else rows

    @property
    def theta(self) -> NDArray[np.float64]:
        """The fast weights of the centres, or of the tiles or linear features. Agent has a row an action."""
        fixed = self._plan.fixed
        return self._weights("theta", fixed if self._plan.capacity else 0, fixed)

    @property
    def theta_bar(self) -> NDArray[np.float64]:
        """The slow weights of the centres. Agent has a row an action."""
        return self._weights("theta_bar", 0, 0)

    @property
    def w(self) -> NDArray[np.float64]:
        """The attention weights, one for each sensor, on scaled distances."""
        if self.config.rule == "paper":
            return self._buffer.read("w")["w"]
        now = self._buffer.read("radius", "relevance")
        return -self.config.sharpness / now["radius"] * now["relevance"]

    @property
    def relevance(self) -> NDArray[np.float64]:
        """How much each sensor is attended to. The mean is 1, and a useless sensor sinks towards 0."""
        name = "w" if self.config.rule == "paper" else "relevance"
        now = self._buffer.read(name, "centers", "n", "rests")
        size = np.abs(now[name])
        positions = now["centers"][:, : now["n"]].astype(np.float64)
        if self.config.rule != "paper" and positions.size:
            # Outliers can stretch a range until the sensor hardly moves in it. Its weight then does little.
            deviations = np.abs(positions - np.median(positions, axis=1, keepdims=True))
            # Centres gather at those outliers too, so the nearest quarter tells more. A switch has no spread there.
            bulk = np.where(now["rests"], np.inf, (np.quantile(deviations, 0.25, axis=1) / _FULL_BULK) ** 2)
            size *= np.minimum(np.minimum(deviations.mean(axis=1) / _FULL_SPREAD, bulk), 1) ** 2
        return size / size.mean() if size.any() else np.ones_like(size)

    def __repr__(self) -> str:
        plan, n = self._plan, self._buffer["n"]
        return (
            f"<{type(self).__name__}: {plan.sensors} sensors, {plan.actions} actions, {n} centres, {self.steps} steps>"
        )
