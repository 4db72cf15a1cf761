"""`oaktd new`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import tyro

from oaktd_fast.cli.regulator_flags import NO_OPTIONS, Numbers, Options
from oaktd_fast.regulator import Regulator


def _one_or_all(_flag: str, uses: tuple[tuple[Any, ...], ...]) -> Any:
    numbers = sum(uses, ())
    return None if not numbers else numbers[0] if len(numbers) == 1 else list(numbers)


def _has_nothing_to_lose(path: Path) -> bool:
    with contextlib.suppress(ValueError):
        return not path.exists() or not path.stat().st_size or not Regulator.load(path).steps
    return False


def run(
    low: Numbers,
    high: Numbers,
    span: Numbers,
    period: Annotated[float, tyro.conf.arg(metavar="SECONDS")],
    out: Annotated[Path, tyro.conf.arg(metavar="FILE")],
    sensors: int = 0,
    regulator: Options = NO_OPTIONS,
    overwrite: bool = False,
) -> None:
    """Make a Regulator that has learnt nothing, ready for `oaktd export`. It learns on the plant.

    Args:
        low: The lowest output of each actuator. This and the next four are required.
        high: The highest.
        span: The width of each measurement's working range.
        period: The seconds in a tick.
        out: The checkpoint to write.
        sensors: The number of further readings.
        overwrite: Replace the file even if it has learnt something.
    """
    required = {"low": low, "high": high, "span": span}
    for flag, given in required.items():
        if not any(given):
            raise ValueError(f"--{flag} is required, with at least one value")
    blank = Regulator(
        **{flag: _one_or_all(flag, given) for flag, given in required.items()},
        **regulator.arguments(_one_or_all, _one_or_all),
        period=period,
        sensors=sensors,
    )
    if not overwrite and not _has_nothing_to_lose(out):
        raise ValueError(f"{out} exists, and is not a blank regulator; add --overwrite, or choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    blank.save(out)
    print(f"wrote {out}: a regulator that ticks every {period:g} s, and learns on the plant")
