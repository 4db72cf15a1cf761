"""How an earlier release's firmware would have described the Agent that is being exported today."""

from collections.abc import Callable, Mapping
from typing import Any

from oaktd_fast.config import Config, settings_of
from oaktd_fast.storage.schema import Header

# Weights give the same values only where these are the same. The other numbers only steer learning.
_SHAPING_SETTINGS = ("capacity", "gamma", "sharpness", "action_levels")
_SHAPING_CONSTANTS = ("width", "additive", "hat_slope", "line")


def descriptions(
    header: Header,
    constants: Mapping[str, Any],
    old_defaults: Mapping[str, Any],
    old_constants: Callable[[Header], Mapping[str, Any]],
) -> list[Header]:
    """The first has the same numbers as `header` and `constants`, as when the old checkpoint is exported again.

    A second has that release's defaults in place of today's, as when the script that made the old firmware is rerun.
    """

    def described(settings: Mapping[str, Any], kept: Mapping[str, Any]) -> Header:
        old = header | {"config": {name: settings.get(name, default) for name, default in old_defaults.items()}}
        return old | {"constants": {name: kept.get(name, value) for name, value in old_constants(old).items()}}

    given, defaults = header["config"], settings_of(Config())
    same = described(given, constants)
    rerun = described({name: value for name, value in given.items() if value != defaults.get(name)}, {})
    shaping = [("config", name) for name in _SHAPING_SETTINGS] + [("constants", name) for name in _SHAPING_CONSTANTS]
    alike = all(same[part][name] == rerun[part][name] for part, name in shaping)
    return [same, rerun] if alike and rerun != same else [same]
