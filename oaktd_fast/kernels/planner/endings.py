"""What the plan makes of episodes' endings, which the model does not predict.

A bad ending adds the cost hazard |x - mean|² to each step. A good one comes with the chance
goal_chance exp(-sum((x_k - goal_k)² / (2 width_k²))), about the mean of the states where such endings came.
"""

from oaktd_fast.kernels.agent.rewards import rescaled
from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.kernels.planner.readings import STATES
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import POSITIVE, Part, constant, state

ENDINGS_KEPT = 20  # over which their means are taken
PENALTY = 5.0  # spreads of the reward; an ending that costs more is bad, whatever it spares
MOST_WARINESS = 32.0
GOAL_SPREAD = 2.0  # standard deviations of the endings, in the goal's width

PART = Part(
    caution=constant(6.0),  # the hazard over all sensors, in losses
    care=constant(0.1),  # see `daring`
    goal_chance=constant(0.15, limits=(0, 1)),  # of ending in a tick, at the goal itself
    goal_width=constant(0.06, limits=POSITIVE),  # at least
    # Where staying alive pays, the hazard grows with each bad ending, and fades with each step.
    wariness_rise=constant(0.04),
    wariness_fade=constant(3e-5, limits=(0, 1)),
    wariness=state("wide", limits=(0, MOST_WARINESS)),
    bad_endings=state("int", limits=(0, ENDINGS_KEPT)),
    good_endings=state("int", limits=(0, ENDINGS_KEPT)),
    # What an ending loses or gains against going on, spread over the steps that the discount sees.
    ending_loss=state("wide", limits=(0, 1e6)),
    ending_gain=state("wide", limits=(0, 1e6)),
    goal=state("short", "sensors", limits=STATES),
    goal_power=state("short", "sensors", limits=(0, 64)),  # the variance about it
)


@PART.on(widened)
@kernel
def shrink_goal(s: State, k: int, factor: float, shift: float) -> None:
    s.goal[k] *= factor
    s.goal_power[k] *= factor * factor


@PART.on(rescaled)
@kernel
def rescale_endings(s: State, factor: float) -> None:
    s.ending_loss *= factor
    s.ending_gain *= factor


@kernel
def note_ending(s: State, extra: float) -> None:
    """Take in an ending at `measured`. `extra` is its reward beyond that of an ordinary step."""
    forgone = max(s.reward_mean, 0.0) if extra < -PENALTY * s.reward_spread else s.reward_mean
    loss = forgone - extra * (1.0 - s.gamma)
    if loss > 0.0:
        s.bad_endings = min(s.bad_endings + 1, ENDINGS_KEPT)
        s.wariness = min(s.wariness + s.wariness_rise * (1.0 + s.wariness), MOST_WARINESS)
        s.ending_loss += (loss - s.ending_loss) / s.bad_endings
    elif loss < 0.0:
        s.good_endings = min(s.good_endings + 1, ENDINGS_KEPT)
        s.ending_gain += (-loss - s.ending_gain) / s.good_endings
        share = 1.0 / s.good_endings
        for k in range(s.sensors):
            distance = s.measured[k] - s.goal[k]
            s.goal[k] += share * distance
            s.goal_power[k] = (1.0 - share) * (s.goal_power[k] + share * distance * distance)


@kernel
def feared_loss(s: State) -> float:
    """Wariness multiplies only the reward that staying alive is fairly sure to pay."""
    return s.ending_loss + s.wariness * max(s.reward_mean - s.reward_spread, 0.0)


@kernel
def hazard(s: State) -> float:
    return s.caution * feared_loss(s) / s.sensors


@kernel
def goal_metric(s: State, k: int) -> float:
    """1 / (2 width_k²)."""
    return 0.5 / (GOAL_SPREAD * GOAL_SPREAD * s.goal_power[k] + s.goal_width * s.goal_width)


@kernel
def daring(s: State) -> float:
    """From 1 down to 0, as staying alive becomes all that matters. The value's errors would then outweigh its use."""
    prize = s.reward_spread + s.ending_gain + 1e-20
    return prize / (prize + s.care * feared_loss(s))
