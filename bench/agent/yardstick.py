"""Building and running `yardstick.c`, the speed baseline."""

import functools
import os
import platform
import subprocess
import tempfile
from pathlib import Path

PROCESSOR = os.environ.get("NUMBA_CPU_NAME", "native")  # the one that the step is compiled for
FLAGS = ["-O3", f"-march={PROCESSOR}", "-ffast-math", *["-mprefer-vector-width=512"] * (platform.machine() == "x86_64")]
_directory = tempfile.TemporaryDirectory()


@functools.cache
def program():
    path = Path(_directory.name) / "yardstick"
    subprocess.run(["gcc", *FLAGS, Path(__file__).with_suffix(".c"), "-o", path, "-lm"], check=True)
    return path


def seconds(centers):
    """A step's time with 4 sensors and 3 actions: the mean of 5,000, in the fastest of ten rounds."""
    return 1e-6 * float(subprocess.check_output([program(), str(centers)]))
