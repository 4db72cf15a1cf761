"""A copy of what the agent knew while its sensors kept to their habits, and the way back to it."""

import math
from typing import Any

from oaktd_fast.kernels.agent import attention, averaging, baseline, dictionary, habits, rewards, scaling
from oaktd_fast.kernels.agent.baseline import rebased
from oaktd_fast.kernels.agent.rewards import UNIT_SLACK
from oaktd_fast.kernels.agent.rows import copy, copy_padded
from oaktd_fast.kernels.agent.scaling import set_range
from oaktd_fast.kernels.agent.td import interrupted
from oaktd_fast.machine.kernel import State, hook, kernel
from oaktd_fast.machine.parts import Field, Part, setting, state
from oaktd_fast.machine.simd import tail

_KEPT = {
    scaling: "low high",
    habits: "most_jitter rests",
    dictionary: "n radius centers",
    attention: "relevance",
    averaging: "theta_mean",
    rewards: "reward_unit reward_peak",
    baseline: "baseline mean_reward mean_stop best_reward reward_low reward_high swing",
}


def _copy_of(field: Field) -> Field:
    """The large arrays have no columns where there is to be no restore point."""
    return field._replace(shape=tuple(f"kept_{size}" if size in ("capacity", "span") else size for size in field.shape))


PART = Part(
    restores=setting("flag", value=lambda plan: plan.config.recovery == "restore"),
    kept_capacity=setting("int", value=lambda plan: plan.capacity * plan.restores),
    kept_span=setting("int", value=lambda plan: plan.span * plan.restores),
    kept_at=state("long"),  # the step at which the copy was made
    **{f"kept_{name}": _copy_of(module.PART.fields[name]) for module, names in _KEPT.items() for name in names.split()},
)
# What an agent needs if its dictionary is changed from outside. It then makes a restore point at once.
BLANK = {"watched": habits.WINDOW} | dict.fromkeys(
    ("kept_at", "kept_n", "departure", "noisy", "verdict", "misfit", "guarded", "reviews"), 0
)


@PART.check
def check_kept(arrays: Any) -> None:
    if "kept_low" in arrays and (arrays["kept_low"] > arrays["kept_high"]).any():
        raise ValueError("kept_low is above kept_high")
    if "kept_low" in arrays and float(arrays["kept_reward_peak"]) > 2 * UNIT_SLACK * float(arrays["kept_reward_unit"]):
        raise ValueError("kept_reward_peak is too large for kept_reward_unit")


@hook
def reverted(s: State) -> None:
    """The dictionary and the weights are those of the restore point again."""


@kernel
def keep(s: State) -> None:
    """The averaged weights stand for all, since a fault's first steps have hardly moved them."""
    for k in range(s.sensors):
        s.kept_low[k], s.kept_high[k], s.kept_relevance[k] = s.low[k], s.high[k], s.relevance[k]
        s.kept_most_jitter[k], s.kept_rests[k] = s.most_jitter[k], s.rests[k]
        copy_padded(s.kept_centers[k], s.centers[k], s.capacity)
    for head in range(s.heads):
        copy_padded(s.kept_theta_mean[head], s.theta_mean[head], s.span)
    s.kept_at, s.kept_n, s.kept_radius = s.steps, s.n, s.radius
    s.kept_reward_unit, s.kept_reward_peak, s.kept_swing = s.reward_unit, s.reward_peak, s.swing
    s.kept_mean_reward, s.kept_mean_stop, s.kept_best_reward = s.mean_reward, s.mean_stop, s.best_reward
    s.kept_reward_low, s.kept_reward_high, s.kept_baseline = s.reward_low, s.reward_high, s.baseline


@kernel
def revert_rewards(s: State) -> None:
    s.reward_unit, s.reward_peak, s.swing = s.kept_reward_unit, s.kept_reward_peak, s.kept_swing
    s.mean_reward, s.mean_stop, s.best_reward = s.kept_mean_reward, s.kept_mean_stop, s.kept_best_reward
    s.reward_low, s.reward_high, s.baseline = s.kept_reward_low, s.kept_reward_high, s.kept_baseline
    s.last_reward, s.least_swing = s.mean_reward, 0.0
    s.rebased_at = s.strays = 0
    rebased(s)


@kernel
def revert(s: State) -> None:
    """Go back to the restore point. The schedules go on, and the slow weights start again from the fast."""
    interrupted(s)
    for k in range(s.sensors):
        set_range(s, k, s.kept_low[k], s.kept_high[k])
        s.relevance[k], s.most_jitter[k], s.rests[k] = s.kept_relevance[k], s.kept_most_jitter[k], s.kept_rests[k]
        copy_padded(s.centers[k], s.kept_centers[k], s.capacity)
    for head in range(s.heads):
        copy_padded(s.theta_mean[head], s.kept_theta_mean[head], s.span)
        copy_padded(s.theta[head], s.theta_mean[head], s.span)
        copy(s.theta_bar[head], tail(s.theta[head], s.fixed), s.capacity)
    s.n, s.radius = s.kept_n, s.kept_radius
    for i in range(s.capacity):
        s.vacant[i], s.spacing[i] = 0.0 if i < s.n else math.inf, s.radius * s.radius
    s.gradient_power, s.slow_norm = 0.0, s.projection  # a bound that has the norm measured again
    revert_rewards(s)
    reverted(s)
