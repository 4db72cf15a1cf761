"""The paper's learner with the group's settings, trained and scored on Gymnasium's own Acrobot-v1."""

import gymnasium
import numpy as np
import tyro
from numpy.typing import NDArray
from tqdm import trange

from oaktd_fast import envs, evaluate, train


def angles(obs: NDArray[np.float32]) -> NDArray[np.float64]:
    """Acrobot-v1 gives each angle as a cosine and a sine; the paper's state has the angle itself."""
    return np.array([np.arctan2(obs[1], obs[0]), np.arctan2(obs[3], obs[2]), obs[4], obs[5]], np.float64)


def main(seeds: int = 20, steps: int = 100_000, episodes: int = 100) -> None:
    scores = []
    for seed in trange(seeds, unit="seed"):
        agent, mirror = envs.paper_learner("PaperAcrobot-v0", seed)
        env = gymnasium.wrappers.TransformObservation(gymnasium.make("Acrobot-v1"), angles, mirror.observation_space)
        train(agent, env, steps, seed)
        scores.append(evaluate(agent, env, episodes, seed + 2**31).mean())
    print(f"mean {np.mean(scores):.1f}, standard deviation {np.std(scores, ddof=1):.1f}, over {seeds} seeds")


if __name__ == "__main__":
    tyro.cli(main)
