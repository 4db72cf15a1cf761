"""Config's fields as flags, and their merging with a settings file."""

import dataclasses
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from oaktd_fast.config import Config
from oaktd_fast.support.settings_file import as_setting, choices_of, read_toml

T = TypeVar("T")
Table = dict[str, Any]


def _flag(field: dataclasses.Field[Any]) -> tuple[str, Any, None]:
    hint = "" if field.default is None else f"(default: {field.default})"
    choices = choices_of(field.name)  # taken as text, so that any case will do, as in a file
    kind: Any = tyro.conf.DisallowNone[typing.cast(Any, str if choices else field.type) | None]  # type: ignore[misc]
    metavar = f"{{{','.join(choices)}}}" if choices else None
    return field.name, Annotated[kind, tyro.conf.arg(metavar=metavar, help_behavior_hint=hint, prefix_name=False)], None


# A flag that was not given is None, so one that equals the default still overrides the file.
# Deriving from Config lets tyro find the help of each field.
SettingFlags: Any = dataclasses.make_dataclass(
    "SettingFlags",
    [_flag(field) for field in dataclasses.fields(Config)],
    bases=(Config,),
    namespace={"__post_init__": lambda self: None, "__doc__": "The fields of Config.", "__module__": __name__},
    frozen=True,
    kw_only=True,
)
NO_FLAGS = SettingFlags()


def resolve(build: Callable[[Table], T], flags: Table, file: Path | None, kept: Table, defaults: Table) -> T:
    """Settings from `flags` over `file` over `defaults`. They may only agree with those a checkpoint has `kept`."""
    flagged = {name: as_setting(name, value) for name, value in flags.items() if value is not None}
    filed = {} if file is None else {name: as_setting(name, value) for name, value in read_toml(file).items()}
    given = filed | flagged
    if changed := [name for name in given if name in kept and given[name] != kept[name]]:
        conflicts = "; ".join(f"{name} is {kept[name]!r} there, not {given[name]!r}" for name in changed)
        raise ValueError(f"--resume cannot change the checkpoint's settings: {conflicts}")
    try:
        return build(defaults | kept | given)
    except ValueError as error:
        raise ValueError(f"{error} (settings from {file}{' and flags' * bool(flagged)})" if filed else error) from None
