"""A study's folder: results/KEY.json for each finished run, and study.json, which names the runs of the last study."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.study.plan import Run
from oaktd_fast.study.runner import Result

VERSION = 1
INDEX = "study.json"
_CURVES = {"step", "return", "centers"}


class Group(NamedTuple):
    """The finished runs of one method on one task, out of those planned."""

    method: str
    task: str
    planned: int
    results: list[Result]


def _write(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    text = json.dumps({"format": f"oaktd-{kind}", "version": VERSION, **content}, allow_nan=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, f"{text}\n".encode())


def _read(path: Path, kind: str) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or content.get("format") != f"oaktd-{kind}":
        raise ValueError("it was not written by `oaktd study`")
    if content["version"] != VERSION:
        raise ValueError(f"it has version {content['version']}, and this release reads {VERSION}; upgrade oaktd-fast")
    return content


def save_result(folder: Path, run: Run, result: Result) -> None:
    content = {"key": run.key, "run": dataclasses.asdict(run), **result._asdict()}
    _write(folder / "results" / f"{run.key}.json", "run", content)


def load_result(folder: Path, key: str) -> Result | None:
    """None if the run has not finished, or its file is damaged."""
    try:
        content = _read(folder / "results" / f"{key}.json", "run")
        curves = content["curves"]
        whole = set(curves) >= _CURVES and all(len(curve) == len(curves["step"]) > 0 for curve in curves.values())
        if whole and content["key"] == key and all(math.isfinite(x) for curve in curves.values() for x in curve):
            return Result(curves, float(content["cpu_seconds"]))
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        pass
    return None


def save_index(folder: Path, runs: Mapping[tuple[str, str], list[Run]]) -> None:
    """`runs` has the runs of each method and task."""
    if (folder / INDEX).exists():
        _read_index(folder)  # so that no one else's file is replaced
    groups = [{"method": m, "task": t, "runs": [run.key for run in group]} for (m, t), group in runs.items()]
    _write(folder / INDEX, "study", {"groups": groups})


def _read_index(folder: Path) -> list[tuple[str, str, list[str]]]:
    try:
        groups = _read(folder / INDEX, "study")["groups"]
        return [(str(group["method"]), str(group["task"]), list(group["runs"])) for group in groups]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read {folder / INDEX}: {error}") from error


def load_groups(folder: Path) -> list[Group]:
    return [
        Group(method, task, len(keys), [result for key in keys if (result := load_result(folder, key))])
        for method, task, keys in _read_index(folder)
    ]
