"""`oaktd warmup`."""

import itertools

from oaktd_fast.config import Config
from oaktd_fast.machine import cache
from oaktd_fast.rules import default, general, planning, regulation


def run(default_only: bool = False, regulator_only: bool = False, planner_only: bool = False) -> None:
    """Compile now and fill the cache, so that no later start has to. It prints each cache file.

    Args:
        default_only: Build only what Agent needs with the default dtype, features, dictionary and rule.
        regulator_only: Build only what Regulator needs. With --default-only, build both.
        planner_only: Likewise, for Planner.
    """
    regulator, planner = ("float32", regulation.RULE), ("float32", planning.RULE)
    chosen = [(Config.dtype, default.RULE)] * default_only + [regulator] * regulator_only + [planner] * planner_only
    agents = itertools.product(("float32", "float64"), (default.RULE, general.RULE))
    for dtype, rule in chosen or [*agents, regulator, planner]:
        _, path = cache.build(rule, dtype)
        if path is None:
            places = " or ".join(map(str, cache.directories()))
            raise ValueError(f"cannot write the cache in {places}; set NUMBA_CACHE_DIR to a writable directory")
        print(path, flush=True)
