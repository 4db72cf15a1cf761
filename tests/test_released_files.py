"""What users stored with a release opens whole, says the same, and goes on learning."""

import dataclasses
import functools
import hashlib
import json
import pickle

import numpy as np
import pytest
import stored
from driving import OBS, ROOT
from exported import Device

import oaktd_fast
from oaktd_fast import Agent, Config
from oaktd_fast.config import settings_of
from oaktd_fast.export import load_dump
from oaktd_fast.rules import default, general, regulation
from oaktd_fast.storage import migrations, version1, version2

DATA = ROOT / "tests" / "data"
RECORDED = {
    f"{folder.name}/{name}": case
    for folder in sorted(DATA.glob("release-*"))
    for name, case in json.loads((folder / "expected.json").read_text()).items()
}
EXPECTED = {name: case for name, case in RECORDED.items() if "space" in case}
REGULATORS = {name: case for name, case in RECORDED.items() if "plant" in case}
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
    for key in set(old_header) - {"version", "config"}:
        assert new_header[key] == old_header[key]
    for name in set(old_header.get("config", ())) - migrations.RETIRED_SETTINGS:
        assert getattr(learner.config, name) == old_header["config"][name], name
    whole = old_header["version"] > 1 or (old_header["agent"], old_header["config"]["rule"]) == ("Agent", "adaptive")
    for name in set(old) - migrations.RETIRED_ARRAYS:
        if name in new:
            assert np.array_equal(new[name], old[name]), name
        elif name in version1.OTHER_METHODS:
            assert not old[name].any(), name
        else:
            assert not whole, f"{name} is lost; if no rule has it any more, list it in RETIRED_ARRAYS"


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


@pytest.mark.parametrize("rule", [default.RULE, general.RULE, regulation.RULE], ids=lambda rule: rule.name)
def test_what_is_stored_today_is_the_frozen_schema(rule):
    """Any other field, shape or setting needs a new version, with a schema, a migration and samples."""
    kinds = {"wide": "wide", "real": "real", "short": "real"}
    live = {name: field for name, field in rule.fields.items() if field.saved}
    shapes = {name: (field.kept, *field.shape[1:]) if field.kept else field.shape for name, field in live.items()}
    assert migrations.VERSION == 2
    assert {name: (kinds.get(live[name].kind, "int"), shapes[name]) for name in live} == version2.ARRAYS[rule.name]
    for config in (Config(), Config.paper()):
        assert set(settings_of(config)) == set(version2.SETTINGS[config.rule])


def test_the_manual_defines_every_stored_name():
    manual = (ROOT / "docs" / "checkpoints.md").read_text(encoding="utf-8")
    names = set(version1.CHECKPOINT).union(*version2.ARRAYS.values())
    assert not [name for name in sorted(names) if f"`{name}`" not in manual]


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
    assert set(settings_of(config)) == old - migrations.RETIRED_SETTINGS | set(migrations.NEW_SETTINGS[config.rule])
    dataclasses.replace(config, **migrations.NEW_SETTINGS[config.rule])


@pytest.mark.parametrize(
    ("folders", "expected"),
    [(["checkpoints-v1", "dumps-v1", "release-1"], "53621627b5783438"), (["release-2"], "741bb5eddc7f6571")],
    ids=["1", "2"],
)
def test_released_samples_are_never_written_again(folders, expected):
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted((DATA / folder).iterdir()):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    assert digest.hexdigest()[:16] == expected
