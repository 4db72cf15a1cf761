"""Bringing a folder up to date with a study: perform the runs that it lacks, and summarise."""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path

from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.study import store, summary
from oaktd_fast.study.plan import Run, Study
from oaktd_fast.study.runner import Failure, Result
from oaktd_fast.study.workers import Workers
from oaktd_fast.support.progress import Progress, say


def complete(
    runs: Iterable[Run], folder: Path, workers: Workers, progress: bool = False
) -> dict[Run, Result | Failure]:
    """The outcome of each run. A result is saved as soon as it comes; a failure is not, so it is tried again."""
    stored = {run: store.load_result(folder, run.key) for run in runs}
    outcomes: dict[Run, Result | Failure] = {run: result for run, result in stored.items() if result}
    missing = [run for run in stored if run not in outcomes]
    if progress:
        say(f"{len(missing)} runs to do, {len(outcomes)} already in {folder}")
    with Progress(len(missing), "run") if progress and missing else contextlib.nullcontext() as bar:
        for done, (run, outcome) in enumerate(workers(missing), 1):
            if isinstance(outcome, Result):
                store.save_result(folder, run, outcome)
            outcomes[run] = outcome
            if bar is not None:
                bar.show(done)
    return outcomes


def conduct(study: Study, folder: Path, workers: Workers) -> int:
    """Run a study, print its table, and return the number of runs that failed."""
    tasks = [cell.task for cell in study.cells]
    cells = sorted(study.cells, key=lambda cell: tasks.index(cell.task))
    runs = {(cell.method, cell.task): cell.runs(study.seeds, study.protocol) for cell in cells}
    store.save_index(folder, runs)
    # Seed by seed, so that an interrupted study has something to show for every method.
    order = [run for row in zip(*runs.values(), strict=True) for run in row]
    outcomes = complete(order, folder, workers, progress=True)
    groups = store.load_groups(folder)
    write_atomically(folder / "summary.csv", summary.as_csv(groups).encode())
    encoding = sys.stdout.encoding or "utf-8"  # redirected on Windows, it cannot hold every name
    print(summary.as_table(groups).encode(encoding, "backslashreplace").decode(encoding))
    seconds = sum(outcome.cpu_seconds for outcome in outcomes.values() if isinstance(outcome, Result))
    print(f"\nInterquartile means [95% bootstrap intervals]. The runs took {seconds:.0f} s of CPU time.")
    failures = 0
    for (method, task), group in runs.items():
        for run in group:
            if isinstance(outcome := outcomes[run], Failure):
                say(f"failed: {method} on {task}, seed {run.seed}: {outcome.reason}")
                failures += 1
    return failures
