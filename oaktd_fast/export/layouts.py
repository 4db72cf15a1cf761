"""Which files an export writes for each target, and how a later export knows them."""

from pathlib import Path
from typing import Literal

from oaktd_fast.export import templating

Target = Literal["cmake", "arduino"]

_MANIFESTS = {"cmake": ["CMakeLists.txt"], "arduino": ["library.properties", "library.json"]}
_BANNERS = {".txt": "# {}\n", ".properties": "# {}\n", ".json": '{{\n  "description": "{}",\n'}


def banner(name: str) -> str:
    """The start of each file."""
    path = Path(name)
    words = f"{path.name}: written by `oaktd export`, which will overwrite it."
    return _BANNERS.get(path.suffix, "/* {} */\n").format(words)


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, encoding="ascii", errors="replace") as file:
        return file.read(len(banner(path.name))) == banner(path.name)


def sources(target: Target, prefix: str) -> dict[str, str]:
    """The template of each of a controller's own files, by its path in the folder."""
    if target == "cmake":
        return {f"{prefix}.h": "oaktd.h", f"{prefix}.c": "oaktd.c", f"{prefix}_example.c": "example.c"}
    if prefix.lower() == "arduino":
        raise ValueError(f"prefix {prefix!r} would hide Arduino.h; choose another")
    sketches = {f"{prefix}_control": "sketch.ino", f"{prefix}_self_test": "self_test.ino"}
    examples = {f"examples/{name}/{name}.ino": template for name, template in sketches.items()}
    return {f"src/{prefix}.h": "oaktd.h", f"src/{prefix}.c": "oaktd.c", **examples}


def _controllers(folder: Path, prefix: str) -> list[str]:
    """`prefix`, and those of earlier exports to the same folder."""
    headers = [path for path in folder.glob("*.h") if path.stem.isascii() and path.stem.isidentifier()]
    others = {path.stem for path in headers if is_ours(path) and path.with_suffix(".c").exists()} - {prefix}
    for other in others:
        if other.upper() == prefix.upper() or f"{other}_example" == prefix or f"{prefix}_example" == other:
            raise ValueError(f"prefix {prefix!r} clashes with {other!r}, which {folder} already holds; choose another")
    return sorted({prefix, *others})


def manifests(target: Target, out: Path, prefix: str) -> dict[str, str]:
    """The text of the files that list all the controllers in `out`."""
    for other, (first, *_) in _MANIFESTS.items():
        if other != target and is_ours(out / first):
            raise ValueError(f"{out} holds an export for the target {other}; use another folder for {target}")
    controllers = _controllers(out if target == "cmake" else out / "src", prefix)
    values = {
        "name": controllers[0],
        "controllers": " ".join(controllers),
        "headers": ",".join(f"{name}.h" for name in controllers),
        "quoted_headers": ", ".join(f'"{name}.h"' for name in controllers),
    }
    return {name: templating.fill(templating.read(name), values) for name in _MANIFESTS[target]}
