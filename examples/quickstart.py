"""Learn CartPole in a loop of your own, then save the agent, load it and score it."""

import argparse
import tempfile
from pathlib import Path

import gymnasium

from oaktd_fast import Agent, evaluate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=50_000)
steps = parser.parse_args().steps

env = gymnasium.make("CartPole-v1")
agent = Agent(env.observation_space, env.action_space, seed=0)
print(f"mean return before: {evaluate(agent, env, episodes=20, seed=1).mean():.1f}")

obs, _ = env.reset(seed=0)
action = agent.start(obs)
for _ in range(steps):
    obs, reward, terminated, truncated, _ = env.step(action)
    if terminated or truncated:
        agent.end(obs, reward, terminated)
        obs, _ = env.reset()
        action = agent.start(obs)
    else:
        action = agent.step(obs, reward)

with tempfile.TemporaryDirectory() as directory:
    agent.save(Path(directory) / "agent.npz")
    loaded = Agent.load(Path(directory) / "agent.npz")
print(loaded)
print(f"mean return after: {evaluate(loaded, env, episodes=20, seed=1).mean():.1f}")
