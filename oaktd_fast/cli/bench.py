"""`oaktd bench`."""

import math
from typing import Literal

from oaktd_fast.cli import sizing
from oaktd_fast.config import Config


def run(
    period: float = 0.001,
    sensors: int = 4,
    actions: int = 3,
    share: float = 0.5,
    dtype: Literal["float32", "float64"] = "float32",
    max_capacity: int = 16_384,
) -> int:
    """Time a learning step on this machine, and name the largest capacity that fits a control period.

    Args:
        period: The control period, in seconds.
        sensors: The length of an observation.
        actions: The number of actions.
        share: The part of the period that the agent may use. The rest is for I/O and the system.
        dtype: The precision of the agent.
        max_capacity: The largest capacity to try. Filling a dictionary takes time that grows as its square.
    """
    if not 0 < period < math.inf:
        raise ValueError(f"period must be a positive number of seconds, not {period}")
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share}")
    config, budget = Config(capacity=max_capacity, dtype=dtype), period * share
    rows: list[sizing.StepTimes] = []
    for row in sizing.ladder(sensors, actions, config, budget, max_capacity):
        if not rows:
            print("Microseconds a step. `worst` is the slowest step's own work; `max` includes interruptions.")
            print(f"{'capacity':>9}{'centres':>9}{'p50':>9}{'p99':>9}{'p99.9':>9}{'max':>9}{'worst':>9}")
        rows.append(row)
        print(f"{row.capacity:9}{row.centers:9}" + "".join(f"{1e6 * x:9.1f}" for x in row[2:]), flush=True)
    fitting, allowance = [row for row in rows if row.worst <= budget], f"{share:.0%} of {1e6 * period:g} us"
    if not fitting:
        print(f"No capacity fits in {allowance}.")
        return 1
    best = fitting[-1]
    print(f"Largest capacity that fits in {allowance}: {best.capacity}{' (the largest tried)' * (best is rows[-1])}")
    if best.max > period:
        print(f"This system interrupted a step for {1e6 * best.max:.0f} us, so expect some missed deadlines.")
    return 0
