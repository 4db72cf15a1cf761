"""Drive a learner from your own `@njit` code, with no Python in the loop.

Pass `handle(learner)` into your function. Observations are vectors of sensors, and an Agent's actions are indices
from 0. The learner that made the handle learns in place, exactly as it would from Python.
"""

from typing import Any

import numpy as np
from numba import config
from numpy.typing import NDArray

from oaktd_fast.agent import Agent
from oaktd_fast.compiled import agent as agent_calls
from oaktd_fast.compiled import planner as planner_calls
from oaktd_fast.compiled import regulator as regulator_calls
from oaktd_fast.compiled import turns
from oaktd_fast.compiled.agent import act, end, rehearse, start, step
from oaktd_fast.compiled.planner import plan_end, plan_start, plan_step
from oaktd_fast.compiled.regulator import regulate, reset
from oaktd_fast.core.handles import handle_for
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator

__all__ = [
    "act",
    "end",
    "handle",
    "plan_end",
    "plan_start",
    "plan_step",
    "regulate",
    "rehearse",
    "reset",
    "start",
    "step",
]


def handle(agent: Agent | Planner | Regulator) -> NDArray[np.int64]:
    """What stands for `agent` in compiled code, and keeps it alive. It is valid in this process only."""
    if not isinstance(agent, Agent | Planner | Regulator):
        raise ValueError(f"handle takes an Agent or a Regulator, or a Planner, not {agent!r}")
    return _handle(agent)


def _handle(learner: Any) -> NDArray[np.int64]:
    if config.DISABLE_JIT:
        raise ValueError(
            "oaktd_fast.compiled needs Numba's compiler; unset NUMBA_DISABLE_JIT, or call the agent itself"
        )
    if isinstance(learner, Planner):
        return handle_for(learner, turns.PLANNER, planner_calls.STAMP)
    if isinstance(learner, Regulator):
        return handle_for(learner, turns.REGULATOR, regulator_calls.STAMP)
    return handle_for(learner, turns.AGENT, agent_calls.STAMP)
