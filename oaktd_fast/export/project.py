"""What an export is asked for, and what it needs of a device."""

import numbers
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oaktd_fast.agent import Agent
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import View
from oaktd_fast.export import names, targets
from oaktd_fast.export.shrink import FEWEST_CENTERS, Shrunk, shrink, without_restore_point
from oaktd_fast.export.shrink_regulator import shrink_regulator
from oaktd_fast.export.sources import Exportable, exportable, source_of
from oaktd_fast.regulator import Regulator
from oaktd_fast.spaces import as_flag


class Footprint(NamedTuple):
    """What an exported controller needs, in bytes."""

    ram: int  # the size of the struct
    data: int  # flash for constant tables
    code: int  # flash for code: an estimate, for a Cortex-M4F at -Os
    dump: int  # OAKTD_DUMP_BYTES, or 0 if frozen


def fit_ram(agent: Exportable, ram: int, *, frozen: bool = False) -> Shrunk:
    """A learner, or the checkpoint of one, with as many of its centres as let its C struct fit in `ram` bytes.

    An Agent's most redundant centres go, and the weights of the rest are fitted again. So does its restore point, if
    that would crowd them out. A Regulator's least visited go. The original does not change.
    """
    if not isinstance(ram, numbers.Integral) or isinstance(ram, bool) or ram < 1:
        raise ValueError(f"ram must be a whole number of bytes from 1 up, not {ram!r}")
    learner = exportable(agent)
    source = source_of(learner, names.DEFAULT, as_flag(frozen, "frozen"), False)
    if isinstance(learner, Agent):
        if not frozen and source.ram_with(min(FEWEST_CENTERS, learner.config.capacity)) > ram:
            learner = without_restore_point(learner)
            source = source_of(learner, names.DEFAULT, False, False)
        return shrink(learner, int(ram), source.ram_with)
    if isinstance(learner, Regulator):
        return shrink_regulator(learner, int(ram), source.ram_with)
    if source.ram > ram:
        raise ValueError(f"this {source.LEARNER} needs {source.ram:,} bytes of RAM, and cannot be made smaller")
    return Shrunk(learner, 0, 0)


def export_c(
    agent: Exportable,
    out: str | os.PathLike[str],
    *,
    prefix: str = names.DEFAULT,
    frozen: bool = False,
    target: str = "cmake",
    explore: bool = True,
    self_test: bool = False,
) -> Footprint:
    """Write a learner, or the checkpoint of one, to the folder `out` as C99 that goes on learning.

    `prefix` names the files and starts every public name in them. With `frozen`, the C learns nothing,
    and its weights stay in flash. `target` is what the C is wrapped in: "cmake", "arduino", "esphome", or "fmu",
    for which `out` is a file. With `explore=False`, an Agent or a Planner starts with exploring switched off.
    The learner does not change.
    """
    return export(agent, out, prefix, frozen, target, explore, self_test)[0]


def export(
    agent: Exportable, out: str | os.PathLike[str], prefix: str, frozen: bool, target: str, explore: bool, tested: bool
) -> tuple[Footprint, str]:
    """`export_c`, and a line that says what was written."""
    names.check_prefix(prefix)
    frozen, tested, learner = as_flag(frozen, "frozen"), as_flag(tested, "self_test"), exportable(agent)
    if not as_flag(explore, "explore") and not frozen:
        if isinstance(learner, Regulator):
            if not RegulatorView(learner).trusted:
                raise ValueError("this regulator must still probe, to prove its model; let it learn more, or freeze it")
        else:
            learner = View(learner).copy(exploring=np.array(0, np.int64))
    source, summary = targets.write(target, targets.Order(learner, Path(out), prefix, frozen, tested))
    return Footprint(source.ram, source.data_bytes, source.code_bytes, source.dump_bytes), summary
