"""The directory that `oaktd train --out` fills: a checkpoint, and the learning curve."""

import csv
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from oaktd_fast.agent import Agent
from oaktd_fast.core.learner import Learner
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator
from oaktd_fast.spaces import environment
from oaktd_fast.storage.atomic import check_writable, write_atomically
from oaktd_fast.support.extras import MissingExtra
from oaktd_fast.support.progress import say
from oaktd_fast.training import ENDLESS_STEPS

CHECKPOINT, CURVE, PICTURE = "agent.npz", "curve.csv", "curve.png"
COLUMNS = ["step", "return", "length"]
Row = tuple[int, float, int]


def find_checkpoint(path: Path) -> Path:
    """`path` itself, or the checkpoint in it if it is a run's directory."""
    return path / CHECKPOINT if path.is_dir() else path


def load_agent(path: Path) -> Agent | Planner:
    """For the commands that play an environment."""
    learner = Learner.load(path)
    if isinstance(learner, Agent | Planner):
        return learner
    needs = "setpoints" if isinstance(learner, Regulator) else "a model"
    raise ValueError(
        f"{path} holds a {type(learner).__name__}, which needs {needs} and so runs only from Python; "
        "this command takes an Agent or a Planner. `oaktd info` describes any checkpoint"
    )


class CurveRecorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds a row for each episode or, with no time limit, for each stretch of steps."""

    def __init__(self, env: gymnasium.Env[Any, Any], rows: list[Row], steps: int) -> None:
        super().__init__(env)
        self.rows, self.steps = rows, steps
        self._endless = environment.time_limit(env) is None
        self._total, self._length = 0.0, 0

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, mask = environment.step(self.env, action)
        self.steps += 1
        self._length += 1
        self._total += reward
        if self._length == ENDLESS_STEPS if self._endless else terminated or truncated:
            self.rows.append((self.steps, self._total, self._length))
            self._total, self._length = 0.0, 0
        return obs, reward, terminated, truncated, {"action_mask": mask}


def check_unused(out: Path) -> None:
    if found := [name for name in (CHECKPOINT, CURVE) if (out / name).exists()]:
        raise ValueError(
            f"{out / found[0]} already exists; add --resume to continue that run or --overwrite to replace it, "
            "or choose another --out"
        )


def prepare(out: Path) -> None:
    """Make the directory, and find out now if it cannot be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in (CHECKPOINT, CURVE):
            check_writable(out / name)
    except OSError as error:
        raise ValueError(f"cannot write to --out {out}: {error}") from error


def read_curve(out: Path) -> list[Row]:
    if not (out / CURVE).exists():
        return []
    try:
        with open(out / CURVE, newline="", encoding="utf-8-sig") as file:
            lines = filter(None, csv.reader(file))
            if next(lines, None) != COLUMNS:
                raise ValueError(f"its columns are not {','.join(COLUMNS)}")
            return [(int(step), float(total), int(length)) for step, total, length in lines]
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot continue {out / CURVE}: {error}; move it away to begin a new curve") from error


def save(out: Path, agent: Agent | Planner, rows: list[Row]) -> None:
    """The checkpoint goes first, so that after a kill the curve is never ahead of it."""
    agent.save(out / CHECKPOINT)
    write_atomically(out / CURVE, "".join(",".join(map(str, row)) + "\n" for row in [COLUMNS, *rows]).encode())


def draw(out: Path, rows: list[Row], title: str) -> None:
    if not rows:
        return
    steps, returns, _ = np.array(rows).T
    try:
        from oaktd_fast import plots

        plots.learning_curve(steps, returns, out / PICTURE, title=title)
    except (MissingExtra, OSError) as error:
        say(f"no {PICTURE}: {error}")
