"""Resetting and stepping an environment, whoever wrote it."""

import contextlib
import math
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from oaktd_fast.spaces.values import as_flag, as_number

_OLD_GYM = "as in Gym before 0.26; wrap it in shimmy.GymV21CompatibilityV0, or port it to Gymnasium"


def check_environment(env: Any) -> None:
    if isinstance(env, str | type) or not all(callable(getattr(env, name, None)) for name in ("reset", "step")):
        raise ValueError(f"env must be an environment, such as gymnasium.make gives, not {reprlib.repr(env)}")
    if any(kind.__name__ in ("VectorEnv", "VecEnv") for kind in type(env).__mro__):  # Gymnasium's, Gym's and SB3's
        raise ValueError(
            f"{type(env).__name__} is a vector environment, and an agent follows one plant at a time; "
            "give it a single environment, such as gymnasium.make gives"
        )


def reset(env: Any, seed: int | None) -> tuple[Any, Any]:
    """The first observation of an episode, and its action mask."""
    try:
        outcome = env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword argument 'seed'" not in str(error):
            raise
        raise ValueError(f"the environment's reset takes no seed, {_OLD_GYM}") from error
    if not (isinstance(outcome, tuple | list) and len(outcome) == 2 and isinstance(outcome[1], Mapping | None)):
        raise ValueError(f"the environment's reset gave {reprlib.repr(outcome)} and not (obs, info), {_OLD_GYM}")
    return outcome[0], (outcome[1] or {}).get("action_mask")


def step(env: Any, action: Any) -> tuple[Any, float, bool, bool, Any]:
    """`env.step`, with a plain reward and flags, and the action mask in place of the info."""
    outcome = env.step(action)
    try:
        obs, reward, terminated, truncated, info = outcome
    except (ValueError, TypeError):
        raise _misshapen(outcome) from None
    if terminated is not False or truncated is not False:
        terminated, truncated = as_flag(terminated, "terminated"), as_flag(truncated, "truncated")
    if type(reward) is not float:
        reward = as_number(reward, "reward")
    return obs, reward, terminated, truncated, info.get("action_mask") if info else None


def _misshapen(outcome: Any) -> ValueError:
    given = f"the environment's step gave {reprlib.repr(outcome)} and not (obs, reward, terminated, truncated, info)"
    return ValueError(f"{given}, {_OLD_GYM}" if isinstance(outcome, tuple) and len(outcome) == 4 else given)


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    seen = set()
    while hasattr(env, "step") and id(env) not in seen:
        seen.add(id(env))
        yield env
        env = None if getattr(env, "unwrapped", env) is env else getattr(env, "env", env.unwrapped)


def time_limit(env: Any) -> int | None:
    """The shortest limit of the TimeLimit wrappers, which an unregistered environment's spec omits."""
    limits: list[Any] = [getattr(layer, "_max_episode_steps", None) for layer in layers(env)]
    return min((int(n) for n in limits if n is not None and 1 <= n < math.inf), default=None)


class Loan:
    """Lends an environment to other code, and tells whether that code has broken into its episode."""

    _open: ClassVar[list["Loan"]] = []

    def __init__(self, env: Any) -> None:
        self._layers = list(layers(env))
        self.used = False

    @classmethod
    def note_use(cls, env: Any) -> None:
        *_, plant = layers(env)
        for loan in tuple(cls._open):
            loan.used |= loan._layers[-1] is plant

    def _clocks(self) -> list[Any]:
        return [getattr(layer, "_elapsed_steps", None) for layer in self._layers]

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        plant = self._layers[-1]
        self.used, clocks, generator = False, self._clocks(), getattr(plant, "_np_random", None)
        self._open.append(self)
        try:
            yield
        finally:
            self._open.remove(self)
        self.used |= clocks != self._clocks()  # a loop of the user's own shows in a TimeLimit's count
        if self.used and generator is not None and plant._np_random is not generator:
            plant.np_random = generator  # or a seeded evaluation would give training the same episodes each time
