"""The latest transitions, in a ring. They are kept as readings, so they outlast any change to ranges or centres."""

from oaktd_fast.kernels.agent.baseline import rebased
from oaktd_fast.kernels.agent.episode import TERMINATED
from oaktd_fast.kernels.agent.rows import copy
from oaktd_fast.machine.kernel import Long, Row, State, kernel
from oaktd_fast.machine.parts import Part, setting, state
from oaktd_fast.machine.simd import clip

FOLLOWS, IMITATED = 1, 2  # with TERMINATED, the flags of a transition: it began where the one before it ended
MASK_BITS = 30  # actions to a word

PART = Part(
    memory=setting("int"),
    mask_words=setting("int", value=lambda plan: -(-plan.actions // MASK_BITS)),
    remembered=state("long"),  # transitions so far; number t is in row t % memory
    past_origins=state("wide", "memory", "sensors"),
    past_readings=state("wide", "memory", "sensors"),
    past_rewards=state("wide", "memory"),
    past_actions=state("int", "memory", limits=(0, lambda plan: plan.actions - 1)),
    past_policies=state("wide", "memory", "actions", limits=(0, 2)),  # the chance that each action had
    past_flags=state("int", "memory", limits=(0, FOLLOWS | IMITATED | TERMINATED)),
    past_bans=state("int", "memory", "mask_words", limits=(0, 2**MASK_BITS - 1)),  # a bit for each masked action
)


@PART.on(rebased)
@kernel
def forget(s: State) -> None:
    if s.memory:
        s.remembered = 0


@kernel
def row_of(s: State, number: Long) -> int:
    return int(number % s.memory)


@kernel
def remember(s: State, reading: Row, action: int, reward: float, terminated: bool) -> None:
    """Keep the step from the last state to `reading`, in place of the oldest."""
    row, before = row_of(s, s.remembered), row_of(s, s.remembered + s.memory - 1)
    follows = s.remembered > 0 and not s.past_flags[before] & TERMINATED
    for k in range(s.sensors):
        if s.past_readings[before][k] != s.last_reading[k]:
            follows = False
    copy(s.past_origins[row], s.last_reading, s.sensors)
    copy(s.past_readings[row], reading, s.sensors)
    copy(s.past_policies[row], s.policy[s.slot], s.actions)
    s.past_actions[row], s.past_rewards[row] = action, clip(reward, s.reward_peak)
    s.past_flags[row] = FOLLOWS * follows + IMITATED * s.imitating + TERMINATED * terminated
    for word in range(s.mask_words):
        s.past_bans[row][word] = 0
    for other in range(s.actions if s.masked else 0):
        if s.mask[other] == 0.0:
            s.past_bans[row][other // MASK_BITS] += 1 << other % MASK_BITS
    s.remembered += 1


@kernel
def recall_mask(s: State, row: int) -> None:
    """Bring back the mask of the state that a transition led to."""
    s.masked = 1
    for action in range(s.actions):
        s.mask[action] = 1 - (s.past_bans[row][action // MASK_BITS] >> action % MASK_BITS & 1)
