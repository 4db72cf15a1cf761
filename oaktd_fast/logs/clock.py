"""A log's time stamps, as seconds.

A stamp is split into its clock and the rest. The clock is arithmetic. The rest, a date and a zone, takes few values,
so dateutil reads each of them once.
"""

import datetime
import re

import numpy as np

from oaktd_fast.linear.loops import Floats
from oaktd_fast.logs.table import NUMBER, Table, without_unit
from oaktd_fast.support.extras import require

_HOUR, _DAY = 3600.0, 86_400.0
_UNITS = {
    r"ns|nanos\w*": 1e-9,
    r"[uµμ]s|[uµμ]sec|micros\w*": 1e-6,
    r"ms|msecs?|millis\w*": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": _HOUR,
    r"d|days?|date|datetime": _DAY,  # a spreadsheet counts dates in days
}
_TIME_NAME = (
    r"_?(elapsed|date)?[ _/-]?time[ _-]?(stamp)?([ _,/-]+\w+)?|elapsed\w*|millis|micros|sec|seconds|minutes"
    r"|last_changed|last_updated"
    r"|(?-i:ts?)|t_\w?s"  # a capital T is a temperature
)
_RECENT = 1e9, 3e9  # seconds since 1970
_SERIALS = 30_000, 70_000  # days since 1900
_SOME_DAY = datetime.datetime(2000, 1, 1)  # for what a date leaves out
_MOST_DATES = 20_000
_PARTS = r"""regexp_extract(cell, '^(.*?)(\d+):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?[\s\x{202f}]*([AaPp][Mm])?(.*)$',
    ['day', 'a', 'b', 'c', 'fraction', 'half', 'zone'])"""
_FIELDS = (
    "parts.a",
    "parts.b",
    "parts.c",
    "'0.' || parts.fraction",
    "list_position(['am', 'pm'], lower(parts.half)) - 1",
)
# A clock with no colons: after a date, or alone with marks of its own.
_NO_COLONS = (
    r"(?:(20\d\d[01]\d[0-3]\d)[T_ -]?|(\d+[-./]\d+[-./]\d+)[T_ -]|)"
    r"([0-2]\d)[-._]?([0-5]\d)[-._]?([0-5]\d)(\.\d+|)"
)
_COUNT = re.compile(r"[-+]?[\d\s']*[.,]?[\d,]+([eE][-+]?\d+)?\s*[^\W\d]*")  # a number, and perhaps its unit


def _sample(table: Table, column: int) -> list[str]:
    return table.select(column, "cell", f"cell <> '' AND line % {table.rows // 200 + 1} = 0").tolist()


def time_column(table: Table, taken: list[int]) -> int | None:
    """The one named like a time, or else one with a clock that runs, a first in units of time, or the date."""
    free = [k for k in range(len(table.names)) if k not in taken]
    named = (k for k in free if re.fullmatch(_TIME_NAME, without_unit(table.names[k]), re.IGNORECASE))
    clocks = (k for k in free[:20] if len({x for x in _sample(table, k) if re.search(r"\d:\d\d", x)}) > 2)
    timed = (k for k in free[:1] if k == 0 and re.search(r"[(\[](m?s|sec|min|h)[)\]]$", table.names[k]))
    return next((k for found in (named, clocks, timed, [_date_column(table)]) for k in found if k in free), None)


def _date_column(table: Table) -> int | None:
    return next((k for k, name in enumerate(table.names) if without_unit(name).lower() == "date"), None)


def _counted(table: Table, column: int) -> Floats:
    """Plain numbers, in the unit that the column's name or its cells give."""
    values, name = table.numbers([column])[:, 0], table.names[column]
    words, least = re.findall(r"[^\W\d_]+", f"{name} {table.units.get(column, '')}".lower()), np.nanmin(values)
    unit = next((size for pattern, size in _UNITS.items() for word in words if re.fullmatch(pattern, word)), None)
    if unit is None or (unit == _DAY and least > _SERIALS[1]):
        unit = next((size for size in (1, 1e-3, 1e-6, 1e-9) if _RECENT[0] < least * size < _RECENT[1]), None)
    if unit is None and _SERIALS[0] < least < _SERIALS[1] and np.nanmedian(np.abs(np.diff(values))) < 0.0009:
        table.notes.append(f"{name!r} is taken to hold a spreadsheet's dates, which count days")
        unit = _DAY
    if unit is None:
        table.notes.append(f"{name!r} names no unit, so it is taken to be in seconds")
    return values * (unit or 1.0)


def _midnight(day: str, zone: str, day_first: bool) -> float:
    """Of a date, in a zone given by its offset. A zone's name counts as UTC here."""
    offset, year = re.search(r"[-+]\d[\d:]*", zone), re.search(r"(?<![-+\d])\d{4}", zone)  # C puts the year last
    text = f"{day.removesuffix('T').strip('[ ,_-')} {year[0] if year else ''} 00:00{offset[0] if offset else ''}"
    try:
        stamp = require("dateutil.parser", "logs").parse(
            text, default=_SOME_DAY, dayfirst=day_first and not re.match(r"\W*\d{4}", day)
        )
    except (ValueError, OverflowError):
        return np.nan
    return (stamp if offset else stamp.replace(tzinfo=datetime.UTC)).timestamp() if re.search(r"\d", day) else np.nan


