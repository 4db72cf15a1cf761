"""The controller: it learns action values, so it needs no model of the plant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import Config
from oaktd_fast.core.chooser import Chooser, ending
from oaktd_fast.core.learner import Switch
from oaktd_fast.kernels.agent import requests as L
from oaktd_fast.kernels.agent.requests import MASKED, QUERY, STEP
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.machine.shortcut import add_shortcut
from oaktd_fast.spaces import as_flag, as_number, check_count

_LONGEST_CALL = 100_000  # updates; Ctrl-C and other threads get their turn between calls


class Agent(Chooser, kind="Agent"):
    """Chooses actions and learns from what follows.

    A space is a Gymnasium space, or a count of sensors or of actions. All compiling and allocating
    happens here. A call that raises ValueError leaves the agent as it was.
    """

    __slots__ = ("_shortcut",)
    _LOOKAHEAD = False

    imitating = Switch("While True, the agent also learns to prefer the actions that were applied.")

    def __init__(
        self, observation_space: Any, action_space: Any, config: Config | None = None, seed: int | None = 0
    ) -> None:
        super().__init__(observation_space, action_space, config, seed)

    def _allocate(self, plan: Plan) -> None:
        super()._allocate(plan)
        self._shortcut = self._indexed and not plan.paper  # whose refusal may follow a change

    def start(self, obs: Any, *, mask: Any = None) -> Any:
        """Begin an episode, and return its first action. `mask` has 1 for each action allowed."""
        return self._actions.decode(self._call(L.START, obs, 0.0, None, mask))

    def step(self, obs: Any, reward: float, mask: Any = None, applied: Any = None) -> Any:
        """Learn from the outcome of the last action, and return the next.

        `applied` is the action that the plant really took, if that may not be the one last returned.
        """
        # This is `_call` written out, since a Python call would be a good part of the whole step.
        request = STEP if mask is None else STEP | MASKED
        if applied is not None:
            request |= self._applied(applied)
        tick = self._tick  # which Python finds sooner as an attribute than as a method
        index = tick(self._address, request, reward, obs, None, mask)
        if index < 0:
            index = self._recover(index, request, obs, as_number(reward, "reward"), None, mask)
        return index if self._indexed else self._actions.decode(index)

    def end(self, obs: Any, reward: float, terminated: bool = True, *, mask: Any = None, applied: Any = None) -> None:
        """Learn from an episode's last step. `terminated=False` is a time limit: the value of `obs` still counts."""
        self._call(
            L.END | ending(terminated, True) | self._applied(applied), obs, as_number(reward, "reward"), None, mask
        )

    def _applied(self, action: Any) -> int:
        return 0 if action is None else L.APPLIED | self._actions.encode(action, "applied action") << L.ACTION_SHIFT

    def update(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool,
        truncated: bool = False,
        *,
        mask: Any = None,
    ) -> float:
        """Learn from one transition, and return its TD error. `mask` is for `next_obs`.

        Traces carry over from the last transition only if this one begins where that one ended.
        """
        request = L.UPDATE | L.APPLIED | self._actions.encode(action) << L.ACTION_SHIFT | ending(terminated, truncated)
        return self._number(
            request if mask is None else request | MASKED, next_obs, as_number(reward, "reward"), obs, mask
        )

    def learn_from(
        self,
        obs: Any,
        actions: Any,
        rewards: Any,
        next_obs: Any,
        terminated: Any = None,
        truncated: Any = None,
        *,
        imitate: bool = False,
    ) -> NDArray[np.float64]:
        """`update` on each row of a log, with no Python between them. Return the TD errors.

        With `imitate`, the log is from a controller worth copying: see `imitating`. After a bad
        row or Ctrl-C, none of the log has been learnt.
        """
        return self._learn_log((obs, actions, rewards, next_obs, terminated, truncated), as_flag(imitate, "imitate"))

    def rehearse(self, updates: int) -> int:
        """Learn again from the transitions in memory, and return the number of updates made.

        That is 0 while the memory is empty or `learning` is off. Each takes about as long as a step.
        The pending action, the traces and the schedules stay as they are, so call it at any time.
        """
        if type(updates) is not int or updates < 0:
            check_count("updates", updates, 0)
        if not self._plan.memory:
            raise ValueError("this agent has no memory to rehearse; make it with Config(memory=10_000), say")
        made, left = 0, int(updates)
        while left > _LONGEST_CALL:
            if not self.rehearse(_LONGEST_CALL):
                return made
            made, left = made + _LONGEST_CALL, left - _LONGEST_CALL
        return made + self._tick(self._address, L.REHEARSE | left << L.ACTION_SHIFT)

    def act(self, obs: Any, mask: Any = None) -> Any:
        """The greedy action."""
        request = QUERY if mask is None else QUERY | MASKED
        index = self._tick(self._address, request, 0.0, obs, None, mask)
        if index < 0:
            index = self._recover(index, request, obs, 0.0, None, mask)
        return index if self._indexed else self._actions.decode(index)

    def q_values(self, obs: Any) -> NDArray[np.float64]:
        """The value of each action."""
        values = np.empty(self._plan.actions)
        self._call(L.VALUES, obs, 0.0, values)
        return values

    def _chances(self, obs: Any) -> NDArray[np.float64]:
        return self._ask(("policy",), L.POLICY, obs)[1]["policy"][QUERY_SLOT]


add_shortcut(Agent, "step", STEP)
