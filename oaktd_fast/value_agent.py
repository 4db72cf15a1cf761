"""The paper's learner of state values."""

import copy
import os
import reprlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import Config
from oaktd_fast.core.chooser import Chooser, ending
from oaktd_fast.kernels.agent import requests as L
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.spaces import as_flag, as_number, as_numbers

Model = Callable[[Any, Any], tuple[Any, float, bool]]
MAX_RHO = 1e6


class ValueAgent(Chooser, kind="ValueAgent"):
    """Predicts the return of any policy. Given a model, it also controls by one-step lookahead.

    `model(state, action)` returns `(next_state, reward, terminated)` for each action of
    `action_space`. `theta` sets the first weights of linear features or tiles.
    """

    __slots__ = ("_model",)
    _LOOKAHEAD = True

    def __init__(
        self,
        observation_space: Any,
        config: Config | None = None,
        seed: int | None = 0,
        *,
        model: Model | None = None,
        action_space: Any = None,
        theta: Any = None,
    ) -> None:
        if model is not None and (action_space is None or not callable(model)):
            raise ValueError("model must be a function of (state, action), and needs action_space")
        super().__init__(observation_space, 1 if action_space is None else action_space, config, seed)
        self._model = model
        if theta is not None:
            if self._buffer["capacity"]:
                raise ValueError("theta is for features='linear' or 'tiles'; a dictionary starts empty")
            theta = as_numbers(theta, "theta", self.theta.shape)
            if not (np.abs(theta) <= 1e12).all():
                raise ValueError("theta must be finite, and within ±1e12")
            self._buffer["theta"] = self._buffer["theta_mean"] = theta

    def update(
        self, obs: Any, reward: float, next_obs: Any, terminated: bool, truncated: bool = False, *, rho: float = 1.0
    ) -> float:
        """Learn from one transition, and return its TD error.

        `rho` is the importance ratio: the chance of the action under the policy being evaluated,
        over its chance under the policy that acted.
        """
        ratio = rho if type(rho) is float else float(as_numbers(rho, "rho", ()))
        if not 0 <= ratio <= MAX_RHO:
            raise ValueError(f"rho must be from 0 to {MAX_RHO:g}, not {rho!r}")
        request, reward = L.UPDATE | ending(terminated, truncated), as_number(reward, "reward")
        return self._number(request, next_obs, reward, obs, ratio)

    def _look_ahead(self, obs: Any, mask: Any, flags: int) -> NDArray[np.float64]:
        """r + g V(s') for each action, and minus infinity for those that `mask` forbids."""
        if self._model is None:
            raise ValueError("a ValueAgent needs model= to choose actions; without one it only predicts")
        self._call(L.CHECK, obs, 0.0, None, mask)
        allowed = None if mask is None else self._actions.mask(mask)
        values, gamma = np.full(self._actions.count, -np.inf), self.config.gamma
        for index in range(len(values)):
            if allowed is None or allowed[index]:
                # A model that steps its argument in place must not move the state that is being learnt.
                outcome = self._model(copy.copy(obs), self._actions.decode(index))
                try:
                    if not isinstance(outcome, tuple | list) or len(outcome) != 3:
                        raise ValueError(f"expected (next_state, reward, terminated), not {reprlib.repr(outcome)}")
                    state, value, terminated = (
                        outcome[0],
                        as_number(outcome[1], "reward"),
                        as_flag(outcome[2], "terminated"),
                    )
                    later = self._number((L.CHECK if terminated else L.QUERY) | flags, state, value)
                except ValueError as error:
                    raise ValueError(f"the model gave a bad result: {error}") from None
                values[index] = value if terminated else value + gamma * later
        return values

    def _advance(self, request: int, obs: Any, reward: float, mask: Any) -> Any:
        # Looking ahead comes first, so that a model that fails leaves the agent unchanged.
        values = self._look_ahead(obs, mask, L.LATEST if self.exploring else 0)
        return self._actions.decode(self._call(request, obs, reward, values, mask))

    def start(self, obs: Any, *, mask: Any = None) -> Any:
        """Begin an episode, and return its first action."""
        return self._advance(L.START, obs, 0.0, mask)

    def step(self, obs: Any, reward: float, *, mask: Any = None) -> Any:
        """Choose the next action, and learn from the outcome of the last."""
        return self._advance(L.STEP, obs, as_number(reward, "reward"), mask)

    def end(self, obs: Any, reward: float, terminated: bool = True, *, mask: Any = None) -> None:
        """Learn from an episode's last step. `terminated=False` is a time limit."""
        self._call(L.END | ending(terminated, True), obs, as_number(reward, "reward"), None, mask)

    def act(self, obs: Any, mask: Any = None) -> Any:
        """The greedy action."""
        return self._actions.decode(int(self._look_ahead(obs, mask, 0).argmax()))

    def q_values(self, obs: Any) -> NDArray[np.float64]:
        """The value of each action, by the model."""
        return self._look_ahead(obs, None, 0)

    def _chances(self, obs: Any) -> NDArray[np.float64]:
        return self._ask(("policy",), L.POLICY, obs, self.q_values(obs))[1]["policy"][QUERY_SLOT]

    def _allocate(self, plan: Plan) -> None:
        super()._allocate(plan)
        self._model = None

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, model: Model | None = None) -> Self:
        """The agent in a checkpoint. A checkpoint holds no code, so give the model again."""
        if model is not None and not callable(model):
            raise ValueError(f"model must be a function of (state, action), not {model!r}")
        self = super().load(path)
        self._model = model
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        function, arguments, attributes = super().__reduce__()
        return function, arguments, (attributes, {"_model": self._model})
