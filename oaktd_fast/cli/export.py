"""`oaktd export`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.cli.run_directory import find_checkpoint
from oaktd_fast.export import export_c, names


def run(
    checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")],
    /,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    prefix: str = names.DEFAULT,
    frozen: bool = False,
) -> None:
    """Write a checkpoint as C99 that goes on learning, with an example and a CMake file.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
        out: The folder for the files.
        prefix: The name of the files, and the start of every public name in them.
        frozen: Only choose actions, with the weights in flash.
    """
    needs = export_c(find_checkpoint(checkpoint), out, prefix=prefix, frozen=frozen)
    print(f"wrote {prefix}.h, {prefix}.c, {prefix}_example.c and CMakeLists.txt in {out}")
    print(f"RAM:   {needs.ram:,} bytes for each {prefix}_agent")
    print(
        f"flash: about {needs.data + needs.code:,} bytes: {needs.data:,} of data, "
        f"and about {needs.code:,} of code on a Cortex-M4F at -Os"
    )
    if not frozen:
        print(f"dump:  {needs.dump:,} bytes")
