"""`oaktd eval`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.cli import tasks
from oaktd_fast.cli.run_directory import find_checkpoint, load_agent
from oaktd_fast.spaces import check_count


def run(
    checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")],
    env_id: Annotated[str, tyro.conf.arg(metavar="ENV_ID")],
    /,
    episodes: int | None = None,
    seed: int = 1,
    env_kwargs: tasks.EnvKwargs = (),
) -> None:
    """Print the score of a checkpoint's greedy policy.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
        env_id: Such as CartPole-v1, or module:Name-v0 to import the module first.
        episodes: Episodes to score, by default 100. With no time limit, stretches of 1,000 steps: 10.
        seed: For the environment. `oaktd train --seed S` scores with S + 1.
        env_kwargs: Arguments for the environment, such as area=1.5 mode=fast.
    """
    check_count("--seed", seed, 0)
    check_count("--episodes", 1 if episodes is None else episodes, 1)
    agent = load_agent(find_checkpoint(checkpoint))
    with tasks.make_env(env_id, env_kwargs) as env:
        tasks.check_fit(agent, env, env_id)
        print(tasks.score(agent, env, episodes, seed))
