"""`oaktd export`."""

from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.agent import Agent
from oaktd_fast.cli.margins import margins_text
from oaktd_fast.cli.run_directory import find_checkpoint
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.export import fit_ram, names, targets
from oaktd_fast.export.project import export
from oaktd_fast.export.sources import exportable
from oaktd_fast.loop.resume import check_period
from oaktd_fast.regulator import Regulator


def run(
    checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")],
    /,
    out: Annotated[Path, tyro.conf.arg(metavar="PATH")],
    prefix: str = names.DEFAULT,
    frozen: bool = False,
    target: Annotated[str, tyro.conf.arg(metavar="{" + ",".join(targets.NAMES) + "}")] = "cmake",
    explore: bool = True,
    self_test: bool = False,
    ram: Annotated[int | None, tyro.conf.arg(metavar="BYTES")] = None,
    period: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = None,
) -> None:
    """Write a checkpoint as C99 that goes on learning, with an example and the files that build it.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
        out: The folder for the files, or for an FMU its file.
        prefix: The name of the files, and the start of every public name in them.
        frozen: Learn nothing, and keep the weights in flash.
        target: What to wrap the C in.
        explore: With --no-explore an Agent always takes the greedy action, and still learns.
        self_test: Add PREFIX_self_test, which replays vectors from Python. An Arduino library always has it.
        ram: Drop an Agent's most redundant centres until the controller's struct fits in this many bytes.
        period: The seconds in a tick, if the checkpoint does not say. ESPHome and an FMU keep to it.
    """
    learner, notes = exportable(find_checkpoint(checkpoint)), []
    if period is not None:
        check_period(learner, period)
        learner.period = period if learner.period is None else learner.period
    if ram is not None:
        smaller, changed, checked = fit_ram(learner, ram, frozen=frozen)
        if checked and isinstance(learner, Agent):
            notes.append(
                f"kept {len(smaller.centers):,} of {len(learner.centers):,} centres; the greedy action changed in "
                f"{changed:,} of {checked:,} states among them ({changed / checked:.1%})"
            )
        elif isinstance(learner, Regulator) and smaller is not learner:
            notes.append(f"to fit in {ram:,} bytes, it has room for {RegulatorView(smaller).plan.capacity} centres")
        else:
            notes.append(f"it fits in {ram:,} bytes with all that it has learnt; no action changed")
        if isinstance(learner, Agent) and smaller.config.recovery != learner.config.recovery:
            notes.append("there is no room for a restore point, so after a sensor's fault it has to learn again")
        learner = smaller
    if isinstance(learner, Regulator):
        if RegulatorView(learner).trusted:
            notes.append(f"margins: {margins_text(learner)}")
        else:
            notes.append(
                "its model is not proven, and frozen it cannot learn a better one: it may never take charge"
                if frozen
                else "its model is not proven yet, so on the device it will probe the plant before it takes charge"
            )
    elif explore and learner.exploring and not frozen:
        notes.append("it still explores on the device, so some of its actions are random; --no-explore stops that")
    needs, summary = export(learner, out, prefix, frozen, target, explore, self_test)
    print(summary)
    print(
        f"RAM:   {needs.ram:,} bytes for each {prefix}_{type(learner).__name__.lower()}; "
        f"up to {needs.ram + needs.data:,} on AVR and ESP8266, which keep constant data in RAM"
    )
    print(
        f"flash: about {needs.data + needs.code:,} bytes: {needs.data:,} of data, "
        f"and about {needs.code:,} of code on a Cortex-M4F at -Os"
    )
    if not frozen:
        print(f"dump:  {needs.dump:,} bytes")
    for note in notes:
        print(note)
