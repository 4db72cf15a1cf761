"""From a Config to the rule that serves it, and that rule's first state."""

import math
from typing import Any

from numpy.typing import NDArray

from oaktd_fast.config import Config
from oaktd_fast.kernels.agent.features import BOUNDLESS
from oaktd_fast.kernels.rng import seeded
from oaktd_fast.machine.buffer import Buffer, Plan
from oaktd_fast.rules import default, general

ATTENTION_REACH = 5  # halvings. The time of a step goes with the number of centres within it
RAW_LIMIT = 1e15  # on readings and rewards that are not scaled, so that their products stay finite


def plan_for(config: Config, sensors: int, actions: int, lookahead: bool) -> Plan:
    """`lookahead` is for state values, not action values."""
    if lookahead and config.memory:
        raise ValueError(f"memory={config.memory} is for Agent only: ValueAgent does not rehearse")
    paper = config.rule == "paper"
    raw = paper or config.features == "linear"
    given: dict[str, Any] = {"sensors": sensors, "actions": actions, "paper": paper, "lookahead": lookahead, "raw": raw}
    if not (paper or lookahead) and (config.features, config.dictionary) == ("attention", "mnc"):
        return Plan(default.RULE, config.dtype, config, **given)
    if lookahead:
        given["heads"] = 1
    if raw:
        given["input_limit"] = RAW_LIMIT
    if paper:
        given |= {"fixed": 0, "temperature": 0, "additive": 0, "averaging": 0, "residual": 1, "trace_cut": 1}
    if config.features != "attention":
        # With no softmax to tell states apart, the kernel must be narrow.
        given |= {"attention_rate": 0, "width": config.width or (2.0 if config.features == "dropout" else 1.0)}
    if config.features in ("tiles", "linear"):
        given |= {"capacity": 0, "fixed": config.tile_weights if config.features == "tiles" else sensors}
    return Plan(general.RULE, config.dtype, config, **given)


def initialise(buffer: Buffer, seed: int | None, bounds: tuple[NDArray[Any], NDArray[Any]] | None) -> None:
    """Set what a new buffer's fields do not declare. Only the paper's rule uses `bounds`."""
    plan = buffer.plan
    buffer["rng"] = seeded(seed)
    buffer["attention_reach"] = BOUNDLESS if plan.rule is general.RULE else ATTENTION_REACH
    if plan.raw:
        buffer["inverse_span"] = 1
    if plan.paper:
        # MNC's test, 2 - 2k > mu1, as a distance. It is never 0, since novelty is measured in it.
        buffer["radius"] = max(plan.sigma_d * math.sqrt(-2 * math.log1p(-plan.config.mu1 / 2)), 1e-150)
        if bounds is not None and plan.config.features != "linear":
            buffer["middle"], buffer["inverse_span"] = (bounds[0] + bounds[1]) / 2, 1 / (bounds[1] - bounds[0])
