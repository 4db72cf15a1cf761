"""A loop never replaces a checkpoint that its learner did not come from, and never runs it at another period."""

import copy
import errno
import os
import shutil

import gymnasium
import numpy as np
import pytest
from driving import OBS, ROOT, drive, state, trained
from stored import SPACES

from oaktd_fast import Agent, Config, Planner, Regulator
from oaktd_fast.realtime import Runner
from oaktd_fast.saver import Saver

NEW = {
    "Agent": lambda: Agent(3, 3, Config(capacity=16)),
    "Planner": lambda: Planner(3, gymnasium.spaces.Box(-1, 1, (1,))),
    "Regulator": lambda: Regulator(0, 100, 60),
}
each_kind = pytest.mark.parametrize("new", NEW.values(), ids=NEW)


def run(learner, path, ticks=200, period=1.0):
    rng = np.random.default_rng(0)

    def read():
        return (rng.uniform(20, 30), 50.0) if isinstance(learner, Regulator) else (rng.normal(size=3), 1.0)

    Runner(learner, period, read, id, 0, checkpoint=path, speed=1e5 * period).run(ticks)
    return learner


@pytest.fixture
def path(tmp_path):
    return tmp_path / "learner.npz"


@each_kind
def test_a_program_that_is_started_again_goes_on_as_if_it_had_loaded(new, path, tmp_path):
    first = run(new(), path)
    loaded = run(type(first).load(path), None)
    assert state(run(new(), path)) == state(type(first).load(path)) == state(loaded)
    assert loaded.steps > first.steps > 0


@pytest.mark.parametrize(
    ("tuned", "new", "setting"),
    [
        (lambda: Regulator(0, 100, 60, effort=0.03), NEW["Regulator"], lambda regulator: regulator.effort),
        (
            lambda: Agent(3, 3, Config(attention_rate=0.03)),
            lambda: Agent(3, 3),
            lambda agent: agent.config.attention_rate,
        ),
    ],
)
def test_tuning_that_the_program_leaves_to_its_default_is_the_files(path, tuned, new, setting):
    first = run(tuned(), path)
    loaded, again = run(type(first).load(path), None), run(new(), path)
    assert (setting(again), state(again)) == (0.03, state(loaded))


def test_a_program_resumes_from_what_it_saved_under_an_earlier_release(path):
    shutil.copy(ROOT / "tests/data/release-2/regulator.npz", path)
    old = Regulator.load(path)
    settings = {name: value for name, value in old._settings.items() if name in ("low", "high", "span", "sensors")}
    settings |= {"limits": old.limits, "rate": old.rate, "start": old._settings["start"]}
    for _ in range(2):
        with Saver(again := Regulator(**settings), path) as saver:
            saver.save()
        assert (again.steps, again.in_charge, again.effort) == (old.steps, True, old.effort)
    for other, cause in (({"effort": 7}, "effort is .* there and 7.0 here"), ({"fallback": old.fallback}, "fallback")):
        with pytest.raises(ValueError, match=cause):
            Saver(Regulator(**settings, **other), path)


def test_an_agent_resumes_although_a_release_has_changed_its_defaults(path):
    shutil.copy(ROOT / "tests/data/release-2/default.npz", path)
    old, again = Agent.load(path), Agent(*SPACES["plain"], Config(capacity=24))
    assert again.config != old.config
    with Saver(again, path):
        assert (again.config, state(again)) == (old.config, state(old))


def test_what_the_program_set_outlasts_the_resuming(path):
    first = NEW["Agent"]()
    first.names, first.imitating = {"applied": "valve"}, True
    run(first, path)
    again = NEW["Agent"]()
    again.exploring = False
    with Saver(again, path):
        assert (again.steps, again.names, again.period) == (first.steps, first.names, 1)
        assert (again.exploring, again.imitating) == (False, True)


@pytest.mark.parametrize("start", [Saver, run])
@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (lambda: trained(seed=1), "did not come from"),
        (lambda: Agent(3, 3, Config(capacity=32)), "capacity is 16 there and 32 here"),
        (lambda: Agent(4, 3, Config(capacity=16)), "observation_space"),
        (NEW["Regulator"], "another kind of learner.*Agent.load"),
    ],
)
def test_anothers_checkpoint_is_refused_and_nothing_changes(agent, path, start, learner, cause):
    agent.save(path)
    before = path.read_bytes(), state(learner := learner())
    with pytest.raises(ValueError, match=cause):
        start(learner, path)
    assert (path.read_bytes(), state(learner)) == before


@pytest.mark.parametrize("spoil", [lambda data: b"my notes", lambda data: data[:-100]])
def test_a_foreign_or_damaged_file_is_kept_but_an_empty_one_is_used(agent, path, spoil):
    trained().save(path)
    path.write_bytes(kept := spoil(path.read_bytes()))
    with pytest.raises(ValueError, match="move it away"):
        run(agent, path)
    assert path.read_bytes() == kept
    path.write_bytes(b"")
    assert run(agent, path).steps == Agent.load(path).steps


def test_a_learner_knows_its_own_files_by_their_contents(agent, path, tmp_path):
    agent.save(tmp_path / "first.npz")
    shutil.copy(tmp_path / "first.npz", path)
    drive(loaded := Agent.load(tmp_path / "first.npz"), 10, 0)
    twin = run(run(copy.deepcopy(loaded), path), path)
    twin.save(path)
    run(twin, path)
    with pytest.raises(ValueError, match="did not come from"):
        run(loaded, path)  # the file has moved on


def test_a_file_that_appears_after_the_runner_was_made_is_kept_too(agent, path):
    written = []
    runner = Runner(agent, 1e-5, lambda: (OBS, 1.0), written.append, "safe", checkpoint=path)
    trained(seed=1).save(path)
    with pytest.raises(ValueError, match="did not come from"):
        runner.run(5)
    assert (written, state(Agent.load(path))) == (["safe"], state(trained(seed=1)))


@each_kind
def test_another_period_is_refused_by_both_names(new, path):
    kind, before = type(run(new(), path, period=0.5)), path.read_bytes()
    for learner in (kind.load(path), blank := new()):
        with pytest.raises(ValueError, match=r"period is 20 s.* 0\.5 s"):
            run(learner, path, period=20)
    assert (path.read_bytes(), blank.steps, blank.period) == (before, 0, None)
    assert run(kind.load(path), path, period=0.502).period == 0.5


def test_a_learner_that_learnt_at_an_unknown_period_is_given_none(agent):
    assert run(agent, None).period is None
    with pytest.raises(ValueError, match="period must be"):
        agent.period = float("nan")


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_path_through_a_link_is_the_file_that_open_finds(agent, tmp_path):
    (tmp_path / "releases/7").mkdir(parents=True)
    (tmp_path / "current").symlink_to("releases/7")
    run(agent, f"{tmp_path}/current/../a.npz")
    assert [file.parent.name for file in tmp_path.rglob("*.npz")] == ["releases"]
    with pytest.raises(FileNotFoundError):
        run(agent, f"{tmp_path}/missing/../a.npz")


def test_a_file_that_cannot_be_replaced_is_refused_at_the_start_with_the_cure(agent, path, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")  # what rename(2) says of a mount point

    agent.save(path)
    written, steps = [], agent.steps
    monkeypatch.setattr(os, "replace", busy)
    with pytest.raises(OSError, match="mount the folder"):
        Runner(agent, 1e-5, lambda: (OBS, 1.0), written.append, "safe", checkpoint=path).run(5)
    assert (written, Agent.load(path).steps, os.listdir(path.parent)) == (["safe"], steps, [path.name])
