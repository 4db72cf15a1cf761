"""Writing an export's files, and how a later export knows them for its own."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from oaktd_fast.export import templating
from oaktd_fast.storage.atomic import flush_to_disk

_BANNERS = dict.fromkeys((".txt", ".properties", ".py", ".yaml"), "# {}\n") | {".json": '{{\n  "description": "{}",\n'}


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


def _controllers(folder: Path, prefix: str) -> list[str]:
    """`prefix`, and those of earlier exports to the same folder."""
    headers = [path for path in folder.glob("*.h") if path.stem.isascii() and path.stem.isidentifier()]
    others = {path.stem for path in headers if is_ours(path) and path.with_suffix(".c").exists()} - {prefix}
    for other in others:
        if other.upper() == prefix.upper() or f"{other}_example" == prefix or f"{prefix}_example" == other:
            raise ValueError(f"prefix {prefix!r} clashes with {other!r}, which {folder} already holds; choose another")
    return sorted({prefix, *others})


def manifests(names: list[str], folder: Path, prefix: str) -> dict[str, str]:
    """The text of the files that list all the controllers in `folder`, with the one that is about to join them."""
    controllers = _controllers(folder, prefix)
    values = {
        "name": controllers[0],
        "controllers": " ".join(controllers),
        "headers": ",".join(f"{name}.h" for name in controllers),
        "quoted_headers": ", ".join(f'"{name}.h"' for name in controllers),
    }
    return {name: templating.fill(templating.read(name), values) for name in names}


def write_all(out: Path, files: Mapping[str, str]) -> None:
    """Write every file in full before any is put in place."""
    for name in files:
        if os.path.lexists(out / name) and not is_ours(out / name):
            raise ValueError(f"{out / name} is not from an earlier export, so it was left alone; use another folder")
    folders = {folder for name in files for folder in (out / name).parents}
    missing = sorted((folder for folder in folders if not folder.exists()), key=lambda folder: -len(folder.parts))
    try:
        for name in files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=out) as staging:
            for place, (name, text) in enumerate(files.items()):
                with open(Path(staging, str(place)), "w", encoding="ascii", newline="\n") as file:
                    file.write(banner(name) + text)
                    file.flush()
                    flush_to_disk(file.fileno())
            for place, name in enumerate(files):
                os.replace(Path(staging, str(place)), out / name)
    except BaseException as error:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(out)) from error
        raise
