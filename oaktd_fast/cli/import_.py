"""`oaktd import`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.core.view import View
from oaktd_fast.export import load_dump


def run(
    dump: Annotated[Path, tyro.conf.arg(metavar="DUMP")],
    /,
    out: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")],
) -> None:
    """Turn state dumped by exported C into a checkpoint.

    Args:
        dump: A file of the bytes from oaktd_dump or oaktd_dump_to.
        out: The checkpoint to write.
    """
    learner = load_dump(dump)
    if out.exists() and out.samefile(dump):
        raise ValueError(f"--out is the dump itself, {dump}; give the checkpoint another name")
    learner.save(out)
    print(f"wrote {out}: {learner.steps:,} steps, {int(View(learner)['n']):,} centres, {learner.glitches:,} glitches")
