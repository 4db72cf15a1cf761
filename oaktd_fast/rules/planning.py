"""Planner's rule, from one transition to the next action."""

import math

from oaktd_fast.kernels import rng
from oaktd_fast.kernels.agent import attention, dictionary, features, glitches, live, rewards, schedule, td
from oaktd_fast.kernels.agent.dictionary import upkeep
from oaktd_fast.kernels.agent.rewards import track_reward
from oaktd_fast.kernels.agent.td import interrupted
from oaktd_fast.kernels.planner import (
    costs,
    endings,
    estimate,
    fitting,
    model,
    pace,
    readings,
    riccati,
    rollouts,
    search,
    signals,
    squares,
    value,
)
from oaktd_fast.kernels.planner import signals as P
from oaktd_fast.kernels.planner.costs import WEAK_LEAD, find_curvature, note_reward, note_state
from oaktd_fast.kernels.planner.estimate import filter_state, foresee
from oaktd_fast.kernels.planner.fitting import fit, keep_units
from oaktd_fast.kernels.planner.pace import find_pace
from oaktd_fast.kernels.planner.readings import screen
from oaktd_fast.kernels.planner.rollouts import back_up_centre
from oaktd_fast.kernels.planner.search import improve_home, improve_plan
from oaktd_fast.kernels.planner.signals import check_request, level_of, put_out
from oaktd_fast.kernels.planner.value import appraise, encode, learn_value, visit
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine import boundary
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, Rule, constant
from oaktd_fast.machine.simd import clip, maximum, minimum

PART = Part(
    warm_up=constant(150.0),  # steps of random actions, before the first plan
    # Exploring adds uniform noise to each action. Its half-width falls from the first to the second as 1 / sqrt(steps).
    first_dither=constant(0.45),
    least_dither=constant(0.06),
)
_INPUTS = boundary, signals, rng, schedule, glitches, rewards, readings, estimate
_MODEL = model, squares, fitting, costs, endings, pace
_VALUE = dictionary, features, live, td, attention, value
_PLAN = rollouts, riccati, search
RULE = Rule("planning", [*(module.PART for module in (*_INPUTS, *_MODEL, *_VALUE, *_PLAN)), PART])


@kernel
def arrive(s: State, sound: bool) -> None:
    """Make the state that was just encoded the last one."""
    s.slot, s.sound = 1 - s.slot, sound
    if s.learning and s.believed:
        visit(s, s.slot)


@kernel
def begin(s: State) -> None:
    """Take in the first reading of an episode. The mean state stands in for a wild one."""
    for k in range(s.sensors):
        s.predicted[k] = s.mean_state[k]
    sound = screen(s, False)
    keep_units(s)
    filter_state(s, False, False)
    if s.learning:
        interrupted(s)
        encode(s, 1 - s.slot, s.here)
    arrive(s, sound and s.learning != 0)


@kernel
def learn(s: State, whole: bool, foreseen: bool, terminated: bool) -> None:
    """Learn from the step to `measured`, and move there. The model learns only if both its ends are sound."""
    reward = clip(s.reward, s.reward_peak) / s.reward_unit
    smooth = note_reward(s, reward, terminated)
    if whole:
        note_state(s)
        fit(s, smooth, clip((smooth - s.predicted_reward) / (s.reward_spread + 1e-15), 1e6) if foreseen else 0.0)
    keep_units(s)
    if whole and foreseen:
        find_pace(s)
    filter_state(s, foreseen, True)
    find_curvature(s)
    improve_home(s)
    encode(s, 1 - s.slot, s.here)
    learn_value(s, reward, terminated)
    s.steps += 1
    upkeep(s)


@kernel
def observe(s: State, terminated: bool) -> None:
    """Take in the outcome of the action in `here`."""
    foresee(s)
    foreseen = s.steps >= s.warm_up
    sound = screen(s, foreseen)
    whole = sound and s.sound != 0
    # An ending is real, however wild its reading. It is judged against ordinary steps, so it cannot come first.
    usable = s.steps > 0 if terminated else whole
    if s.learning and usable and not track_reward(s, s.reward, terminated):
        learn(s, whole, foreseen, terminated)
    else:
        keep_units(s)
        filter_state(s, foreseen, False)
        if s.learning:
            interrupted(s)
            encode(s, 1 - s.slot, s.here)
    arrive(s, sound and s.learning != 0)
    if s.learning and foreseen and s.good_endings and s.n and s.dependence < WEAK_LEAD:
        back_up_centre(s)


@kernel
def dither(s: State) -> float:
    width = maximum(s.first_dither * math.sqrt(minimum(s.warm_up / (s.steps + 1), 1.0)), s.least_dither)
    return width * (2.0 * uniform(s) - 1.0)


@kernel
def choose(s: State, starting: bool) -> None:
    """Improve the plan, and put out its first action. A new episode's plan is far out, and is improved twice."""
    plans = s.steps >= s.warm_up
    if plans:
        appraise(s)
        for _ in range(2 if starting else 1):
            improve_plan(s, 0 if starting else 1)
    for a in range(s.actuators):
        level = float(s.plan[0][s.sensors + a]) if plans else 0.0
        if s.exploring:
            level += dither(s)
        put_out(s, a, level)
        s.here[s.sensors + a] = level_of(s, a, s.output[a])


@kernel
def respond(s: State, request: int) -> int:
    """One call, whose arguments have passed `check_request`. Unless it ends the episode, it leaves `output`."""
    operation = request & P.OPERATION
    if operation == P.START:
        begin(s)
    else:
        for a in range(s.actuators if request & P.APPLIED else 0):
            s.here[s.sensors + a] = level_of(s, a, s.applied[a])
        observe(s, request & P.TERMINATED != 0)
    s.pending = operation != P.END
    if s.pending:
        choose(s, operation == P.START)
    return 0


@PART.on(boundary.serve)
@kernel
def serve_planner(s: State, request: int) -> int:
    status = check_request(s, request)
    return status if status < 0 else respond(s, request)
