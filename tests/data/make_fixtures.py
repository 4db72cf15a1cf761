"""Write checkpoints in the current format to tests/data/checkpoints-vN, with what each should answer.

Run it once for each new format version. The files of a released version are never written again:
they prove that users' checkpoints still load.
"""

import json
import sys
from pathlib import Path

import numpy as np
from gymnasium import spaces

from oaktd_fast import Agent, Config, ValueAgent
from oaktd_fast.storage.checkpoint import VERSION


def write_fixtures(directory):
    vector = spaces.Box(-1, 1, (3,))
    mixed = spaces.Dict({"position": spaces.Box(-1, 1, (2,)), "gear": spaces.Discrete(2, start=1)})
    cases = {
        "default": (vector, Agent(vector, 3, Config(capacity=16))),
        "spaces": (mixed, Agent(mixed, spaces.Box(-2, 2, (1,)), Config(capacity=16))),
        "paper": (vector, ValueAgent(vector, Config.paper(capacity=16, sigma=0.5))),
    }
    directory.mkdir(parents=True, exist_ok=True)
    expected = {}
    for name, (space, agent) in cases.items():
        space.seed(0)
        path = [space.sample() for _ in range(301)]
        rewards = np.random.default_rng(0).normal(1, 1, 300)
        if isinstance(agent, Agent):
            agent.start(path[0])
        for obs, reward, next_obs in zip(path, rewards, path[1:], strict=False):
            if isinstance(agent, Agent):
                agent.step(next_obs, reward)
            else:
                agent.update(obs, reward, next_obs, False)
        agent.save(directory / f"{name}.npz")
        expected[name] = {"agent": type(agent).__name__, "obs": path[0], "value": agent.value(path[0])}
    text = json.dumps(expected, indent=2, default=lambda array: array.tolist())
    (directory / "expected.json").write_text(text + "\n")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / f"checkpoints-v{VERSION}")
