"""What users stored with a release opens whole, says the same, and goes on learning."""

import dataclasses
import functools
import itertools
import json
import pickle

import numpy as np
import planned
import pytest
import stored
from driving import OBS, ROOT
from exported import Device

import oaktd_fast
from oaktd_fast import Agent, Config
from oaktd_fast.config import settings_of
from oaktd_fast.core.view import View
from oaktd_fast.export import load_dump
from oaktd_fast.storage import agent1, agent2, migrations, version1, version2

DATA = ROOT / "tests" / "data"
DIGESTS = json.loads((DATA / "digests.json").read_text())
RECORDED = {
    f"{folder.name}/{name}": case
    for folder in sorted(DATA.glob("release-*"))
    for name, case in json.loads((folder / "expected.json").read_text()).items()
}
EXPECTED = {name: case for name, case in RECORDED.items() if "space" in case}
REGULATORS = {name: case for name, case in RECORDED.items() if "plant" in case}
PLANNERS = {name: case for name, case in RECORDED.items() if case["learner"] == "Planner"}
DUMPS = [name for name in EXPECTED if name.endswith(".dump")]
PICKLES = [f"{path.parent.name}/{path.name}" for path in sorted(DATA.glob("release-*/*.pickle"))]


def load(name):
    if name.endswith(".dump"):
        return load_dump(DATA / name)
    return getattr(oaktd_fast, RECORDED[name]["learner"]).load(DATA / name)


def contents(path):
    """A checkpoint's header and arrays, by NumPy alone."""
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes()), {name: archive[name] for name in set(archive) - {"header"}}


def assert_holds(learner, path, tmp_path, middle=np.float64):
    """Every setting and array in the checkpoint at `path` is in `learner`, unless it has no use for it.

    `middle` is the precision in which the middle of each sensor's range has been kept.
    """
    learner.save(tmp_path / "again.npz")
    (old_header, old), (new_header, new) = contents(path), contents(tmp_path / "again.npz")
    if "middle" in old and old_header["version"] == 1:
        old["middle"] = old["middle"].astype(middle)
    for key in set(old_header) - {"version"}:
        kept = new_header[key]
        assert old_header[key] == ({name: kept[name] for name in old_header[key]} if type(kept) is dict else kept)
    whole = old_header["version"] > 1 or (old_header["agent"], old_header["config"]["rule"]) == ("Agent", "adaptive")
    for name in old:
        today = migrations.name_today(old_header["agent"], old_header["version"], name)
        if today in new:
            assert np.array_equal(new[today], old[name]), name
        elif name in version1.OTHER_METHODS:
            assert not old[name].any(), name
        elif today:
            assert not whole, f"{name} is lost; if no rule has it any more, list it as retired in its migration"


def assert_says(learner, case):
    said = stored.answers(learner, case["space"])
    assert (said["steps"], said.get("actions")) == (case["steps"], case.get("actions"))
    for key in {"values", "q_values"} & set(case):
        np.testing.assert_allclose(said[key], case[key], rtol=1e-4, atol=1e-4)


def assert_goes_on(load, case):
    """The paper's rule is exact. The default rule may change, but not for the worse, and moves the same way."""
    got = stored.going_on(load, case["space"])
    if load().config.rule == "paper":
        for key in got:
            np.testing.assert_allclose(got[key], case[key], rtol=1e-6, atol=1e-9)
        return
    assert np.all(np.array(got["mean_errors"]) < 1.25 * np.array(case["mean_errors"]))
    assert np.all(np.array(got.get("misses", [])) < np.array(case.get("misses", [])) + 0.03)
    moved, recorded = (np.subtract(record["later_values"], case["values"]) for record in (got, case))
    assert moved @ recorded > 0.5 * recorded @ recorded


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_opens_whole_and_says_the_same(name, tmp_path):
    assert_says(load(name), EXPECTED[name])
    assert_holds(load(name), DATA / (f"{name}.npz" if name in DUMPS else name), tmp_path)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_goes_on_learning_with_no_dip(name):
    assert_goes_on(functools.partial(load, name), EXPECTED[name])


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_opens_whole(name, tmp_path):
    learner, twin = pickle.loads((DATA / name).read_bytes()), name.replace(".pickle", ".npz")
    if twin in EXPECTED:
        assert_says(learner, EXPECTED[twin])
    assert_holds(learner, DATA / twin, tmp_path)


