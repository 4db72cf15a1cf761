"""One table of the agent's state. It drives allocation, kernels, checkpoints and the C export.

The state is one buffer: a header of 8-byte slots, then the arrays. A number has one slot. An
array has two, for where it starts and for the distance between its rows.
"""

import itertools
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oaktd_fast.config import MAX_BYTES

PAD = 64  # rows that SIMD reads are padded to this many elements, and then by as many again
KNOTS = 16  # additive features for each sensor: 15 hats and a line
QUERY_SLOT = 2  # slots 0 and 1 alternate between the last state and the next
MAGIC = 0x4454_4B41_4F  # "OAKTD"

# What the entry point is asked for: an operation, flags, and an action above ACTION_SHIFT.
START, STEP, END, UPDATE, REPLAY, QUERY, NOVELTY, POLICY, CHOOSE, CHECK = range(10)
OPERATION = 15
TERMINATED, TRUNCATED, MASKED, APPLIED = 16, 32, 64, 128
STAGED = 256  # the caller has already copied the arrays into the buffer
LATEST = 512  # a query is to use theta itself, not its average
ACTION_SHIFT = 10

# What it returns in place of an action. Only DIVERGED can follow a change to the state.
UNREAD, BAD_READING, BAD_ORIGIN, BAD_REWARD, BAD_MASK, EMPTY_MASK = range(-1, -7, -1)
BAD_ACTION, NOT_STARTED, DIVERGED = range(-7, -10, -1)

# These follow the order of the choices in Config.
ATTENTION, KERNEL, SELECTIVE, DROPOUT, RELU, TILES, LINEAR = range(7)
TD, TDC, GTD2, ETD = range(4)


class Field(NamedTuple):
    kind: Literal["int", "wide", "real"]  # int64, float64, or the agent's dtype
    shape: tuple[str | int, ...]
    # setting: fixed by the Config. method: likewise, and 0 in the default method.
    # state: saved in checkpoints. scratch: carries nothing from one call to the next.
    role: Literal["setting", "method", "state", "scratch"]


def _fields(role: Any, kind: Any, names: str, *shape: str | int) -> dict[str, Field]:
    return dict.fromkeys(names.split(), Field(kind, shape, role))


