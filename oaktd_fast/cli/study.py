"""`oaktd study`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.study.plan import read_study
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
    """Run every method of a study on every task and seed. Run it again to resume.

    Args:
        file: The study, in TOML.
        out: The folder for results. By default, runs/ and the file's name.
        jobs: How many local processes to use. By default, one for each core.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
    """
    require("scipy", "study")
    study = read_study(file)
    with workers(jobs, scheduler) as perform:
        return 1 if conduct(study, out or Path("runs", file.stem), perform) else 0
