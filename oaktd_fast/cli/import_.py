"""`oaktd import`."""

from pathlib import Path
from typing import Annotated

import tyro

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
    agent = load_dump(dump)
    if out.exists() and out.samefile(dump):
        raise ValueError(f"--out is the dump itself, {dump}; give the checkpoint another name")
    agent.save(out)
    print(f"wrote {out}: {agent.steps:,} steps, {len(agent.centers):,} centres, {agent.glitches:,} glitches")
