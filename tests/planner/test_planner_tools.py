"""Planner in compiled loops, Runner, the command line, studies and C."""

import copy
import csv
import ctypes

import numba
import numpy as np
import pytest
from exported import Device, link_alone
from planned import Ledges, Mass, play, saved, trained

from oaktd_fast import Planner, compiled, evaluate
from oaktd_fast.cli import main
from oaktd_fast.export import export_c, load_dump
from oaktd_fast.realtime import Reading, Runner

WARNINGS = ["-Wshadow", "-Wdouble-promotion", "-Wstrict-prototypes", "-Wmissing-prototypes", "-Wundef", "-Wvla"]


@pytest.fixture(scope="module")
def learnt():
    return trained(Ledges(2), 700)


@numba.njit
def compiled_episode(handle, readings, out):
    compiled.plan_start(handle, readings[0], out)
    for obs in readings[1:]:
        compiled.plan_step(handle, obs, obs[0], out)
    compiled.plan_end(handle, readings[0], 1.0, True)


def test_a_compiled_loop_does_what_python_does(learnt):
    first, second, out = copy.copy(learnt), copy.copy(learnt), np.zeros(2)
    compiled_episode(compiled.handle(first), readings := np.linspace(0, 0.2, 40).reshape(10, 4), out)
    second.start(readings[0])
    actions = [second.step(obs, obs[0]) for obs in readings[1:]]
    second.end(readings[0], 1.0)
    assert saved(first) == saved(second) and np.array_equal(np.float32(out), actions[-1])
    for given, room, cause in ((np.nan * readings, out, "finite"), (readings, np.zeros(1), "out must")):
        with pytest.raises(ValueError, match=cause):
            compiled_episode(compiled.handle(first), given, room)
    assert saved(first) == saved(second)


def test_runner_drives_it_and_falls_back_on_a_bad_reading(learnt, tmp_path):
    planner, twin, obs, written = copy.copy(learnt), copy.copy(learnt), np.full(4, 0.1), []
    readings = iter([(obs, 0.0), Reading(obs, -1.0, applied=[0, 2]), (obs * np.nan, 0.0), (obs, 0.0)])
    runner = Runner(planner, 0.001, lambda: next(readings), written.append, fallback=[1, 1], record=tmp_path / "r.csv")
    assert runner.run(ticks=4).faults == 1
    expected = [twin.start(obs), twin.step(obs, -1.0, [0, 2]), [1, 1], twin.start(obs)]
    assert np.array_equal(written[:4], expected)
    with open(tmp_path / "r.csv", encoding="utf-8-sig") as file:
        assert len({len(row) for row in csv.reader(file)}) == 1


def test_the_command_line_trains_resumes_scores_and_describes(tmp_path, capsys):
    def command(*words):
        status, said = main([*map(str, words)]), capsys.readouterr()
        return status, said.out + said.err

    common = "train", "Pendulum-v1", "--steps", 200, "--episodes", 1, "--no-progress", "--out", tmp_path
    assert command(*common, "--agent", "planner", "--horizon", 9, "--gamma", 0.9)[0] == 0
    status, line = command(*common, "--resume")
    planner = Planner.load(tmp_path / "agent.npz")
    assert status == 0 and planner.steps > 350 and planner.settings == {"horizon": 9, "gamma": 0.9, "capacity": 128}
    assert command("eval", tmp_path, "Pendulum-v1", "--episodes", 1)[1] in line
    assert "horizon = 9" in command("info", tmp_path)[1]
    for words, cause in (
        (("--resume", "--horizon", 8), "horizon is 9 there"),
        (("--resume", "--agent", "Agent"), "it is Planner"),
        (("--overwrite", "--horizon", 8), "add --agent Planner"),
        (("--overwrite", "--agent", "Planner", "--epsilon", 0.1), "no setting 'epsilon'"),
        (("--resume", "--rehearse", 2), "--rehearse is for an Agent"),
    ):
        status, said = command(*common, *words)
        assert status == 2 and cause in said


def test_a_study_runs_it(tmp_path, capsys):
    study = tmp_path / "study.toml"
    top = 'tasks = ["Pendulum-v1"]\nseeds = 1\nsteps = 200\nevaluations = 1\nepisodes = 1\n'
    study.write_text(top + '[methods.ahead]\nagent = "Planner"\nhorizon = 8\n')
    assert main(["study", str(study), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    assert "ahead" in (tmp_path / "out" / "summary.csv").read_text()
    study.write_text(top + '[methods.ahead]\nagent = "Planner"\nlam = 0.5\n')
    assert main(["study", str(study), "--out", str(tmp_path / "other")]) == 2
    assert "no setting 'lam'" in capsys.readouterr().err


class PlannerDevice(Device):
    def _act(self, name, obs, *more):
        action = np.zeros(2, np.float32)
        assert self.call(name, np.float32(obs), *more, action) == 0
        return action

    def start(self, obs):
        return self._act("start", obs)

    def step(self, obs, reward):
        return self._act("step", obs, ctypes.c_float(reward), None)

    def end(self, obs, reward, terminated):
        assert self.call("end", np.float32(obs), ctypes.c_float(reward), ctypes.c_bool(terminated), None) == 0


@pytest.fixture(scope="module")
def device(learnt, tmp_path_factory):
    return PlannerDevice(learnt, tmp_path_factory.mktemp("planner"), "-O1", *WARNINGS, self_test=True)


def test_the_c_goes_on_as_python_does_and_its_dump_comes_back(learnt, device):
    assert device.call("self_test") == 0
    ours, theirs = play(device, Ledges(2), 400), play(copy.copy(learnt), Ledges(2), 400)
    np.testing.assert_allclose(ours[0][:3], theirs[0][:3], atol=0.02)
    assert ours[1].sum() == pytest.approx(theirs[1].sum(), rel=0.2)
    dump = device.dump()
    expected = play(device, Ledges(2), 50)[0]
    device.struct[:] = -1
    assert device.restore(dump) == 0 and np.array_equal(play(device, Ledges(2), 50)[0], expected)
    back = load_dump(dump)
    assert back.steps > learnt.steps + 300 and evaluate(back, Ledges(2), 5, 0).mean() > 0


def test_the_c_names_a_bad_call_and_writes_no_action(device):
    device.call("init")
    good, action, zero = np.zeros(4, np.float32), np.float32([7, 7]), ctypes.c_float(0)
    device.start(good)
    before = device.dump()
    for name, arguments in {
        "BAD_READING": (good + np.nan, zero, None, action),
        "BAD_REWARD": (good, ctypes.c_float(np.inf), None, action),
        "BAD_ACTION": (good, zero, np.float32([0, 3.5]), action),
        "NO_OUTPUT": (good, zero, None, None),
    }.items():
        assert device.call("step", *arguments) == device.status[name]
    assert device.dump() == before
    device.end(good, 0, True)
    assert device.call("step", good, zero, None, action) == device.status["NOT_STARTED"] and (action == 7).all()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.slow
def test_the_footprint_holds_on_a_cortex_m4f(learnt, tmp_path, frozen):
    needs = export_c(learnt, tmp_path, frozen=frozen)
    sizes, symbols = link_alone(tmp_path, "planner")
    assert sizes["planner"] <= needs.ram and 0.7 * needs.code < sizes["code"] <= needs.code
    assert "__aeabi_d" not in symbols and "malloc" not in symbols


def test_a_sensor_that_float32_cannot_resolve_is_refused(tmp_path):
    with pytest.raises(ValueError, match="sensor 0 spans"):
        export_c(trained(Mass(offset=1e7), 50), tmp_path)
