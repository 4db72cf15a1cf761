"""The compiled step's hot loops are vector code. `.ci/aarch64` makes the same check for NEON."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
from oaktd_fast.machine.boundary import compile_for
from oaktd_fast.rules.default import RULE
from vector_code import check_vector_loops
assembly = compile_for(RULE, "float32").owner.get_asm_str()
assert "%zmm" not in assembly
check_vector_loops("avx2", assembly)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host is not x86-64")
@pytest.mark.slow
def test_an_x86_without_avx512_gets_avx2():
    """In a process of its own, which compiles for a Haswell whatever this processor is."""
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | target | {"PYTHONPATH": path}, check=True)
