"""`oaktd warmup`."""

import itertools

from oaktd_fast.config import Config
from oaktd_fast.machine import cache
from oaktd_fast.rules import default, general


def run(default_only: bool = False) -> None:
    """Compile now and fill the cache, so that no later start has to. It prints each cache file.

    Args:
        default_only: Build only what Agent needs with the default dtype, features, dictionary and rule.
    """
    everything = itertools.product(("float32", "float64"), (default.RULE, general.RULE))
    for dtype, rule in [(Config.dtype, default.RULE)] if default_only else everything:
        _, path = cache.build(rule, dtype)
        if path is None:
            places = " or ".join(map(str, cache.directories()))
            raise ValueError(f"cannot write the cache in {places}; set NUMBA_CACHE_DIR to a writable directory")
        print(path, flush=True)
