"""A Planner as the tools meet it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.view import View
from oaktd_fast.kernels.planner.signals import FLAT
from oaktd_fast.spaces import Observations


class PlannerView(View):
    _learner: Any

    @property
    def observations(self) -> Observations:
        return self._learner._observations

    @property
    def low(self) -> NDArray[np.float64]:
        """The least value of each actuator."""
        return self["action_low"]

    @property
    def high(self) -> NDArray[np.float64]:
        return self["action_high"]

    def serve(self, request: int, reading: Any, reward: float, applied: Any) -> None:
        """One call with flat vectors, whatever the spaces. It is for a copy, since it learns."""
        self._learner._tick(self._learner._address, request | FLAT, np.empty(len(self.low)), reading, reward, applied)


class Unmasked:
    """A Planner with the calls of an Agent, for loops that pass on a mask of actions."""

    def __init__(self, planner: Any) -> None:
        self._planner = planner

    def _without(self, mask: Any) -> Any:
        if mask is not None:
            raise ValueError("a Planner's actions are continuous, so it takes no mask")
        return self._planner

    @property
    def names(self) -> Any:
        return self._planner.names

    def start(self, obs: Any, *, mask: Any = None) -> Any:
        return self._without(mask).start(obs)

    def step(self, obs: Any, reward: float, mask: Any = None, applied: Any = None) -> Any:
        return self._without(mask).step(obs, reward, applied)

    def end(self, obs: Any, reward: float, terminated: bool, *, mask: Any = None, applied: Any = None) -> None:
        self._without(mask).end(obs, reward, terminated, applied=applied)
