"""Where the agent is in its episode: the last state, and the action whose outcome is awaited."""

from typing import Any

from oaktd_fast.kernels.agent.rows import copy
from oaktd_fast.kernels.agent.td import interrupted
from oaktd_fast.machine.kernel import Row, State, kernel, provided
from oaktd_fast.machine.parts import Part, state

TERMINATED, TRUNCATED = 16, 32  # the flags of a transition

PART = Part(
    learning=state("flag", start=1),
    slot=state("int", limits=(0, 1)),  # of the last state
    wild=state("flag"),  # the last state was a glitch
    chained=state("flag"),  # the last state did not end its episode
    last_reading=state("wide", "sensors"),
    action=state("int", start=-1, limits=(-1, lambda plan: plan.actions - 1)),  # -1 if none is pending
    action_reading=state("wide", "sensors"),  # where it was chosen
)


@provided
def arrive(s: State, reading: Row, action: int, reward: float, flags: int) -> Any:
    """Make `reading` the last state. If `action` is not -1, learn from the step that led here. Return a status."""


@kernel
def settle(s: State, reading: Row, wild: bool, flags: int) -> None:
    """The next state becomes the last."""
    copy(s.last_reading, reading, s.sensors)
    s.slot, s.wild, s.chained = 1 - s.slot, wild, not flags & (TERMINATED | TRUNCATED)
    s.glitches += wild
    if not s.chained:
        interrupted(s)


@kernel
def transition(s: State, origin: Row, action: int, reward: float, reading: Row, flags: int) -> int:
    """Learn from one step. Traces carry over if it begins where the last one ended."""
    continues = s.chained != 0
    for k in range(s.sensors):
        if origin[k] != s.last_reading[k]:
            continues = False
    if not continues:
        masked, s.masked = s.masked, 0  # the mask is for the state that follows
        arrive(s, origin, -1, 0.0, 0)
        s.masked = masked
    return arrive(s, reading, action, reward, flags)


@kernel
def commit(s: State, action: int) -> int:
    """Await the outcome of `action` in the last state."""
    s.action = action
    copy(s.action_reading, s.last_reading, s.sensors)
    return action
