"""A log's time stamps, as seconds."""

import re

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.logs.table import NUMBER, Table, without_unit

_DAY = 86_400.0
_UNITS = {
    r"ns|nanos\w*": 1e-9,
    r"[uµμ]s|[uµμ]sec|micros\w*": 1e-6,
    r"ms|msecs?|millis\w*": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?|date|datetime": _DAY,  # a spreadsheet counts dates in days
}
_TIME_NAMES = (
    r"(elapsed|date)?[ _/-]?time[ _-]?(stamp)?([ _,/-]+\w+)?|elapsed\w*|t|t_\w?s|millis|micros|sec|seconds|minutes",
    r"date",
)
_DATES = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d", "%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y", "%d/%B/%Y")
_TIMES = ("%H/%M/%S", "%H/%M/%S/%n", "%H/%M", "%I/%M/%S/%p", "%I/%M/%S/%n/%p", "%I/%M/%p")
_FIELDS = r"regexp_replace(cell, '[-/.,:\s\x{202f}]+', '/', 'g')"  # so that one format serves every punctuation


def _read_as(prefix: str) -> str:
    return f"epoch(try_strptime({_FIELDS}, {[prefix + time for time in _TIMES]}))"


_TIME_OF_DAY = _read_as("")
_READINGS = ["epoch(TRY_CAST(cell AS TIMESTAMPTZ))", *(_read_as(f"{date}/") for date in _DATES), _TIME_OF_DAY]


def time_column(table: Table, taken: list[int]) -> int | None:
    """The column whose name says that it is the time. A capital T is a temperature."""
    for pattern in _TIME_NAMES:
        for k, name in enumerate(map(without_unit, table.names)):
            if k not in taken and name != "T" and re.fullmatch(pattern, name, re.IGNORECASE):
                return k
    return None


def _unit(name: str) -> float | None:
    words = re.findall(r"[^\W\d_]+", name.lower())
    return next((size for pattern, size in _UNITS.items() for word in words if re.fullmatch(pattern, word)), None)


def seconds(table: Table, column: int) -> NDArray[np.float64]:
    """The time of each row from any origin, or NaN. Numbers are in the unit that the column's name gives."""
    sample = f"cell <> '' AND line % {table.rows // 200 + 1} = 0"
    plain = table.floats(column, NUMBER, sample)
    if 2 * np.isfinite(plain).sum() >= len(plain):
        values, unit = table.numbers([column])[:, 0], _unit(table.names[column])
        if unit == _DAY and np.nanmin(values) > 1e6:  # a date as a count of seconds
            unit = None
        if unit is None and 30_000 < np.nanmin(values) < 70_000 and np.nanmedian(np.abs(np.diff(values))) < 0.0009:
            table.notes.append(f"{table.names[column]!r} is taken to hold a spreadsheet's dates, which count days")
            unit = _DAY
        if unit is None:
            table.notes.append(f"{table.names[column]!r} names no unit, so it is taken to be in seconds")
        return (values - np.nanmin(values)) * (unit or 1.0)
    counts = [np.isfinite(table.floats(column, reading, sample)).sum() for reading in _READINGS]
    if 2 * max(counts) < len(plain):
        example = table.example(column, "regexp_matches(cell, '\\d')") or table.example(column, "cell <> ''")
        raise ValueError(
            f"{table.path} has {example}, which is not a time; write times as seconds or as 2024-01-31 13:05:00, "
            "or name another column with --time, or none with --time ''"
        )
    # Only intervals matter. Where 01/02 has two readings, they differ at midnight, and the wrong one jumps a month.
    candidates = [reading for reading, count in zip(_READINGS, counts, strict=True) if count == max(counts)]
    readings = [table.floats(column, reading) for reading in candidates]
    values = min(readings, key=lambda values: (np.isnan(values).sum(), np.nanmax(values) - np.nanmin(values)))
    if candidates == [_TIME_OF_DAY]:
        known = np.isfinite(values)
        values[known] = np.unwrap(values[known], period=_DAY)
    return np.round(values - np.nanmin(values), 6)
