"""`oaktd train`."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import tyro

from oaktd_fast.agent import Agent
from oaktd_fast.cli import run_directory, tasks
from oaktd_fast.cli.run_directory import CHECKPOINT, CurveRecorder
from oaktd_fast.cli.setting_flags import NO_FLAGS, SettingFlags, resolve
from oaktd_fast.config import config_from
from oaktd_fast.core.planner_settings import settings_from
from oaktd_fast.loop import runs
from oaktd_fast.loop.signals import StopSignals
from oaktd_fast.planner import Planner
from oaktd_fast.spaces import check_count
from oaktd_fast.support.progress import say
from oaktd_fast.support.settings_file import as_choice
from oaktd_fast.training import train

_KINDS = "Agent", "Planner"
_MEMORY = 10_000
_CHECK_PERIOD = 100  # steps between looks at the clock


def run(
    env_id: Annotated[str, tyro.conf.arg(metavar="ENV_ID")],
    /,
    agent: Annotated[str | None, tyro.conf.arg(metavar="{Agent,Planner}")] = None,
    steps: int = 100_000,
    seed: int = 0,
    rehearse: int = 0,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    save_every: float = 60.0,
    episodes: int | None = None,
    progress: bool = True,
    config: Path | None = None,
    env_kwargs: tasks.EnvKwargs = (),
    horizon: int | None = None,
    settings: SettingFlags = NO_FLAGS,
) -> None:
    """Learn to control a Gymnasium environment, and print the score of the greedy policy.

    Args:
        env_id: Such as CartPole-v1, or module:Name-v0 to import the module first.
        agent: The learner, by default an Agent. A Planner has continuous actions, and takes only --horizon, --gamma
            and --capacity of the settings.
        steps: Steps to learn for. With --resume, further steps.
        seed: For the agent and the environment.
        rehearse: Updates from memory after each step. Unless --memory is given, it keeps 10,000 transitions.
        out: A directory for agent.npz, curve.csv and, with matplotlib, curve.png.
        resume: Continue the run in --out, with its settings.
        overwrite: Replace the run in --out.
        save_every: Seconds between saves to --out.
        episodes: Episodes in the final score, by default 100. With no time limit, stretches of 1,000 steps: 10.
            0 skips the score.
        progress: Show progress on standard error.
        config: A TOML file of settings. Flags take precedence.
        env_kwargs: Arguments for the environment, such as area=1.5 mode=fast.
        horizon: Steps that a Planner looks ahead, by default 32.
    """
    check_count("--steps", steps, 0)
    check_count("--rehearse", rehearse, 0)
    check_count("--seed", seed, 0)
    check_count("--episodes", 1 if episodes is None else episodes, 0)
    if math.isnan(save_every) or save_every < 0:
        raise ValueError(f"--save-every must be a number of seconds from 0 up, not {save_every}")
    if resume and overwrite:
        raise ValueError("give --resume or --overwrite, not both")
    saved, rows = None, []
    if resume:
        if out is None or not (out / CHECKPOINT).exists():
            raise ValueError(f"--resume needs --out DIR, with the {CHECKPOINT} of an earlier run in it")
        saved, rows = run_directory.load_agent(out / CHECKPOINT), run_directory.read_curve(out)
    elif out is not None and not overwrite:
        run_directory.check_unused(out)
    new = _maker(agent, saved, dataclasses.asdict(settings) | {"horizon": horizon}, config, rehearse)

    with tasks.make_env(env_id, env_kwargs) as env:
        learner = new(env.observation_space, env.action_space, seed=seed) if saved is None else saved
        tasks.check_fit(learner, env, env_id)
        # A resumed run takes a new seed, or it would meet the first run's episodes again.
        done = max(learner.steps, rows[-1][0] if rows else 0)
        options: dict[str, Any] = {"progress": progress, "rehearse": rehearse}
        if out is None:
            train(learner, env, steps, seed, **options)
        else:
            run_directory.prepare(out)
            _train_and_save(learner, CurveRecorder(env, rows, done), steps, seed + done, out, save_every, **options)
            run_directory.draw(out, rows, env_id)
        if episodes != 0:
            print(tasks.score(learner, env, episodes, seed + 1))


def _maker(
    kind: str | None, saved: Agent | Planner | None, flags: dict[str, Any], file: Path | None, rehearse: int
) -> Callable[..., Agent | Planner]:
    """What makes a new learner from the spaces and a seed. This checks the settings, also against a checkpoint's."""
    held = "Planner" if isinstance(saved, Planner) else "Agent"
    if (kind := held if kind is None else as_choice(kind, _KINDS)) not in _KINDS:
        raise ValueError(f"--agent must be Agent or Planner, not {kind!r}")
    if saved is not None and kind != held:
        raise ValueError(f"--resume cannot change the checkpoint's learner: it is {held}, not {kind}")
    if kind == "Planner":
        if rehearse:
            raise ValueError("--rehearse is for an Agent; a Planner learns from imagined steps by itself")
        kept = saved.settings if isinstance(saved, Planner) else {}
        return functools.partial(Planner, **dataclasses.asdict(resolve(settings_from, flags, file, kept, {})))
    if flags["horizon"] is not None:
        raise ValueError("--horizon is for a Planner; add --agent Planner")
    kept = dataclasses.asdict(saved.config) if isinstance(saved, Agent) else {}
    chosen = resolve(config_from, flags, file, kept, {"memory": _MEMORY} if rehearse else {})
    if rehearse and not chosen.memory:
        raise ValueError(f"--rehearse needs a memory, and {'the checkpoint has none' if kept else 'memory is 0'}")
    return functools.partial(Agent, config=chosen)


def _train_and_save(
    agent: Agent | Planner, env: CurveRecorder, steps: int, seed: int, out: Path, save_every: float, **options: Any
) -> None:
    """Train, saving now and then, and once more however the training ends."""
    first, last_save, finished = env.steps, time.monotonic(), False

    def keep_up(*_: object) -> bool:
        nonlocal last_save
        if time.monotonic() - last_save >= save_every:
            try:
                run_directory.save(out, agent, env.rows)
            except OSError as error:  # stopping would lose all that was learnt since the last save
                say(f"\ncould not save, and will try again: {error}")
            last_save = time.monotonic()
        return not signals.held

    with contextlib.ExitStack() as ending:
        ending.callback(runs.disarm, runs.arm())
        signals = ending.enter_context(StopSignals())
        try:
            try:
                train(agent, env, steps, seed, callback=keep_up, every=_CHECK_PERIOD, **options)
                finished = True
            finally:
                signals.held = True
        finally:
            if finished or env.steps > first:  # a run that failed at once replaces nothing
                run_directory.save(out, agent, env.rows)
                (out / run_directory.PICTURE).unlink(missing_ok=True)  # it shows an earlier curve
                say(f"saved {out / CHECKPOINT} at step {env.steps}")