# Sizes. sensors: m. heads: rows of weights, one for each action or one for a state value.
# fixed: features that belong to no centre, which come first. span: fixed + capacity.
# channels: the sensors, then the reward. factor, corrected: 0 unless ALD, or TDC or GTD2.
FIELDS: dict[str, Field] = {
    **_fields("setting", "int", "magic entry sensors actions heads capacity fixed"),
    **_fields("setting", "int", "array_type float32_type float64_type int8_type bool_type"),
    **_fields("setting", "int", "scalar_types", 3),  # float, numpy.float64, numpy.float32
    **_fields("setting", "wide", "input_limit gamma lam beta alpha epsilon projection"),
    **_fields("setting", "wide", "min_radius sharpness width attention_rate additive"),
    **_fields("setting", "wide", "temperature averaging"),
    # The constants of the adaptive rule, which `tuning.py` explains.
    **_fields("setting", "wide", "maturity beta_time alpha_time epsilon_time epsilon_floor"),
    **_fields("setting", "wide", "radius_boost radius_time radius_growth radius_relax redundancy"),
    **_fields("setting", "wide", "advantage visit_cap trace_cut residual error_rate"),
    **_fields("setting", "wide", "relevance_floor relevance_pull relevance_tilt hat_slope line averaging_limit"),
    **_fields("setting", "wide", "baseline_time margin imitation_rate"),
    # lookahead: values are of states. textbook: the fast update has no advantage term.
    # raw: readings and rewards are not scaled.
    **_fields("method", "int", "features ald update paper lookahead textbook raw"),
    **_fields("setting", "int", "tilings tiles"),
    **_fields("setting", "wide", "sigma sigma_d mu2 dropout nu correction_rate divergence"),
    **_fields("setting", "wide", "alpha_decay beta_decay epsilon_decay"),
    **_fields("setting", "real", "knots", 1),
    # Switches and counters.
    **_fields("state", "int", "learning exploring imitating steps glitches rng"),
    # The range of each sensor. A position is (reading - middle) * inverse_span.
    **_fields("state", "int", "readings_seen"),
    **_fields("state", "wide", "low high middle inverse_span", "sensors"),
    # Evidence that readings far outside the range are real, and the nearest such reading.
    **_fields("state", "wide", "strikes suspect", "channels"),
    # Weights are in units of reward_unit. reward_peak is the largest reward believed.
    **_fields("state", "int", "rewards_seen"),
    **_fields("state", "wide", "reward_unit reward_peak terminal_strikes"),
    # The dictionary, as positions. spacing: each centre's squared distance to its neighbour.
    **_fields("state", "int", "n"),
    **_fields("state", "wide", "radius"),
    **_fields("state", "real", "centers", "sensors", "capacity"),
    **_fields("state", "real", "spacing", "capacity"),
    **_fields("setting", "real", "vacant", "capacity"),  # 0 for a centre, else infinite
    **_fields("state", "int", "factored"),
    **_fields("state", "wide", "cholesky", "factor", "factor"),
    **_fields("state", "wide", "factor_metric", "sensors"),
    # The fast timescale.
    **_fields("state", "real", "theta theta_mean trace", "heads", "span"),
    **_fields("state", "real", "correction", "corrected"),
    **_fields("state", "wide", "mean_error mean_reward mean_stop baseline follow_on step_norm"),
    # The slow timescale. slow_norm is an upper bound on the norm of what is projected.
    **_fields("state", "real", "theta_bar", "heads", "capacity"),
    **_fields("state", "wide", "w relevance", "sensors"),
    **_fields("state", "wide", "bias gradient_power slow_norm"),
    # The last state: its slot, its reading, and whether it was a glitch or ended an episode.
    **_fields("state", "int", "slot wild chained"),
    **_fields("state", "wide", "last_reading", "sensors"),
    **_fields("state", "wide", "position", "slots", "sensors"),
    **_fields("state", "real", "phi", "slots", "span"),
    **_fields("state", "real", "attention", "slots", "capacity"),
    **_fields("state", "wide", "attention_total", "slots"),
    **_fields("state", "wide", "policy", "slots", "actions"),
    # The action whose outcome is awaited (-1 if none), where it was chosen, and repeats to come.
    **_fields("state", "int", "action hold"),
    **_fields("state", "wide", "action_reading", "sensors"),
    **_fields("scratch", "int", "masked log"),
    **_fields("scratch", "wide", "reward result rho nearest"),
    **_fields("scratch", "wide", "reading origin gradient", "sensors"),
    **_fields("scratch", "wide", "q mask", "actions"),
    **_fields("scratch", "wide", "solution", "factor"),
    **_fields("scratch", "real", "staged", 3, "sensors"),
    **_fields("scratch", "real", "pull", 2, "capacity"),
}

_SLOT_COUNTS = [2 if field.shape else 1 for field in FIELDS.values()]
SLOTS = dict(zip(FIELDS, itertools.accumulate([0, *_SLOT_COUNTS]), strict=False))


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Buffer:
    """An agent's memory, with a NumPy view of each field. Views leave the padding out."""

    def __init__(self, sizes: Mapping[str, int], dtype: str) -> None:
        dtypes = {"int": np.dtype("int64"), "wide": np.dtype("float64"), "real": np.dtype(dtype)}
        placed = {}
        end = _round_up(8 * sum(_SLOT_COUNTS), 64)
        for name, field in FIELDS.items():
            shape = [sizes[size] if isinstance(size, str) else size for size in field.shape]
            if shape:
                stride = _round_up(shape[-1], PAD) + PAD if field.kind == "real" else shape[-1]
                length = (shape[0] if len(shape) == 2 else 1) * stride * dtypes[field.kind].itemsize
                placed[name] = end, (*shape[:-1], stride), shape[-1]
                end += _round_up(length, 64)
        if end > MAX_BYTES:
            raise ValueError(
                f"this agent needs {end >> 20} MiB, over the limit of {MAX_BYTES >> 20} MiB; "
                "lower the capacity, or use fewer sensors or actions"
            )
        raw = np.empty(end + 64, np.uint8)
        raw.fill(0)  # touch every page now, so that no step waits for one
        self.words: NDArray[np.int64] = raw[-raw.ctypes.data % 64 :][:end].view(np.int64)
        self.address = self.words.ctypes.data
        self.padded: dict[str, NDArray[Any]] = {}
        self._views: dict[str, NDArray[Any]] = {}
        for name, field in FIELDS.items():
            start, padded, used = placed.get(name, (8 * SLOTS[name], (), 0))
            view = self.padded[name] = np.ndarray(padded, dtypes[field.kind], self.words, start)
            if field.shape:
                self.words[SLOTS[name] : SLOTS[name] + 2] = start // 8, padded[-1]
            self._views[name] = view[..., :used] if field.shape else view

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._views[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._views[name][...] = value
