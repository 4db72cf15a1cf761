"""`oaktd export`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.cli.run_directory import find_checkpoint
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.export import export_c, fit_ram, layouts, names
from oaktd_fast.export.project import exportable
from oaktd_fast.regulator import Regulator


def run(
    checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")],
    /,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    prefix: str = names.DEFAULT,
    frozen: bool = False,
    target: layouts.Target = "cmake",
    explore: bool = True,
    self_test: bool = False,
    ram: Annotated[int | None, tyro.conf.arg(metavar="BYTES")] = None,
) -> None:
    """Write a checkpoint as C99 that goes on learning, with an example and the files that build it.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
        out: The folder for the files.
        prefix: The name of the files, and the start of every public name in them.
        frozen: Learn nothing, and keep the weights in flash.
        target: A folder with a CMake file, or a library for Arduino and PlatformIO.
        explore: With --no-explore an Agent always takes the greedy action, and still learns.
        self_test: Add PREFIX_self_test, which replays vectors from Python. An Arduino library always has it.
        ram: Drop an Agent's most redundant centres until the controller's struct fits in this many bytes.
    """
    learner, notes = exportable(find_checkpoint(checkpoint)), []
    if ram is not None:
        smaller, changed, checked = fit_ram(learner, ram, frozen=frozen)
        if checked and not isinstance(learner, Regulator):
            notes.append(
                f"kept {len(smaller.centers):,} of {len(learner.centers):,} centres; the greedy action changed in "
                f"{changed:,} of {checked:,} states among them ({changed / checked:.1%})"
            )
        else:
            notes.append(f"it fits in {ram:,} bytes with all that it has learnt; no action changed")
        learner = smaller
    if isinstance(learner, Regulator):
        if not RegulatorView(learner).trusted:
            notes.append(
                "its model is not proven, and frozen it cannot learn a better one: it may never take charge"
                if frozen
                else "its model is not proven yet, so on the device it will probe the plant before it takes charge"
            )
    elif explore and learner.exploring and not frozen:
        notes.append("it still explores on the device, so some of its actions are random; --no-explore stops that")
    needs = export_c(learner, out, prefix=prefix, frozen=frozen, target=target, explore=explore, self_test=self_test)
    if target == "arduino":
        print(f"wrote a library for Arduino and PlatformIO in {out}: src/{prefix}.h, src/{prefix}.c and two examples")
    else:
        print(f"wrote {prefix}.h, {prefix}.c, {prefix}_example.c and CMakeLists.txt in {out}")
    print(
        f"RAM:   {needs.ram:,} bytes for each {prefix}_{type(learner).__name__.lower()}; "
        f"up to {needs.ram + needs.data:,} on AVR, which keeps constant data in RAM"
    )
    print(
        f"flash: about {needs.data + needs.code:,} bytes: {needs.data:,} of data, "
        f"and about {needs.code:,} of code on a Cortex-M4F at -Os"
    )
    if not frozen:
        print(f"dump:  {needs.dump:,} bytes")
    for note in notes:
        print(note)
