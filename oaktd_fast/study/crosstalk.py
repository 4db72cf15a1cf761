"""Interference, overlap and sparsity, sampled along an episode of the greedy policy."""

import copy
from typing import Any

import numpy as np

from oaktd_fast import diagnostics
from oaktd_fast.agent import Agent
from oaktd_fast.spaces import environment
from oaktd_fast.training import ENDLESS_STEPS
from oaktd_fast.value_agent import ValueAgent

UPDATES = 4
PROBES = 40


def _episode(agent: Agent | ValueAgent, env: Any, seed: int) -> tuple[list[tuple[Any, ...]], list[float]]:
    """Its transitions, and the discounted return from each. Past a time limit, the agent's estimate stands in."""
    transitions, (obs, mask) = [], environment.reset(env, seed)
    for _ in range(environment.time_limit(env) or ENDLESS_STEPS):
        action, before = agent.act(obs, mask=mask), copy.deepcopy(obs)
        obs, reward, terminated, truncated, mask = environment.step(env, action)
        transitions.append((before, action, reward, copy.deepcopy(obs), terminated))
        if terminated or truncated:
            break
    returns = [0.0 if terminated else agent.value(obs)]
    for transition in reversed(transitions):
        returns.append(transition[2] + agent.config.gamma * returns[-1])
    return transitions, returns[:0:-1]


def crosstalk(agent: Agent | ValueAgent, env: Any, seed: int) -> dict[str, float]:
    """Means over pairs of different steps. `interference` is the positive part of PI, and `benefit` the negative."""
    (transitions, returns), rng = _episode(agent, env, seed), np.random.default_rng(seed)
    changes, cosines, sparse = [], [], []
    for index in rng.permutation(len(transitions))[:UPDATES]:
        probes = [i for i in rng.permutation(len(transitions))[:PROBES] if i != index]
        obs, action, *outcome = transitions[index]
        sparse.append(diagnostics.sparsity(agent, [obs])[0])
        if probes:
            transition = (obs, action, *outcome) if isinstance(agent, Agent) else (obs, *outcome)
            states = [transitions[i][0] for i in probes]
            changes += list(diagnostics.interference(agent, transition, states, [returns[i] for i in probes]))
            cosines += list(diagnostics.overlap(agent, [obs], states, cosine=True)[0])
    pairs = max(len(changes), 1)
    return {
        "interference": float(np.maximum(changes, 0).sum() / pairs),
        "benefit": float(np.maximum(np.negative(changes), 0).sum() / pairs),
        "overlap": float(np.sum(cosines) / pairs),
        "sparsity": float(np.mean(sparse)),
    }
