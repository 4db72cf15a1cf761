"""A Regulator with fewer centres, for a device with less memory. Each centre costs a model and a policy."""

from collections.abc import Callable

import numpy as np

from oaktd_fast.core.learner import assemble
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.export.shrink import Shrunk, most_centers
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.migrations import VERSION


def _with_centers(regulator: Regulator, capacity: int) -> Regulator:
    """It keeps the most visited centres, the whole plant's model and the calm policy."""
    view = RegulatorView(regulator)
    saved, old = view.saved(), view.plan.capacity
    used = min(int(saved["n"]), capacity)
    by_visits = np.argsort(-saved["visits"][: saved["n"]], kind="stable")
    kept = np.r_[np.sort(by_visits[:used]), np.arange(used, capacity)].astype(int)
    rows = {"capacity": kept, "models": np.r_[0, kept + 1], "policies": np.r_[kept, old]}
    rows |= {"weight_rows": rows["models"]} | dict.fromkeys(("gain_rows", "model_rows", "plan_rows"), rows["policies"])
    for name, array in saved.items():
        if (size := next(iter(view.plan.rule.fields[name].shape), None)) in rows:
            blocks = array.reshape(old + (size != "capacity"), -1)[rows[size]]
            saved[name] = blocks.reshape(-1, *array.shape[1:])
    restart = {"n": used, "nearest": 0, "second": 0, "drafting": -1, "draft_center": 0, "calm_center": -1, "stage": 0}
    saved |= {name: np.array(value, np.int64) for name, value in restart.items()}
    saved["attention"] = np.eye(capacity)[0]
    header = view.header | {"version": VERSION, "settings": view.settings | {"capacity": capacity}}
    smaller: Regulator = assemble(header, saved, "the regulator")
    smaller.effort = smaller.effort  # which remakes the policies
    smaller.reset()
    return smaller


def shrink_regulator(regulator: Regulator, ram: int, needs: Callable[[int], int]) -> Shrunk:
    """`regulator` with the largest capacity that `needs` at most `ram` bytes. It may be `regulator` itself."""
    present = RegulatorView(regulator).plan.capacity
    capacity = most_centers("regulator", present, ram, needs)
    return Shrunk(regulator if capacity == present else _with_centers(regulator, capacity), 0, 0)
