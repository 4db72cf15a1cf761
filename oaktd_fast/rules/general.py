"""One build for all but the default method: the paper's rule, the baselines, and ValueAgent.

The settings choose among them, so that `oaktd warmup` has few builds to make.
"""

import math

from oaktd_fast.kernels.agent import ald, baseline_features, textbook
from oaktd_fast.kernels.agent import requests as R
from oaktd_fast.kernels.agent.additive import additive_features
from oaktd_fast.kernels.agent.baseline_features import ATTENTION
from oaktd_fast.kernels.agent.dictionary import admit
from oaktd_fast.kernels.agent.episode import arrive, commit, transition
from oaktd_fast.kernels.agent.features import attentive_features
from oaktd_fast.kernels.agent.imitation import exploit
from oaktd_fast.kernels.agent.policy import draw, explore, greedy, soften
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT, locate
from oaktd_fast.kernels.agent.td import evaluate
from oaktd_fast.machine.boundary import read_arguments, read_array, read_float, serve
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, Rule, scratch, setting
from oaktd_fast.rules import default, paper
from oaktd_fast.rules.state_values import observe_value

PART = Part(
    paper=setting("flag"),
    lookahead=setting("flag"),  # values are of states, and Python looks ahead through a model
    raw=setting("flag"),  # readings and rewards are not scaled
    outlook=scratch("wide", "actions"),  # the value of each action, by that model
)
RULE = Rule("general", [*default.RULE.parts, baseline_features.PART, ald.PART, textbook.PART, paper.PART, PART])


@PART.on(default.encode)
@kernel
def encode_any(s: State, slot: int) -> None:
    if s.paper:
        paper.paper_features(s, slot)
        return
    if s.capacity:
        additive_features(s, slot)
    if s.features == ATTENTION:
        attentive_features(s, slot)
    else:
        baseline_features.baseline_features(s, slot, s.width * s.radius)


@PART.on(default.offer)
@kernel
def offer_any(s: State, slot: int) -> bool:
    """Only attention's features sum to about 1, so only they can pass on their estimates."""
    return ald.passes_test(s, slot, s.radius) and admit(s, slot, s.n if s.features == ATTENTION else 0)


@PART.on(arrive)
@kernel
def observe_any(s: State, reading: Row, action: int, reward: float, flags: int) -> int:
    if s.paper:
        return paper.paper_observe(s, reading, action, reward, flags)
    if s.lookahead:
        return observe_value(s, reading, action, reward, flags)
    return default.observe(s, reading, action, reward, flags)


@kernel
def soften_any(s: State, slot: int) -> None:
    soften(s, slot, greedy(s), s.epsilon * paper.decayed(s, s.epsilon_decay) if s.paper else s.exploration_rate)


@kernel
def take_outlook(s: State, slot: int) -> None:
    for action in range(s.actions):
        s.q[action] = s.outlook[action] / s.reward_unit
    soften_any(s, slot)


@kernel
def choose_any(s: State) -> int:
    if s.exploring:
        return commit(s, draw(s) if s.paper else explore(s))
    if not s.lookahead:
        evaluate(s, s.theta_mean, s.slot)
    s.hold = 0
    return commit(s, greedy(s) if s.paper or s.lookahead else exploit(s))


@kernel
def query_any(s: State, request: int) -> int:
    operation = request & R.OPERATION
    if s.raw:
        paper.locate_raw(s, QUERY_SLOT, s.reading)
    else:
        locate(s, QUERY_SLOT, s.reading)
    encode_any(s, QUERY_SLOT)
    evaluate(s, s.theta if request & R.LATEST else s.theta_mean, QUERY_SLOT)
    best = 0 if s.lookahead else greedy(s)
    s.result = R.action_value(s, best)
    if operation == R.NOVELTY:
        s.result = math.sqrt(s.nearest) / s.radius if s.raw else default.novelty(s, s.reading)
    elif operation == R.POLICY:
        soften_any(s, QUERY_SLOT)
    return best


@PART.on(read_arguments)
@kernel
def read_any(s: State, request: int, arguments: Row) -> bool:
    """For state values, an update has rho in the mask's place, and a choice has the outlook in the origin's."""
    operation, read = request & R.OPERATION, True
    s.rho = 1.0
    if s.lookahead and operation == R.UPDATE:
        read, s.rho = read_float(s, arguments[3])
    elif s.lookahead and (operation <= R.STEP or operation == R.POLICY):
        read = read_array(s, arguments[2], s.outlook, s.actions)
    return read and R.read_transition(s, request, arguments)


@PART.on(serve)
@kernel
def serve_any(s: State, request: int) -> int:
    operation, given = request & R.OPERATION, request >> R.ACTION_SHIFT
    s.masked = request & R.MASKED
    if operation == R.REPLAY:
        return R.replay(s, request)
    if operation == R.REHEARSE:
        return default.rehearse(s, given)
    if operation == R.POLICY and s.lookahead:
        take_outlook(s, QUERY_SLOT)
        return 0
    status = R.check(s, request)
    if status < 0 or operation == R.CHECK:
        return status
    if operation > R.REPLAY:
        return query_any(s, request)
    if operation == R.START:
        s.hold = 0
        arrive(s, s.reading, -1, 0.0, 0)
    else:
        action = 0 if s.lookahead else given if request & R.APPLIED else s.action
        origin = s.origin if operation == R.UPDATE else s.action_reading
        status = transition(s, origin, action, s.reward, s.reading, request)
        if operation == R.END:
            s.action = -1
        if status < 0 or operation != R.STEP:
            return status
    if s.lookahead:
        take_outlook(s, s.slot)
    return choose_any(s)
