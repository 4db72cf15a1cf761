"""Starting up from an installed wheel, outside the checkout, with whatever cache a device has."""

import ast
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from driving import ROOT, environment, python
from numba import int64

from oaktd_fast.cli import main
from oaktd_fast.machine import cache
from oaktd_fast.rules.default import RULE

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX users and modes")

# Root can write anywhere, so it gives up its rights, once it has imported what only it may be able to read.
START = """if True:
    import os, sys
    from oaktd_fast import Agent
    from oaktd_fast.machine import cache
    writes, write = [], cache._write
    cache._write = lambda *what: writes.append(what) or write(*what)
    if os.getuid() == 0 and "unprivileged" in sys.argv:
        cache.numba.njit(lambda: 0)()
        os.setgroups([]), os.setgid(54321), os.setuid(54321)
    agent = Agent(4, 2)
    agent.start([0, 1, 2, 3]), agent.step([1, 2, 3, 4], 1)
    assert agent.steps == 1 and cache.__file__.startswith(os.environ["PYTHONPATH"])
    assert not {"gymnasium", "tyro", "tqdm", "matplotlib"} & set(sys.modules)
    print("compiled" if writes else "cached")"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    python("-m", "hatchling", "build", "--target", "wheel", "--directory", directory, cwd=ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture
def site(wheel):
    """The wheel, unpacked where any user can read it, with no cache."""
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
        os.chmod(directory, 0o755)
        yield Path(directory).resolve()


def on_device(site, **changes):
    variables = {"PYTHONPATH": site, "HOME": site / "home", "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    return {"cwd": site, "env": environment(**variables | changes)}


def fill(directory):
    """Copy in this process's cache file, which saves a compile."""
    directory.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(cache.build(RULE, "float32")[1], directory))


def make_read_only(site):
    for path in [site, *site.rglob("*")]:
        path.chmod(0o555)


def test_the_installed_command_trains_outside_the_checkout(wheel, tmp_path):
    python("-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile", "--target", tmp_path, wheel)
    assert (tmp_path / "oaktd_fast" / "py.typed").exists()
    filled, oaktd = fill(tmp_path / "oaktd_fast" / "__pycache__"), tmp_path / "bin" / "oaktd"
    assert python(oaktd, "warmup", "--default-only", **on_device(tmp_path)).stdout == f"{filled}\n"
    assert python(oaktd, "train", "CartPole-v1", "--steps", 100, **on_device(tmp_path)).stdout.startswith("mean return")


def test_a_read_only_install_uses_the_cache_of_its_image(site):
    fill(site / "oaktd_fast" / "__pycache__")
    make_read_only(site)
    done = python("-c", START, "unprivileged", **on_device(site))
    assert (done.stdout, done.stderr) == ("cached\n", "")


@pytest.mark.slow
def test_a_read_only_install_with_no_home_and_damaged_caches_still_runs(site):
    fill(site / "oaktd_fast" / "__pycache__").write_bytes(b"")  # as after a power cut
    cut = fill(site / "home" / ".cache" / "oaktd_fast")
    cut.write_bytes(cut.read_bytes()[:-100])
    make_read_only(site)
    done = python("-c", START, "unprivileged", **on_device(site))
    assert done.stdout == "compiled\n"
    assert "oaktd warmup" in done.stderr


@pytest.mark.slow
def test_two_processes_repair_a_corrupt_cache_at_once(site):
    corrupt = fill(site / "cache" / "oaktd_fast")
    data = bytearray(corrupt.read_bytes())
    data[len(data) // 2] ^= 1
    corrupt.write_bytes(data)
    device = on_device(site, NUMBA_CACHE_DIR=site / "cache")
    with subprocess.Popen([sys.executable, "-c", START], **device) as other:
        assert python("-m", "oaktd_fast", "warmup", "--default-only", **device).stdout == f"{corrupt}\n"
    assert other.returncode == 0
    assert python("-c", START, **device).stdout == "cached\n"
    assert list(corrupt.parent.iterdir()) == [corrupt]


def test_an_edit_changes_the_key_of_just_the_rules_that_import_it(monkeypatch):
    def imports(module):
        for node in ast.walk(ast.parse(sources[module])):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, "the cache's key follows absolute imports only"
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)

    def key_after_editing(module):
        monkeypatch.setattr(cache, "_SOURCES", sources | {module: sources[module] + b"#"})
        return cache.file_name(RULE, "float32")

    sources, usual, reached = cache._SOURCES, cache.file_name(RULE, "float32"), [RULE.module]
    graph = {module: set(imports(module)) & set(sources) for module in sources}
    for module in reached:
        reached += graph[module] - set(reached)
    assert "oaktd_fast.kernels.agent.td" in reached
    assert [module for module in reached if key_after_editing(module) == usual] == []
    assert key_after_editing("oaktd_fast.rules.regulation") == usual


def test_the_cache_moves_on_to_the_next_directory_and_makes_it(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "directories", lambda: [tmp_path / "file" / "cache", tmp_path / "new" / "cache"])
    assert cache._read("name") is None
    assert cache._write("name", cache.jit.compile_entry(lambda: 7, int64())) is not None
    restored, path = cache._read("name")
    assert (ctypes.CFUNCTYPE(ctypes.c_int64)(restored.address)(), path) == (7, tmp_path / "new" / "cache" / "name")


def test_a_user_with_no_home_gets_no_cache_in_the_working_directory(monkeypatch):
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)  # as with no HOME and no entry in /etc/passwd
    monkeypatch.setattr(cache.numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert [directory.name for directory in cache.directories()] == ["__pycache__"]


def test_warmup_builds_everything_and_fails_if_it_cannot_write(monkeypatch, capsys):
    monkeypatch.setattr(cache, "build", lambda *build: (None, cache.file_name(*build)))
    assert main(["warmup"]) == 0
    assert len(set(capsys.readouterr().out.split())) == 6
    assert main(["warmup", "--regulator-only"]) == 0
    assert capsys.readouterr().out.startswith("regulation-")
    monkeypatch.setattr(cache, "build", lambda *build: (None, None))
    assert main(["warmup"]) == 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
