"""What the plan needs to know of rewards beside the model: their size, their curvature, and if they give a lead."""

from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.kernels.planner.endings import daring, hazard, note_ending
from oaktd_fast.kernels.planner.model import predict, probe_at
from oaktd_fast.kernels.planner.readings import STATES
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, constant, scratch, state
from oaktd_fast.machine.simd import SIXTEEN, clip, magnitude, maximum, minimum

REWARDS = (-1e6, 1e6)  # the limits of a field in reward units
BEND = 0.1  # the distance over which curvature is measured
FLAT_REWARD = 0.01  # the dependence below which rewards say nothing of the state
WEAK_LEAD = 0.1  # and below which real steps alone teach the value too slowly
LEAST_COST = 1e-6  # in reward units
STATE_FLOOR, ACTION_FLOOR = 4.0, 0.1  # of the curvature of all sensors together, and of each action
LURE_A_STEP = 0.01  # the share of the lure that counts as a step's cost, for the floor

PART = Part(
    curvature_floor=constant(0.4),  # in costs of a step
    curiosity=constant(250.0),  # the lure, in spreads of the reward
    curiosity_time=constant(5_000.0, limits=POSITIVE),  # steps, after which it has halved
    blind_curiosity=constant(3_000.0),  # the lure while rewards give no lead, in ranges of the reward
    first_reward=state("wide", limits=REWARDS),  # the model's rewards count from here, so a constant one is exactly 0
    best_reward=state("wide", limits=REWARDS),  # as do these two
    worst_reward=state("wide", limits=REWARDS),
    reward_mean=state("wide", limits=REWARDS),
    reward_spread=state("wide", limits=(0, 1e6)),  # the mean absolute deviation
    dependence=state("wide", start=1, limits=(0, 1)),  # how much of the reward's spread comes from the state
    mean_state=state("short", SIXTEEN, limits=STATES),  # and the mean action
    curvature=state("short", "inputs", limits=(0, 1e13)),  # stands for the cost's Hessian in (x, u)
    bend=scratch("short", "inputs"),
)


@PART.on(widened)
@kernel
def shrink_mean(s: State, k: int, factor: float, shift: float) -> None:
    s.mean_state[k] *= factor


@PART.on(rescaled)
@kernel
def rescale_costs(s: State, factor: float) -> None:
    s.first_reward *= factor
    s.best_reward *= factor
    s.worst_reward *= factor
    s.reward_mean *= factor
    s.reward_spread *= factor
    s.predicted_reward *= factor
    s.reward_at_mean *= factor


@kernel
def note_reward(s: State, reward: float, terminated: bool) -> float:
    """Take in a reward. Return what the model should learn of it, which leaves out an ending's extra."""
    if s.steps == 0:
        s.first_reward = reward
    smooth = reward - s.first_reward
    if terminated:
        expected = s.predicted_reward if s.steps > s.warm_up else s.reward_mean - s.first_reward
        expected = minimum(maximum(expected, s.worst_reward), s.best_reward)
        note_ending(s, smooth - expected)
        return expected
    s.wariness -= s.wariness_fade * s.wariness
    s.best_reward, s.worst_reward = maximum(s.best_reward, smooth), minimum(s.worst_reward, smooth)
    rate = minimum(maximum((1.0 + s.recency) / (s.steps + 1), 1.0 / s.longest_memory), 1.0)
    s.reward_mean += rate * (reward - s.reward_mean)
    s.reward_spread += rate * (magnitude(reward - s.reward_mean) - s.reward_spread)
    share = clip((s.predicted_reward - s.reward_at_mean) / (s.reward_spread + 1e-15), 1.0)
    s.dependence += minimum(3.0 * rate, 1.0) * (share * share - s.dependence)
    return smooth


@kernel
def note_state(s: State) -> None:
    rate = maximum(1.0 / (s.steps + 1), 1.0 / s.longest_memory)
    for i in range(s.inputs):
        s.mean_state[i] += rate * (s.here[i] - s.mean_state[i])


@kernel
def lure(s: State) -> float:
    """What a state that was never visited is worth while exploring."""
    if s.dependence < FLAT_REWARD and s.good_endings + s.bad_endings == 0:
        return s.blind_curiosity * (s.best_reward - s.worst_reward + LEAST_COST)
    return s.curiosity * s.reward_spread * daring(s) * s.curiosity_time / (s.curiosity_time + s.steps)


@kernel
def find_curvature(s: State) -> None:
    """The size of the reward's second differences at the mean state, over a floor.

    It is a positive diagonal, so that the Riccati sweep has no indefinite case.
    """
    for side in range(2):
        probe_at(s, s.mean_state)
        for i in range(s.inputs):
            s.probe[i][i] += BEND if side else -BEND
        predict(s, 1.0)
        for i in range(s.inputs):
            s.bend[i] = (s.bend[i] if side else 0.0) + (s.outcome[s.sensors][i] - s.outcome[s.sensors][s.inputs])
    floor = s.curvature_floor * (s.reward_spread + s.ending_loss + s.ending_gain + LURE_A_STEP * lure(s) + 1e-12)
    for i in range(s.inputs):
        least = STATE_FLOOR * floor / s.sensors + 2.0 * hazard(s) if i < s.sensors else ACTION_FLOOR * floor
        s.curvature[i] = minimum(magnitude(s.bend[i]) / (BEND * BEND) + least, 1e12)
