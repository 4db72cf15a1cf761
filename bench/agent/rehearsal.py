"""What rehearsal saves: greedy returns against real steps on stock Gymnasium, on seeds that tuning never used.

python bench/agent/rehearsal.py early amounts late --plot docs/images/rehearsal.png
"""

from pathlib import Path
from typing import Literal

import gymnasium
import joblib
import numpy as np
import tyro

from oaktd_fast import Agent, Config, evaluate, train

CLASSIC = "CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1"
EARLY = 1_000, 2_000, 3_000, 5_000


def run(task, updates, marks, episodes, seed):
    """The mean return at each mark: over `episodes` at the last, and a quarter as many before."""
    env, test, returns = gymnasium.make(task), gymnasium.make(task), []
    agent = Agent(env.observation_space, env.action_space, Config(memory=marks[-1] if updates else 0), seed)

    def score(agent, step):
        if step in marks:
            returns.append(evaluate(agent, test, episodes // (1 if step == marks[-1] else 4), seed + 1000).mean())

    train(agent, env, marks[-1], seed, rehearse=updates, callback=score)
    return returns


def draw(curves, path):
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(CLASSIC), figsize=(12, 3), layout="constrained")
    for task, panel in zip(CLASSIC, panels, strict=True):
        for updates, returns in sorted(curves[task].items()):
            low, median, high = np.quantile(returns, (0.25, 0.5, 0.75), axis=0)
            panel.plot(EARLY, median, marker="o", label=f"{updates} updates a step" if updates else "No rehearsal")
            panel.fill_between(EARLY, low, high, alpha=0.15)
        panel.set(title=task, xlabel="Real steps")
    panels[0].set_ylabel("Greedy return: median and quartiles")
    panels[0].legend()
    figure.savefig(path, dpi=90)


def main(
    parts: tuple[Literal["early", "amounts", "late"], ...] = ("early",),
    /,
    seeds: int = 10,
    first_seed: int = 500,
    jobs: int = -1,
    plot: Path | None = None,
):
    def report(task, updates, marks):
        episodes, every_seed = 8 if task == "CartPole-v1" else 20, range(first_seed, first_seed + seeds)
        episodes *= 2 if marks != EARLY and task == "Acrobot-v1" else 1
        runs = np.array(
            joblib.Parallel(jobs)(joblib.delayed(run)(task, updates, marks, episodes, s) for s in every_seed)
        )
        medians = ", ".join(f"{mark}: {x:.1f}" for mark, x in zip(marks, np.median(runs, axis=0), strict=True))
        print(
            f"{task}, {updates} updates a step | medians {medians} | worst at the end {runs[:, -1].min():.1f}",
            flush=True,
        )
        return runs

    amounts = (0, 20) * ("early" in parts) + (5, 80) * ("amounts" in parts)
    curves = {task: {updates: report(task, updates, EARLY) for updates in amounts} for task in CLASSIC}
    if plot:
        draw(curves, plot)
    for task in ("Acrobot-v1", "LunarLander-v3") if "late" in parts else ():
        report(task, 20, (100_000,))


if __name__ == "__main__":
    tyro.cli(main)
