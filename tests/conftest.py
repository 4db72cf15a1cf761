import os
import sys

import pytest

pytest.register_assert_rewrite("driving")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # each core has a worker already, and BLAS's idle threads spin


@pytest.fixture(autouse=True)
def own_import_path():
    """Making an environment called `module:Name-v0` puts the working directory on the path."""
    before = list(sys.path)
    yield
    sys.path[:] = before


@pytest.fixture
def agent():
    """A small agent with 3 sensors and 3 actions that has learnt something, in mid-episode."""
    from driving import trained

    return trained()


@pytest.fixture
def oaktd(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty directory. It returns standard output or, for a refusal, the one line."""
    from oaktd_fast import plots
    from oaktd_fast.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "learning_curve", lambda *_, **__: None)  # slow, and drawn in one test only

    def run(command, refused=False):
        code = main(command.split())
        out, run.err = capsys.readouterr()
        assert code == 2 * refused, run.err
        if refused:
            assert (out, run.err.count("\n")) == ("", 1)
        return run.err if refused else out

    return run
