"""Reading back what a Runner recorded."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.linear.loops import Floats
from oaktd_fast.logs.table import Table, open_table
from oaktd_fast.support import record_columns as C

_ALWAYS = [C.TIME, C.IN_CHARGE, *C.TAIL]


class Record(NamedTuple):
    times: Floats  # seconds since 1970
    signals: dict[str, Floats]  # by column, in the file's order; NaN where a cell is empty
    in_charge: NDArray[np.intp]  # places in WHO
    modes: NDArray[np.intp]  # places in Mode, or -1 where the record has none
    alarms: NDArray[np.intp]  # likewise, in Alarm
    faulty: NDArray[np.bool_]
    last_fault: str | None
    late: Floats  # seconds from when a tick was due until its output was written


def looks_like_record(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        header = file.readline(1 << 20).decode(errors="replace")
    return C.TIME in header and C.IN_CHARGE in header


def _places(table: Table, column: int, words: Iterable[str]) -> NDArray[np.intp]:
    return table.floats(column, f"coalesce(list_position({[str(word) for word in words]}, cell), 0) - 1").astype(
        np.intp
    )


def read_record(path: str | os.PathLike[str], last: float | None = None) -> Record:
    """Its whole rows, or those of the `last` so many seconds. The loop may be adding to the file."""
    with open_table(path, _ALWAYS) as table:
        time, who, fault, jitter, _, cycle = map(table.find, _ALWAYS)
        times, *timing = table.numbers([time, jitter, cycle], blank_ok=True).T
        keep = np.isfinite(times + timing[0] + timing[1])
        keep[-1] &= not table.ends_in_mid_line
        if not keep.any():
            raise ValueError(f"{path} has no whole row yet")
        if last is not None:
            ago = times[keep][-1] - times  # which is negative before a point at which the clock was set back
            keep[: 1 + np.flatnonzero(keep & ((ago > last) | (ago < 0))).max(initial=-1)] = False
        signals = table.numbers(range(time + 1, who), blank_ok=True)[keep]
        status = [_places(table, who, C.WHO), *np.full((2, len(keep)), -1)]
        if table.names[who + 1 : fault] == [C.MODE, C.ALARM]:
            status[1:] = _places(table, who + 1, Mode), _places(table, who + 2, Alarm)
        faulty = keep & (table.floats(fault, "cell <> ''") == 1)
        message = table.select(fault, "cell", f"line = {np.flatnonzero(faulty)[-1] + 1}")[0] if faulty.any() else None
    named = dict(zip(table.names[time + 1 : who], signals.T, strict=True))
    in_charge, modes, alarms = (column[keep] for column in status)
    return Record(
        times[keep], named, in_charge, modes, alarms, faulty[keep], message, (timing[0] + timing[1])[keep] / 1e9
    )
