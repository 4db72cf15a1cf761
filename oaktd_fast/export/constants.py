"""The numbers that the C is compiled with, each read from where Python has it."""

import importlib
import pkgutil
import re
from typing import Any

import numpy as np

from oaktd_fast import kernels, layout
from oaktd_fast.agent import Agent
from oaktd_fast.export.precision import FLOAT32_LIMITS, narrowed
from oaktd_fast.export.text import literal

# Where Python has a status too, it has the same number.
STATUSES = {
    "OK": (0, "done"),
    "BAD_READING": (layout.BAD_READING, "the observation is NULL, or has a NaN or an infinity"),
    "BAD_REWARD": (layout.BAD_REWARD, "the reward is NaN or infinite"),
    "BAD_MASK": (layout.BAD_MASK, "the mask holds something other than 0 and 1"),
    "EMPTY_MASK": (layout.EMPTY_MASK, "the mask allows no action"),
    "BAD_ACTION": (layout.BAD_ACTION, "the applied action is out of range"),
    "NOT_STARTED": (layout.NOT_STARTED, "no action is pending: call start first, and again after each end"),
    "NOT_INITIALISED": (-20, "call init first"),
    "IO_FAILED": (-21, "a callback failed, or the bytes are too few"),
    "NOT_A_DUMP": (-22, "the signature is missing, as in erased flash"),
    "DAMAGED_DUMP": (-23, "the checksum does not match, or a number is impossible"),
    "OTHER_VERSION": (-24, "the dump is in another version of the format"),
    "OTHER_CONTROLLER": (-25, "the dump is from another prefix, or other settings, constants or spaces"),
    "INTERRUPTED": (-26, "a sound dump failed while it was being stored: the agent is now as after init"),
}


def known(agent: Agent) -> dict[str, Any]:
    """Every setting and constant that the C might name. `s.gamma` in a kernel is GAMMA."""
    names = [f"{kernels.__name__}.{module.name}" for module in pkgutil.iter_modules(kernels.__path__)]
    values = {
        name: value
        for module in (layout, *map(importlib.import_module, names))
        for name, value in vars(module).items()
        if name.isupper() and type(value) in (int, float)
    }
    for name, field in layout.FIELDS.items():
        if field.role == "setting" and not field.shape:
            values[name.upper()] = agent._buffer[name].item()
    values |= {"READY": layout.MAGIC % 2**31}
    return values | (FLOAT32_LIMITS if agent.config.dtype == "float32" else {})


def definitions(values: dict[str, Any], code: str, dtype: str) -> str:
    """A macro for each of `values` that `code` uses and does not define."""
    code = re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)
    used = set(re.findall(r"\w+", code)) - set(re.findall(r"#define (\w+)", code))
    lines = []
    for name in sorted(used & set(values)):
        value = values[name]
        number = literal(narrowed(np.array(value), dtype)[()]) if type(value) is float else str(value)
        lines.append(f"#define {name} {f'({number})' if value < 0 else number}")
    return "\n".join(lines)


def polynomial(dtype: str) -> str:
    """Horner's rule for 2^r, with the coefficients of the kernels' `exp2`."""
    from oaktd_fast.machine.simd import _POLYNOMIAL

    first, *rest = map(literal, np.array(_POLYNOMIAL[np.finfo(dtype).bits], dtype)[::-1])
    return "\n".join([f"    value = {first};", *(f"    value = value * r + {term};" for term in rest)])