@pytest.mark.parametrize("name", DUMPS)
@pytest.mark.slow
def test_firmware_exported_again_restores_its_devices_dump(name, tmp_path):
    case, dump = EXPECTED[name], (DATA / name).read_bytes()
    device = Device(load(name.replace(".dump", ".npz")), tmp_path, "-O0", prefix=case["prefix"])
    assert device.footprint.dump >= len(dump)
    assert device.restore(dump) == device.restore(dump.ljust(device.footprint.dump, b"\xff")) == 0
    observations = stored.SPACES[case["space"]][0]
    values = [device.q_values(stored.spaces.flatten(observations, obs)) for obs in stored.probes(case["space"])]
    np.testing.assert_allclose(values, case["q_values"], rtol=1e-4, atol=1e-4)
    assert_holds(load_dump(device.dump()), DATA / f"{name}.npz", tmp_path, device.real)
    assert_goes_on(lambda: load_dump(device.dump()), case)


@pytest.mark.parametrize("name", REGULATORS)
def test_a_regulator_opens_whole_puts_out_the_same_and_goes_on_with_no_dip(name, tmp_path):
    case, is_dump = REGULATORS[name], name.endswith(".dump")
    assert_holds(load(name), DATA / (name + ".npz" * is_dump), tmp_path)
    got = stored.conduct(functools.partial(load, name), case["plant"])
    assert got["steps"] == case["steps"]
    np.testing.assert_allclose(got["outputs"], case["outputs"], atol=0.1)  # of a range of 100
    assert np.all(np.array(got["errors"]) < 1.05 * np.array(case["errors"]))
    if is_dump:
        device = Device(load(name.replace(".dump", ".npz")), tmp_path, "-O0")
        assert device.restore((DATA / name).read_bytes()) == 0
        assert_holds(load_dump(device.dump()), DATA / f"{name}.npz", tmp_path)


@pytest.mark.parametrize("name", PLANNERS)
def test_a_planner_opens_whole_and_goes_on_with_no_dip(name, tmp_path):
    assert_holds(load(name), DATA / (name + ".npz" * name.endswith(".dump")), tmp_path)
    got, case = planned.conduct(load(name)), PLANNERS[name]
    assert got["steps"] == case["steps"]
    assert min(got["scores"]) > 1.15 * min(case["scores"])  # which are negative


def test_what_is_stored_today_is_the_frozen_schema():
    """Any other field, shape or setting needs a new version, with a schema, a migration and samples."""
    if str(migrations.VERSION) not in DIGESTS:
        pytest.skip("this version is not frozen yet; `python tests/data/freeze.py` does that")
    assert stored.schema() == json.loads((DATA / f"release-{migrations.VERSION}" / "schema.json").read_text())


def test_the_manual_defines_every_stored_name():
    manual = (ROOT / "docs" / "checkpoints.md").read_text(encoding="utf-8")
    frozen = [json.loads(path.read_text())["arrays"].values() for path in DATA.glob("release-*/schema.json")]
    names = set(version1.CHECKPOINT).union(*version2.ARRAYS.values(), *itertools.chain(*frozen))
    assert not [name for name in sorted(names) if f"`{name}`" not in manual]


def test_python_and_c_migrate_alike(tmp_path, monkeypatch):
    """Under a made-up migration, which swaps two names and frees two others for new arrays."""
    name, real = "release-2/default.dump", migrations.MIGRATIONS["Agent"][2]
    old, swapped = contents(DATA / f"{name}.npz")[1], {"mean_reward": "mean_stop", "mean_stop": "mean_reward"}
    retired, added = {*real.retired, "relevance", "glitches"}, {**real.added, "glitches": 7}
    monkeypatch.setitem(migrations.MIGRATIONS["Agent"], 2, real._replace(retired=retired, renamed=swapped, added=added))
    device = Device(load("release-2/default.npz"), tmp_path, "-O0")
    assert device.restore((DATA / name).read_bytes()) == 0
    python, c = (View(agent).saved() for agent in (load(name), load_dump(device.dump())))
    assert [key for key in python if not np.allclose(python[key], c[key], rtol=1e-6, atol=0)] == []
    assert (c["mean_reward"], c["mean_stop"], c["glitches"]) == (old["mean_stop"], old["mean_reward"], 7)
    assert np.all(c["relevance"] == 1) and np.any(old["relevance"] != 1)


