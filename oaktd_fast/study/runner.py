"""One run, from its description to its result. It reads and writes no file of the study's."""

import collections
import math
import time
from typing import Any, NamedTuple

from oaktd_fast import training
from oaktd_fast.envs.making import make
from oaktd_fast.envs.tasks import task_named
from oaktd_fast.study import lookahead
from oaktd_fast.study.crosstalk import crosstalk
from oaktd_fast.study.fingerprint import fingerprint
from oaktd_fast.study.plan import SEED_LIMIT, Run


class Result(NamedTuple):
    curves: dict[str, list[float]]  # a number for each evaluation
    cpu_seconds: float


class Failure(NamedTuple):
    reason: str


def _curves(run: Run, env: Any, test_env: Any) -> dict[str, list[float]]:
    protocol, test_seed = run.protocol, run.seed + SEED_LIMIT
    curves: dict[str, list[float]] = collections.defaultdict(list)
    task = task_named(run.task) if run.agent == "ValueAgent" else None

    def measure(agent: Any, step: int) -> None:
        if task:
            returns = lookahead.evaluate(agent, task, protocol.episodes, test_seed)
        else:
            returns = training.evaluate(agent, test_env, protocol.episodes, test_seed)
        row = {"step": step, "return": float(returns.mean()), "centers": len(agent.centers)}
        if protocol.interference:
            row |= crosstalk(agent, test_env, test_seed + len(curves["step"]))
        for name, value in row.items():
            if not math.isfinite(value):
                raise ValueError(f"the {name} is {value} at step {step}")
            curves[name].append(value)

    agent: Any = run.new_agent(env)
    every = -(-protocol.steps // protocol.evaluations)
    if task:
        lookahead.train(agent, task, protocol.steps, run.seed, measure, every)
    else:
        training.train(agent, env, protocol.steps, run.seed, callback=measure, every=every, rehearse=run.rehearse)
    return dict(curves)


def perform(run: Run) -> Result | Failure:
    began = time.thread_time()
    try:
        if fingerprint(run.task) != run.code:
            return Failure("the worker's code differs: it needs the same oaktd-fast, task, NumPy, Numba and Gymnasium")
        with make(run.task) as env, make(run.task) as test_env:
            curves = _curves(run, env, test_env)
        return Result(curves, time.thread_time() - began)
    except (Exception, SystemExit) as error:  # an environment is the user's code, and may raise anything
        return Failure(" ".join(f"{type(error).__name__}: {error}".split()))
