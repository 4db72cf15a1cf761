"""The controller for continuous actions: it learns a model of the plant and its reward, and plans through it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.learner import Learner, Switch, check_seed
from oaktd_fast.core.planner_settings import NAMES, Settings, plan_for
from oaktd_fast.kernels.planner import signals as P
from oaktd_fast.kernels.rng import seeded
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.spaces import Observations, as_flag, as_number, as_numbers, describe_actions, describe_observations


class Planner(Learner, kind="Planner"):
    """Chooses continuous actions, and learns from what follows.

    `action_space` is a Gymnasium Box, and `observation_space` any space that an Agent takes. The plan looks `horizon`
    steps ahead, with the discount `gamma`. The value beyond it has up to `capacity` centres.

    All compiling and allocating happens here. A call that raises ValueError leaves the planner as it was.
    """

    __slots__ = ("_action_space", "_dtype", "_observations", "_settings", "_shape")

    exploring = Switch("While False, actions have no noise, and the plan does not seek unfamiliar states.")

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        seed: int | None = 0,
        *,
        horizon: int = Settings.horizon,
        gamma: float = Settings.gamma,
        capacity: int = Settings.capacity,
    ) -> None:
        check_seed(seed)
        header = {
            "observation_space": describe_observations(observation_space),
            "action_space": describe_actions(action_space),
            "settings": {"horizon": horizon, "gamma": gamma, "capacity": capacity},
        }
        self._allocate(self._design(header))
        self._buffer["rng"] = seeded(seed)

    def _header(self) -> dict[str, Any]:
        spaces = {"observation_space": self._observations.description, "action_space": self._action_space}
        return super()._header() | spaces | {"settings": self.settings}

    def _design(self, header: Mapping[str, Any]) -> Plan:
        self._observations, self._action_space = Observations(header["observation_space"]), header["action_space"]
        self._settings = Settings(*(header["settings"][name] for name in NAMES))
        plan = plan_for(self._observations, self._action_space, self._settings)
        self._shape, self._dtype = np.shape(self._action_space["low"]), np.dtype(self._action_space["dtype"])
        return plan

    def _signals(self) -> dict[str, int]:
        return {"sensors": self._plan.sensors, "applied": self._plan.actuators}

    def start(self, obs: Any) -> NDArray[Any]:
        """Begin an episode, and return its first action."""
        return self._call(P.START, obs, 0.0, None)

    def step(self, obs: Any, reward: float, applied: Any = None) -> NDArray[Any]:
        """Learn from the outcome of the last action, and return the next.

        `applied` is the action that the plant really took, if that may not be the one last returned.
        """
        return self._call(P.STEP, obs, reward, applied)

    def end(self, obs: Any, reward: float, terminated: bool = True, *, applied: Any = None) -> None:
        """Learn from an episode's last step. `terminated=False` is a time limit: the value of `obs` still counts."""
        self._call(P.END | P.TERMINATED * as_flag(terminated, "terminated"), obs, reward, applied)

    def _call(self, request: int, obs: Any, reward: Any, applied: Any) -> NDArray[Any]:
        """One compiled call; or two, if the first could not read its arguments as they are."""
        action = np.empty(self._shape)
        if applied is not None:
            request |= P.APPLIED
        if self._tick(self._address, request, action, obs, reward, applied):
            obs, reward = self._observations.flatten(obs), as_number(reward, "reward")
            if applied is not None:
                applied = as_numbers(applied, "applied action", self._shape).ravel()
            if status := self._tick(self._address, request | P.FLAT, action, obs, reward, applied):
                raise ValueError(self._refusal(status, obs, reward, applied))
        return action.astype(self._dtype)

    def _refusal(self, status: int, obs: Any, reward: float, applied: Any) -> str:
        if status == P.BAD_READING:
            k = int(np.argmin(np.isfinite(obs)))
            return f"observation has {obs[k]} at sensor {k}; it must be finite"
        if status == P.BAD_REWARD:
            return f"reward is {reward}; it must be finite"
        if status == P.BAD_ACTION:
            low, high = self._plan.action_low, self._plan.action_high
            return f"applied action {applied} is out of range; expected from {low} to {high}"
        return "no action is pending; call start(obs) before step or end, and again after each end"

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of `horizon`, `gamma` and `capacity`."""
        return dataclasses.asdict(self._settings)

    @property
    def centers(self) -> NDArray[np.float64]:
        """The value's dictionary in the sensors' own units, with a row for each centre."""
        now = self._buffer.read("centers", "n", "origin", "low", "high")
        return now["origin"] + now["centers"][:, : now["n"]].T * (now["high"] - now["low"])

    @property
    def relevance(self) -> NDArray[np.float64]:
        """How much the value attends to each sensor. The mean is 1."""
        return self._buffer.read("relevance")["relevance"].copy()

    def __repr__(self) -> str:
        sizes = f"{self._plan.sensors} sensors, {self._plan.actuators} actuators"
        return f"<Planner: {sizes}, {self._buffer['n']} centres, {self.steps} steps>"
