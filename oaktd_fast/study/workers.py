"""Where runs are performed: here, in local processes, or on a Dask cluster."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from oaktd_fast.study.plan import Run
from oaktd_fast.study.runner import Failure, Result, perform
from oaktd_fast.support.extras import require

MAX_JOBS = 1024
WAIT_SECONDS = 20

Outcomes = Iterator[tuple[Run, Result | Failure]]
Workers = Callable[[list[Run]], Outcomes]


def _labelled(run: Run) -> tuple[Run, Result | Failure]:
    return run, perform(run)


def _locally(joblib: Any, jobs: int, runs: list[Run]) -> Outcomes:
    """A process that dies takes its pool along, so the runs then in flight are repeated one at a time."""
    pending, suspects = dict.fromkeys(runs), 0
    while pending:
        batch, suspects = [next(iter(pending))] if suspects else list(pending), max(suspects - 1, 0)
        parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator_unordered")
        try:
            for run, outcome in parallel(map(joblib.delayed(_labelled), batch)):
                del pending[run]
                yield run, outcome
        except BrokenProcessPool:
            if len(batch) > 1:
                suspects = jobs
            else:
                del pending[batch[0]]
                yield batch[0], Failure("its process died")


def _on_cluster(distributed: Any, client: Any, runs: list[Run]) -> Outcomes:
    futures = dict(zip(client.map(perform, runs, pure=False), runs, strict=True))
    for future in distributed.as_completed(futures, loop=client.loop):
        run = futures.pop(future)
        try:
            outcome = future.result()
        except Exception as error:  # the worker died, or cannot import this package
            outcome = Failure(" ".join(f"{type(error).__name__}: {error}".split()))
        yield run, outcome


@contextlib.contextmanager
def workers(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    """A function that performs runs, and yields each outcome as it comes."""
    if scheduler is None:
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise ValueError(f"--jobs must be from 1 to {MAX_JOBS}, not {jobs}")
        joblib = require("joblib", "study")
        yield functools.partial(_locally, joblib, jobs or joblib.cpu_count())
        return
    if jobs is not None:
        raise ValueError("--jobs is for local runs; with --scheduler, the cluster sets the number of workers")
    if not scheduler.strip():
        raise ValueError("--scheduler needs an address, such as tcp://HOST:8786")
    distributed = require("distributed", "cluster")
    with distributed.Client(scheduler, timeout=WAIT_SECONDS, set_as_default=False) as client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise ValueError(f"the scheduler at {scheduler} has no workers; start some with `dask worker`") from None
        yield functools.partial(_on_cluster, distributed, client)
