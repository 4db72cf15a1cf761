"""`oaktd tune`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.study.plan import read_study
from oaktd_fast.study.search import as_toml, search
from oaktd_fast.study.sweep import conduct
from oaktd_fast.study.workers import workers
from oaktd_fast.support.extras import require


def run(
    file: Annotated[Path, tyro.conf.arg(metavar="FILE")],
    /,
    out: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Search the settings of each method on each task, and report on seeds that the search never saw.

    Args:
        file: The study, in TOML, with a [methods.NAME.search] table for each method to tune.
        out: The folder for results and for tuned.toml. By default, runs/ and the file's name.
        jobs: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
    """
    require("optuna", "tune")
    require("scipy", "tune")
    study, folder = read_study(file), out or Path("runs", file.stem)
    if not any(cell.search for cell in study.cells):
        raise ValueError(f"{file} has nothing to search; give a method a [methods.NAME.search] table")
    if (target := folder / "tuned.toml").resolve() == file.resolve():
        raise ValueError(f"the result would replace {file}; choose another --out")
    with workers(jobs, scheduler) as perform:
        folder.mkdir(parents=True, exist_ok=True)
        tuned = dataclasses.replace(study, cells=search(study, folder, perform))
        write_atomically(target, as_toml(tuned).encode())
        suffix = " (untuned)"
        while {cell.method + suffix for cell in study.cells} & {cell.method for cell in study.cells}:
            suffix += "'"
        before = [dataclasses.replace(cell, method=cell.method + suffix) for cell in study.cells if cell.search]
        failures = conduct(dataclasses.replace(study, cells=tuned.cells + before), folder, perform)
    print(f"None of these seeds was tuned on. The best settings are in {target}.")
    return 1 if failures else 0
