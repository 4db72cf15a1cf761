"""The checks that `.ci/aarch64` runs: `leave` on x86-64, `resume` on aarch64, and `collect` on x86-64."""

import platform
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import oaktd_fast
from oaktd_fast import Agent, evaluate, train

STEPS = 20_000
SOLVED = 475


def score(agent, label):
    mean = evaluate(agent, gym.make("CartPole-v1"), episodes=20, seed=1).mean()
    print(f"{platform.machine()}: {label}: {agent.steps} steps, greedy return {mean:.1f}", flush=True)
    return mean


def solves(agent, env, label):
    """About one run in ten needs more than one spell, and which one depends on the processor's rounding."""
    for spell in range(3):
        train(agent, env, STEPS, seed=spell)
        if score(agent, label) >= SOLVED:
            return True
    return False


def follow(agent, log):
    """Go on in mid-episode along a fixed path, and return the actions chosen and the values after."""
    chosen = [agent.step(obs, 1.0, applied=int(action)) for obs, action in zip(log["path"], log["taken"], strict=True)]
    return np.array(chosen), np.array([agent.q_values(obs) for obs in log["path"]])


def leave(work):
    assert platform.machine() == "x86_64"
    env = gym.make("CartPole-v1")
    agent = Agent(env.observation_space, env.action_space)
    train(agent, env, 300, seed=0)
    agent.start(env.reset(seed=2)[0])
    agent.save(work / "x86.npz")
    taken = np.arange(20) % 2
    log = {"taken": taken, "path": np.array([env.step(action)[0] for action in taken])}
    chosen, values = follow(agent, log)
    np.savez(work / "expected.npz", chosen=chosen, values=values, **log)
    score(agent, "left")


def resume(work):
    from vector_code import check_vector_loops

    from oaktd_fast.machine import cache
    from oaktd_fast.rules.default import RULE

    assert platform.machine() == "aarch64"
    # Compiling is most of the time under emulation, so the agents use the build whose assembly is read.
    build = cache.compile_for(RULE, "float32")
    cache.compile_for = lambda *_: build
    check_vector_loops("neon", build.owner.get_asm_str())

    agent, expected = Agent.load(work / "x86.npz"), np.load(work / "expected.npz")
    chosen, values = follow(agent, expected)
    np.testing.assert_array_equal(chosen, expected["chosen"])
    np.testing.assert_allclose(values, expected["values"], rtol=1e-4)
    env = gym.make("CartPole-v1")
    assert solves(agent, env, "continued from x86-64")
    agent.save(work / "aarch64.npz")

    agent = Agent(env.observation_space, env.action_space)
    assert solves(agent, env, "from scratch")


def collect(work):
    assert score(Agent.load(work / "aarch64.npz"), "back from aarch64") >= SOLVED


if __name__ == "__main__":
    directory = Path(sys.argv[2])
    assert Path(oaktd_fast.__file__).is_relative_to(directory), "this is not the installed package"
    {"leave": leave, "resume": resume, "collect": collect}[sys.argv[1]](directory)
