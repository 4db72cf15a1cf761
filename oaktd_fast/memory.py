"""An agent's buffer: set up from a Config, copied out, and put back."""

import dataclasses
import math
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast import tuning
from oaktd_fast.config import Config, Features, Update
from oaktd_fast.layout import FIELDS, KNOTS, MAGIC, QUERY_SLOT, Buffer
from oaktd_fast.machine import cache
from oaktd_fast.storage.schema import Entry

Arrays = dict[str, NDArray[Any]]
RAW_LIMIT = 1e15  # on readings and rewards that are not scaled, so that their products stay finite

# Without attention a kernel must be narrow to tell states apart; with it, the softmax does that.
_DEFAULT_WIDTH = {"attention": 6.0, "dropout": 2.0}
_FEW_SENSORS = 12  # past this, the additive features shrink, or together they would drown the centres
# Under a short horizon, the gaps between actions are large beside the TD errors. So these grow as
# the horizon, 1 / (1 - gamma), falls from 50 steps to 10.
_FOR_SHORT_HORIZONS = ("temperature", "advantage", "trace_cut", "margin")
# Weights mean something only under the constants that they were learnt with, so those are saved too.
_CONSTANTS = (*tuning.CONSTANTS, "width", "additive", "temperature")
_SAVED = [name for name, field in FIELDS.items() if field.role == "state" or name in _CONSTANTS]


class Blueprint(NamedTuple):
    """All that fixes the size of a buffer and the code that runs on it."""

    config: Config
    sensors: int
    actions: int
    lookahead: bool  # state values, not action values

    def sizes(self) -> dict[str, int]:
        config = self.config
        capacity, fixed = config.capacity, KNOTS * self.sensors if config.additive and config.rule != "paper" else 0
        if config.features in ("tiles", "linear"):
            capacity, fixed = 0, config.tile_weights if config.features == "tiles" else self.sensors
        return {
            "sensors": self.sensors,
            "channels": self.sensors + 1,
            "actions": self.actions,
            "heads": 1 if self.lookahead else self.actions,
            "capacity": capacity,
            "fixed": fixed,
            "span": fixed + capacity,
            "factor": capacity if config.dictionary == "ald" else 0,
            "corrected": fixed + capacity if config.update in ("tdc", "gtd2") else 0,
            "slots": QUERY_SLOT + 1,
        }

    def method(self) -> dict[str, int]:
        """The fields that choose among methods. All are 0 for the default."""
        config, paper = self.config, self.config.rule == "paper"
        return {
            "features": typing.get_args(Features).index(config.features),
            "update": typing.get_args(Update).index(config.update),
            "ald": config.dictionary == "ald",
            "paper": paper,
            "lookahead": self.lookahead,
            "textbook": paper or self.lookahead,
            "raw": paper or config.features == "linear",
        }

    def build(self) -> Any:
        """The compiled entry for this method, from the cache if it is there."""
        return cache.build(self.config.dtype, any(self.method().values()))[0]


def _settings(plan: Blueprint) -> dict[str, Any]:
    config = plan.config
    values = {**dataclasses.asdict(config), **tuning.CONSTANTS, **plan.sizes(), **plan.method()}
    values |= {
        "magic": MAGIC,
        "min_radius": config.radius,
        "additive": config.additive * min(1, _FEW_SENSORS / plan.sensors),
        "width": config.width or _DEFAULT_WIDTH.get(config.features, 1.0),
        "sigma_d": config.sigma_d or config.sigma,
        "input_limit": RAW_LIMIT if values["raw"] else np.finfo(np.float64).max,
        "divergence": 1e100 if config.dtype == "float64" else 1e15,
        "array_type": id(np.ndarray),
        "scalar_types": (id(float), id(np.float64), id(np.float32)),
        **{f"{name}_type": id(np.dtype(name)) for name in ("float32", "float64", "int8", "bool")},
    }
    values |= {name: values[name] * min(max(50 * (1 - config.gamma), 1), 5) for name in _FOR_SHORT_HORIZONS}
    if config.rule == "paper":
        values |= {"temperature": 0, "additive": 0, "averaging": 0, "residual": 1, "trace_cut": 1}
    return values


def allocate(plan: Blueprint, seed: int | None, bounds: tuple[NDArray[Any], NDArray[Any]] | None = None) -> Buffer:
    """A buffer that has learnt nothing. Only the paper's rule uses `bounds`."""
    config, buffer, settings = plan.config, Buffer(plan.sizes(), plan.config.dtype), _settings(plan)
    for name, field in FIELDS.items():
        if field.role in ("setting", "method") and name not in ("entry", "knots", "vacant"):
            buffer[name] = settings[name]
    buffer["entry"] = plan.build().address
    buffer.padded["vacant"][:] = math.inf
    buffer.padded["knots"][:] = 1e9  # beyond the last knot, every hat is 0
    buffer.padded["knots"][: KNOTS - 1] = np.linspace(-0.5, 0.5, KNOTS - 1)
    buffer["rng"] = np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)[0]
    buffer["action"] = -1
    for name in ("learning", "exploring", "reward_unit", "relevance", "rho", "attention_total"):
        buffer[name] = 1
    if settings["raw"]:
        buffer["inverse_span"] = 1
    if config.rule == "paper":
        # MNC's test, 2 - 2k > mu1, as a distance. It is never 0, since novelty is measured in it.
        buffer["radius"] = max(settings["sigma_d"] * math.sqrt(-2 * math.log1p(-config.mu1 / 2)), 1e-150)
        if bounds is not None and config.features != "linear":
            buffer["middle"], buffer["inverse_span"] = (bounds[0] + bounds[1]) / 2, 1 / (bounds[1] - bounds[0])
    else:
        buffer["radius"] = config.radius * (1 + settings["radius_boost"])
    return buffer


def saved_views(buffer: Buffer) -> Arrays:
    """Views of all that a checkpoint holds. What queries write is left out."""
    return {name: buffer[name][:QUERY_SLOT] if "slots" in FIELDS[name].shape else buffer[name] for name in _SAVED}


def saved_entries(plan: Blueprint) -> dict[str, Entry]:
    """The kind and shape of all that a checkpoint holds."""
    sizes = plan.sizes() | {"slots": QUERY_SLOT}
    return {name: Entry(FIELDS[name].kind, FIELDS[name].shape).sized(sizes) for name in _SAVED}


def check_state(plan: Blueprint, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Refuse saved state that is impossible. Kernels index by these numbers without looking."""
    sizes = plan.sizes()
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
    limits = {
        "n": (0, sizes["capacity"]),
        "factored": (0, min(sizes["factor"], int(arrays["n"]))),
        "action": (-1, plan.actions - 1),
        "readings_seen": (0, 3),
        **dict.fromkeys(("slot", "wild", "chained", "learning", "exploring", "imitating"), (0, 1)),
        **dict.fromkeys(("steps", "hold"), (0, 2**62)),
        **dict.fromkeys(("radius", "reward_unit"), (math.ulp(0), math.inf)),
    }
    for name, (low, high) in limits.items():
        if not low <= arrays[name] <= high:
            raise ValueError(f"{name} is {arrays[name]}, outside {low} to {high}")


def restore(buffer: Buffer, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Put checked state into a new buffer."""
    for name, view in saved_views(buffer).items():
        view[...] = arrays.get(name, view)
    buffer["vacant"][: buffer["n"]] = 0
