"""On a Numba or a Python that lacks something, the package takes a slower route or says so. It never crashes."""

import compileall
import shutil
import subprocess
import sys

import pytest
from driving import ROOT, environment, python

from oaktd_fast.machine import cache, probes

# The smallest rule that has a hook, a kernel, a field and a vector, since each case compiles it afresh.
SMALL_RULE = """
from oaktd_fast.machine import boundary, buffer, parts, simd
from oaktd_fast.machine.kernel import kernel
PART = parts.Part(row=parts.state("real", 3, start=7))
@kernel
def summed(s):
    return int(simd.total(simd.load(s.row, 0)))
@PART.on(boundary.serve)
@kernel
def serve(s, request: int):
    return request * summed(s)
@PART.on(boundary.read_arguments)
@kernel
def read(s, request: int, arguments):
    return True
made = buffer.Buffer(buffer.Plan(parts.Rule("small", [boundary.PART, PART]), "float32"))
print(made.tick(made.address, 2))
"""
RENAME = """
import inspect, numba.core.codegen as codegen, textwrap
for name in ("finalize", "_optimize_final_module"):
    source = textwrap.dedent(inspect.getsource(getattr(codegen.CPUCodeLibrary, name)))
    exec(source.replace("_optimize_final_module", "_renamed"), vars(codegen), found := {})
    setattr(codegen.CPUCodeLibrary, *found.popitem())
"""


def attempt(before, tmp_path, **variables):
    env = environment(NUMBA_CACHE_DIR=tmp_path, **variables)
    return subprocess.run([sys.executable, "-c", before + SMALL_RULE], env=env, capture_output=True, text=True)


def test_this_numba_has_every_hook():
    assert probes.missing(probes.EXTENDING + probes.CACHING) == []
    assert len(probes.missing(["numba.gone:name", "numba.core.codegen:JITCodeLibrary.gone"])) == 2


@pytest.mark.slow
def test_with_a_linker_hook_renamed_it_takes_the_public_route(tmp_path):
    done = attempt(RENAME + "del codegen.CPUCodeLibrary._optimize_final_module", tmp_path)
    assert (done.returncode, done.stdout) == (0, "42\n"), done.stderr
    assert "compiles at every start" in done.stderr


@pytest.mark.slow
def test_a_hook_that_is_there_but_never_called_is_an_error(tmp_path):
    done = attempt(RENAME, tmp_path)
    assert done.returncode == 1
    assert "oaktd_fast cannot use Numba" in done.stderr.splitlines()[-1]


def test_it_runs_with_numbas_compiler_switched_off(tmp_path):
    assert attempt("", tmp_path, NUMBA_DISABLE_JIT=1).stdout == "42\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda patch: patch.setattr(sys, "maxsize", 2**31 - 1), "64-bit"),
        (lambda patch: patch.delattr("numba.core.cgutils.alloca_once_value"), "has no .*alloca_once_value"),
        (lambda patch: patch.setattr(probes.np, "zeros", lambda n: probes.np.ones((n, n))), "lays out its arrays"),
    ],
)
def test_what_nothing_can_stand_in_for_is_named(change, message):
    probes.require()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ImportError, match=message):
        change(patch)
        probes.require()


def test_a_free_threaded_python_has_its_own_cache_files(monkeypatch):
    rule = cache.Rule("empty", [])
    usual = cache.file_name(rule, "float32")
    monkeypatch.setattr("importlib.machinery.EXTENSION_SUFFIXES", [".cpython-314t-x86_64-linux-gnu.so"])
    assert cache.file_name(rule, "float32") != usual


@pytest.mark.slow
def test_an_install_of_bytecode_alone_runs_and_keys_its_cache_on_that(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "oaktd_fast", tmp_path / "oaktd_fast", ignore=shutil.ignore_patterns("*.pyc"))
    compileall.compile_dir(package, legacy=True, quiet=1)
    for source in package.rglob("*.py"):
        source.unlink()
    export = "from oaktd_fast.export.translator.comments import Source\ntry: Source('gone.py')\n"
    script = SMALL_RULE + export + "except ValueError as error: print(error)"
    said = python("-c", script, cwd=tmp_path, env=environment(NUMBA_CACHE_DIR=tmp_path)).stdout
    assert said.startswith("42\n") and "with its .py files" in said
    monkeypatch.setattr(cache, "_PACKAGE", package)
    before = cache._read_sources()
    (package / "kernels" / "td.pyc").write_bytes(b"another release")
    assert cache._read_sources() != before