def _across_zones(values: Floats, zones: Floats) -> Floats:
    """Where the zone's name changes, summer time has begun or ended, and the clock has moved by an hour."""
    steps = np.diff(values)
    jumps = _HOUR * np.clip(np.rint((steps - np.nanmedian(steps)) / _HOUR), -1, 1) * (np.diff(zones) != 0)
    return values - np.r_[0, np.nancumsum(jumps)]


def _dated(table: Table, column: int, day: str, clock: Floats) -> Floats:
    """`day` is the SQL for each row's date. A date with no clock is its midnight."""
    places, texts = table.categories(column, f"{day} || chr(9) || parts.zone", _MOST_DATES)
    days, clock = [each.partition("\t")[::2] for each in texts], np.nan_to_num(clock)
    readings = [np.array([_midnight(*each, day_first) for each in days])[places] + clock for day_first in (False, True)]
    # Only intervals matter. Where 01/02 has two readings, they differ at midnight, and the wrong one jumps a month.
    values = min(readings, key=lambda each: (np.isnan(each).sum(), np.abs(np.diff(each[np.isfinite(each)])).sum()))
    names = ["".join(re.findall(r"^\W*([A-Z]{3,5})\W*$", zone)) for _, zone in days]
    return _across_zones(values, np.unique(names, return_inverse=True)[1][places]) if any(names) else values


def _counts_minutes(table: Table, column: int, as_hours: Floats, period: float | None) -> bool:
    """Whether a clock of two numbers, with no date, is mm:ss."""
    name, known = table.names[column], as_hours[np.isfinite(as_hours)]
    if said := re.search(r"(?i)\b(h+:m+|m+:s+)\b", name):
        return said[1][0] in "mM"
    if table.example(column, "parts.fraction <> ''"):
        return True
    if known.max() > _DAY or known[0] >= _HOUR:  # a time of day has no such hour, and a stopwatch no such start
        minutes = bool(known.max() > _DAY)
    elif period:
        minutes = period < np.ptp(known) / len(known) / 60**0.5
    else:
        raise ValueError(
            f"{table.path} has {table.example(column, 'line > 1')}, which may be mm:ss or hh:mm; "
            f"give --period, or name the column '{name} (mm:ss)' or '{name} (hh:mm)'"
        )
    table.notes.append(f"{name!r} is taken as {'mm:ss' if minutes else 'hh:mm'}; its name can say (mm:ss) or (hh:mm)")
    return minutes


def _clocked(table: Table, column: int, period: float | None) -> Floats:
    table.split(column, "parts", _PARTS)
    first, second, third, fraction, afternoon = (table.floats(column, f"TRY_CAST({x} AS DOUBLE)") for x in _FIELDS)
    hours, fraction = np.where(np.isfinite(afternoon), first % 12 + 12 * afternoon, first), np.nan_to_num(fraction)
    clock, turn = _HOUR * hours + 60 * second + np.nan_to_num(third) + fraction, _DAY
    own = "(CASE WHEN parts.a = '' THEN cell ELSE parts.day END)"
    if 2 * table.select(column, "count(*)", f"regexp_matches({own}, '\\d')")[0] > np.isfinite(clock).sum():
        return _dated(table, column, own, clock)
    if (date := _date_column(table)) is not None and date != column:
        return _dated(table, column, table.beside(column, date), clock)
    if not (known := np.isfinite(clock)).any():
        return clock
    if np.isnan(third).all() and np.isnan(afternoon).all() and _counts_minutes(table, column, clock, period):
        clock, turn = 60 * first + second + fraction, _HOUR
    if clock[known].max() <= turn:  # a clock that goes past its turn does not wrap
        clock[known] = np.unwrap(clock[known], 0.75 * turn, period=turn)
    return clock


def _lacks_colons(sample: list[str]) -> bool:
    """Whether they are clocks such as 13-05-00. In a date such as 13.05.24, it is the first number that runs."""
    found = [
        match
        for cell in sample
        if not re.fullmatch(r"\d{1,9}(\.\d*)?", cell) and (match := re.fullmatch(_NO_COLONS, cell))
    ]
    runs = len({match[5] for match in found}) > len({match[3] for match in found})
    return 2 * len(found) > len(sample) and bool(found[0][1] or found[0][2] or runs)


def seconds(table: Table, column: int, period: float | None = None) -> Floats:
    """The time of each row, or NaN. `period` may settle what the stamps leave open."""
    if _lacks_colons(_sample(table, column)):
        table.rewrite(column, f"'^{_NO_COLONS}$'", r"\1\2 \3:\4:\5\6")
    sample = _sample(table, column)
    counted = 2 * sum(bool(_COUNT.fullmatch(cell)) for cell in sample) > len(sample)
    values = _counted(table, column) if counted else _clocked(table, column, period)
    if 2 * np.isfinite(values).sum() < max(table.select(column, "count(*)", "cell <> ''")[0], 1):
        odd = f"regexp_matches(cell, '\\d') AND {NUMBER} IS NULL"
        example = table.example(column, odd) or table.example(column, "true")
        raise ValueError(
            f"{table.path} has {example}, which is not a time; write times as seconds or as 2024-01-31 13:05:00, "
            "or name another column with --time, or none with --time ''"
        )
    return values
