"""Reading back what a Runner recorded."""

import os
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.logs.stretches import Floats
from oaktd_fast.logs.table import open_table
from oaktd_fast.support import record_columns as C


class Record(NamedTuple):
    times: Floats  # seconds since 1970
    signals: dict[str, Floats]  # by column, in the file's order; NaN where a cell is empty
    in_charge: NDArray[np.intp]  # places in WHO
    faulty: NDArray[np.bool_]
    last_fault: str | None
    late: Floats  # seconds from when a tick was due until its output was written


def looks_like_record(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        header = file.readline(1 << 20).decode(errors="replace")
    return C.TIME in header and C.IN_CHARGE in header


def read_record(path: str | os.PathLike[str], last: float | None = None) -> Record:
    """Its whole rows, or those of the `last` so many seconds. The loop may be adding to the file."""
    with open_table(path, [C.TIME, *C.TAIL]) as table:
        time, who, fault, jitter, _, cycle = map(table.find, [C.TIME, *C.TAIL])
        times, *timing = table.numbers([time, jitter, cycle], blank_ok=True).T
        keep = np.isfinite(times + timing[0] + timing[1])
        keep[-1] &= not table.ends_in_mid_line
        if not keep.any():
            raise ValueError(f"{path} has no whole row yet")
        if last is not None:
            keep &= times >= times[keep][-1] - last
        signals = table.numbers(range(time + 1, who), blank_ok=True)[keep]
        in_charge = table.floats(who, f"coalesce(list_position({list(C.WHO)}, cell), 0) - 1").astype(np.intp)
        faulty = keep & (table.floats(fault, "cell <> ''") == 1)
        message = table.select(fault, "cell", f"line = {np.flatnonzero(faulty)[-1] + 1}")[0] if faulty.any() else None
    named = dict(zip(table.names[time + 1 : who], signals.T, strict=True))
    return Record(times[keep], named, in_charge[keep], faulty[keep], message, (timing[0] + timing[1])[keep] / 1e9)