@pytest.mark.parametrize(
    "name", [n for n in RECORDED if n.startswith("release-2") and n.endswith(".dump") and n not in REGULATORS]
)
def test_a_script_for_release_2_can_be_run_again(name, tmp_path):
    """It makes a new learner, with today's defaults and constants."""
    case = RECORDED[name]
    settings = {"capacity": 24} if case["space"] == "plain" else {"capacity": 16, "gamma": 0.9, "memory": 50}
    learner = Agent(*stored.SPACES[case["space"]], Config(**settings))
    device = Device(learner, tmp_path, "-O0", prefix=case.get("prefix", "oaktd"))
    assert device.restore((DATA / name).read_bytes()) == 0
    assert load_dump(device.dump()).steps == case["steps"]


@pytest.mark.slow
def test_a_regulators_old_dump_restores_in_firmware_that_is_made_from_it(tmp_path):
    """The upgrade step of CHANGELOG.md. A blank regulator has other defaults now, so its firmware refuses the dump."""
    dump = (DATA / "release-2/regulator.dump").read_bytes()
    blank = Device(oaktd_fast.Regulator(0, 100, 60, limits=(5, 90), start=30), tmp_path / "blank", "-O0")
    assert blank.restore(dump) == blank.status["OTHER_CONTROLLER"]
    upgraded = Device(load_dump(dump), tmp_path / "upgraded", "-O0")
    assert upgraded.restore(dump) == 0 and load_dump(upgraded.dump()).in_charge


@pytest.mark.parametrize("pair", [("theta", "theta_mean"), ("mean_reward", "mean_stop"), ("strikes", "suspect")])
def test_two_swapped_fields_are_noticed(pair, tmp_path, monkeypatch):
    other = {pair[0]: pair[1], pair[1]: pair[0]}
    monkeypatch.setattr(version1, "STATE", {other.get(name, name): entry for name, entry in version1.STATE.items()})
    with pytest.raises((AssertionError, ValueError), match=f"{pair[0]}|{pair[1]}"):
        assert_holds(load("release-1/default.dump"), DATA / "release-1/default.dump.npz", tmp_path)


def test_an_update_with_the_wrong_sign_is_noticed():
    def backwards():
        agent = load("release-1/default.npz")
        agent._buffer["beta"] = -0.01 * agent.config.beta  # so gently that nothing blows up
        return agent

    with pytest.raises(AssertionError):
        assert_goes_on(backwards, EXPECTED["release-1/default.npz"])


def test_the_script_that_made_the_firmware_can_be_run_again(tmp_path):
    device = Device(Agent(2, 3, Config(capacity=16)), tmp_path, "-O0")
    expected = json.loads((DATA / "dumps-v1" / "expected.json").read_text())["float32"]
    assert device.restore((DATA / "dumps-v1" / "float32.bin").read_bytes()) == 0
    np.testing.assert_allclose(device.q_values(expected["obs"]), expected["q_values"], rtol=1e-4)
    before = device.dump()
    assert device.restore((DATA / "release-1" / "dict.dump").read_bytes()) == device.status["OTHER_CONTROLLER"]
    assert device.dump() == before


def test_the_first_sample_checkpoints_open_whole(tmp_path):
    for name, case in json.loads((DATA / "checkpoints-v1" / "expected.json").read_text()).items():
        agent = getattr(oaktd_fast, case["agent"]).load(path := DATA / "checkpoints-v1" / f"{name}.npz")
        assert_holds(agent, path, tmp_path)
        assert agent.value(case["obs"]) == pytest.approx(case["value"], rel=1e-4)
        steps = agent.steps
        if isinstance(agent, Agent):
            agent.step(case["obs"], 1.0)
        else:
            agent.update(OBS, 1.0, case["obs"], False)
        assert agent.steps == steps + 1


def test_the_first_sample_dumps_load():
    for name, expected in json.loads((DATA / "dumps-v1" / "expected.json").read_text()).items():
        agent = load_dump(DATA / "dumps-v1" / f"{name}.bin")
        assert agent.steps == expected["steps"]
        np.testing.assert_allclose(agent.q_values(expected["obs"]), expected["q_values"], rtol=1e-4)


@pytest.mark.parametrize("config", [Config(), Config.paper()], ids=lambda config: config.rule)
def test_every_setting_is_in_version_1_or_says_what_an_old_file_gets(config):
    old = set(version1.SETTINGS)
    if config.rule == "paper":
        old = old - set(version1.ADAPTIVE_ONLY) | set(version1.PAPER_ONLY)
    new = agent1.NEW_SETTINGS[config.rule] | agent2.NEW_SETTINGS[config.rule]
    assert set(settings_of(config)) == old | set(new)
    dataclasses.replace(config, **new)


@pytest.mark.parametrize("version", DIGESTS)
def test_released_samples_are_never_written_again(version):
    assert stored.digest(DATA, int(version)) == DIGESTS[version]
