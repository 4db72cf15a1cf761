"""`oaktd warmup`."""

import itertools

from oaktd_fast.config import Config
from oaktd_fast.machine import cache


def run(default_only: bool = False) -> None:
    """Compile now and fill the cache, so that no later start has to. It prints each cache file.

    Args:
        default_only: Build only what Agent needs with the default dtype, features, dictionary and rule.
    """
    builds = [(Config.dtype, False)] if default_only else itertools.product(("float32", "float64"), (False, True))
    for dtype, general in builds:
        _, path = cache.build(dtype, general)
        if path is None:
            places = " or ".join(map(str, cache.directories()))
            raise ValueError(f"cannot write the cache in {places}; set NUMBA_CACHE_DIR to a writable directory")
        print(path, flush=True)
