"""Planner's settings: their checks, and the plan that they give."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from oaktd_fast.kernels.planner.model import MAX_INPUTS
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.rules.planning import RULE
from oaktd_fast.spaces import Description, Observations, as_number, check_count

MAX_HORIZON, MAX_CAPACITY, MAX_GAMMA = 256, 4096, 0.9999
_LARGEST = 1e30  # so that float32 holds an actuator's range too
# What Agent's parts take from its Config, and a constant of theirs that has another value here.
VALUE_SETTINGS: dict[str, float] = {
    "lam": 0.95,
    "beta": 0.1,
    "alpha": 0.73,
    "epsilon": 0.0,
    "projection": 1e8,
    "min_radius": 0.05,
    "sharpness": 1.6,
    "width": 6.0,
    "attention_rate": 0.002,
    "relevance_tilt": 0.45,
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The constructor's keywords, as JSON's types."""

    horizon: int = 32
    gamma: float = 0.99
    capacity: int = 128

    def __post_init__(self) -> None:
        for name, most in (("horizon", MAX_HORIZON), ("capacity", MAX_CAPACITY)):
            check_count(name, count := getattr(self, name), 1)
            if count > most:
                raise ValueError(f"{name} must be at most {most}, not {count}")
            object.__setattr__(self, name, int(count))
        if not 0 < (gamma := as_number(self.gamma, "gamma")) <= MAX_GAMMA:
            raise ValueError(f"gamma must be above 0 and at most {MAX_GAMMA}, not {gamma}")
        object.__setattr__(self, "gamma", gamma)


NAMES = tuple(field.name for field in dataclasses.fields(Settings))


def settings_from(given: Mapping[str, Any]) -> Settings:
    if unknown := [name for name in given if name not in NAMES]:
        raise ValueError(f"a Planner has no setting {unknown[0]!r}; it has {', '.join(NAMES)}")
    return Settings(**given)


def plan_for(observations: Observations, actions: Description, settings: Settings) -> Plan:
    if actions["type"] != "box" or np.dtype(actions["dtype"]).kind != "f":
        raise ValueError("a Planner's action space must be a Box of floats; for a choice among actions, use an Agent")
    low, high = (np.ravel(actions[end]).astype(np.float64) for end in ("low", "high"))
    if not np.abs([low, high]).max() <= _LARGEST:
        raise ValueError(f"the bounds of the actions must be within ±{_LARGEST:g}; give the actuators' real limits")
    if observations.size + len(low) > MAX_INPUTS:
        raise ValueError(
            f"a Planner takes at most {MAX_INPUTS} sensors and actuators together, not {observations.size} and "
            f"{len(low)}; leave out sensors, or use an Agent"
        )
    sizes = {"sensors": observations.size, "actuators": len(low), "structured": not observations.is_vector}
    return Plan(
        RULE, "float32", action_low=low, action_high=high, **sizes, **VALUE_SETTINGS, **dataclasses.asdict(settings)
    )
