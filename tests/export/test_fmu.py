"""The FMU, under FMPy."""

import copy
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from exported import STRICT, need, practised, run
from regulated import Heater, steps, trained

from oaktd_fast import Planner, Regulator
from oaktd_fast.export import export_c

fmpy = pytest.importorskip("fmpy")
from fmpy.fmi1 import FMICallException  # noqa: E402
from fmpy.validation import validate_fmu  # noqa: E402

PERIOD, NAME = 0.1, 'T <"&]]> (°C)'


class Slave:
    """An instance, with its variables by name. Enumerations are read as their items' names."""

    def __init__(self, folder, start=0.0, **parameters):
        description = fmpy.read_model_description(folder)
        self.variables = {variable.name: variable for variable in description.modelVariables}
        self.fmu, self.time = fmpy.instantiate_fmu(folder, description, logger=lambda *_: None), start
        self.fmu.setupExperiment(startTime=start)
        self.set(parameters)
        self.fmu.enterInitializationMode()
        self.fmu.exitInitializationMode()

    def _call(self, verb, name, *values):
        variable = self.variables[name]
        kind = "Integer" if variable.type == "Enumeration" else variable.type
        return getattr(self.fmu, verb + kind)([variable.valueReference], *values)

    def set(self, values):
        for name, value in values.items():
            self._call("set", name, [value])

    def __getitem__(self, name):
        (value,), declared = self._call("get", name), self.variables[name].declaredType
        return next(item.name for item in declared.items if int(item.value) == value) if declared else value

    def advance(self, seconds):
        self.fmu.doStep(self.time, seconds)
        self.time += seconds

    def step(self, measured, setpoint, parts=1):
        self.set({"measured": measured, "setpoint": setpoint})
        for _ in range(parts):
            self.advance(PERIOD / parts)
        return self["output"]


def unpacked(learner, folder, **options):
    need("cc")
    export_c(learner, path := folder / "new" / "controller.fmu", target="fmu", **options)
    assert validate_fmu(str(path)) == []
    return fmpy.extract(path, folder / "unpacked")


@pytest.fixture(scope="module")
def regulator():
    regulator = trained(limits=(None, 90))[0]
    regulator.period, regulator.names = PERIOD, {"measured": NAME}
    return regulator


@pytest.fixture(scope="module")
def folder(regulator, tmp_path_factory):
    return unpacked(regulator, tmp_path_factory.mktemp("fmu"))


def powers(control, ticks=500, seed=1):
    return Heater(seed).run(control, steps(ticks, seed))[1]


def test_a_loop_closed_through_it_matches_pythons(regulator, folder):
    (twin := copy.deepcopy(regulator)).reset()
    slave = Slave(folder)
    assert powers(slave.step) == pytest.approx(powers(twin.step), abs=0.5)
    assert (slave["mode"], slave["alarm"], slave["in_charge"]) == (twin.mode, "none", True)
    assert slave.variables["measured"].description.startswith(NAME)


def test_it_keeps_its_own_period_whatever_the_masters_step(folder):
    expected = powers(Slave(folder).step)
    for start, parts in ((0.0, 7), (1e5 + 0.03, 3)):
        slave = Slave(folder, start)
        assert powers(lambda *given: slave.step(*given, parts)).tolist() == expected.tolist()  # noqa: B023
    coarse, fine = Slave(folder), Slave(folder)
    coarse.set({"measured": 49, "setpoint": 50})
    for periods in (2.5, 0.25, 0, 4.25):
        coarse.advance(periods * PERIOD)
    outputs = [fine.step(49, 50) for _ in range(8)]
    assert outputs[5] != coarse["output"] == outputs[6] != outputs[7]


def test_two_instances_share_nothing(folder):
    alone, first, second = powers(Slave(folder).step), Slave(folder), Slave(folder)
    together = powers(lambda measured, setpoint: (second.step(measured + 3, 40), first.step(measured, setpoint))[1])
    assert together.tolist() == alone.tolist()
    first.fmu.reset()
    first.fmu.exitInitializationMode()
    first.time = 0
    assert powers(first.step).tolist() == alone.tolist()


def test_its_state_can_be_set_again_in_any_instance(folder):
    slave, other = Slave(folder), Slave(folder)
    powers(slave.step, 125)
    state, time = slave.fmu.getFMUstate(), slave.time
    data, expected = slave.fmu.serializeFMUstate(state), powers(slave.step, 250, 2).tolist()
    for instance, saved in ((slave, state), (other, other.fmu.deSerializeFMUstate(data))):
        instance.fmu.setFMUstate(saved)
        instance.fmu.freeFMUstate(saved)
        instance.time = time
        assert powers(instance.step, 250, 2).tolist() == expected
    for damaged in (data[:-1], data[:500] + bytes([data[500] ^ 1]) + data[501:]):
        with pytest.raises(FMICallException):
            other.fmu.deSerializeFMUstate(damaged)


def test_the_optional_inputs_and_a_failed_sensor(regulator, folder):
    slave = Slave(folder)
    slave.set({"use_manual": True, "manual": 33})
    assert (slave.step(50, 60), slave["mode"]) == (pytest.approx(33), "manual")
    slave.set({"use_manual": False, "use_baseline": True, "baseline": 37, "authority": 0})
    assert [slave.step(50, 60) for _ in range(200)][-1] == pytest.approx(37, abs=0.1)
    assert (slave.step(np.nan, 60), slave["mode"], slave["alarm"]) == (regulator.fallback, "fallback", "sensor")
    slave.step(50, 50)
    assert (slave["status"], slave["alarm"]) == (0, "none")
    slave.set({"fresh": False, "use_baseline": False, "authority": 1})
    slave.advance(5000 * PERIOD)
    assert (slave["status"], slave["alarm"], slave["output"]) == (0, "sensor", regulator.fallback)


def test_a_call_that_the_standard_forbids_is_an_error_and_changes_nothing(folder):
    slave = Slave(folder)
    before, place = slave["measured"], slave.variables["measured"].valueReference
    for call in (
        lambda: slave.set({"output": 1}),
        lambda: slave.set({"period": 1}),
        lambda: slave.fmu.setReal([place, 999], [1, 1]),
        lambda: slave.fmu.setInteger([place], [1]),
        lambda: slave.advance(-1),
        lambda: slave.advance(np.inf),
        lambda: Slave(folder, period=0),
    ):
        with pytest.raises(FMICallException):
            call()
    assert (slave["measured"], slave["period"]) == (before, PERIOD)


@pytest.mark.parametrize("headers", [[], ["-I", Path(fmpy.__file__).parent / "c-code"]], ids=["own", "standard"])
def test_its_sources_build_with_the_standards_headers_and_without(folder, headers):
    run("gcc", *STRICT, *headers, "-fsyntax-only", Path(folder, "sources/oaktd_slave.c"))


@pytest.mark.slow
def test_several_loops_are_arrays_and_a_frozen_one_simulates(tmp_path):
    regulator = Regulator([0, 0], 1, [10, 10], sensors=1, start=0.5)
    result = fmpy.simulate_fmu(unpacked(regulator, tmp_path, frozen=True), stop_time=5, start_values={"sensors": 1})
    assert {"output[1]", "output[2]", "mode", "alarm"} <= set(result.dtype.names)
    assert result["time"].tolist() == list(range(6)) and result["output[2]"][0] == 0.5


@pytest.mark.parametrize("frozen", [False, True])
def test_an_agent_acts_as_in_python(tmp_path, frozen):
    agent = practised(dtype="float64")
    slave, driving = Slave(unpacked(agent, tmp_path, frozen=frozen), period=0.02, fallback=7), False
    for tick, obs in enumerate(np.random.default_rng(1).normal(size=(100, 3))):
        ended, mask = tick % 30 == 29, [1, tick % 2, 1]
        slave.set({f"obs[{k + 1}]": x for k, x in enumerate(obs)})
        slave.set({"reward": obs[0], "terminated": ended, "mask[2]": mask[1]})
        slave.advance(0.02)
        if frozen:
            action = agent.act(obs, mask)
        elif ended:
            agent.end(obs, obs[0])
        else:
            action = agent.step(obs, obs[0], mask) if driving else agent.start(obs, mask=mask)
        driving = not ended
        assert (slave["index"], slave["action"]) == ((action, action) if driving else (-1, 7))


def test_a_planner_acts_as_in_python(tmp_path):
    planner, rng, state = Planner(2, gymnasium.spaces.Box(-1, 1, (1,))), np.random.default_rng(0), np.zeros(2)

    def advance(action):
        state[:] = 0.9 * state + 0.1 * np.array([state[1], action]) + 0.01 * rng.normal(size=2)
        return state.copy(), -float(state @ state + 0.1 * action**2)

    action = planner.start(state)
    for _ in range(400):
        action = planner.step(*advance(action[0]))
    planner.exploring = False
    slave = Slave(unpacked(planner, tmp_path), fallback=0.25)
    slave.set({"use_applied": True})
    for tick in range(20):
        obs, reward = advance(applied := 0.5 * np.sin(tick))
        slave.set({"obs[1]": obs[0], "obs[2]": obs[1], "reward": reward, "applied": applied, "truncated": tick == 9})
        slave.advance(1)
        if tick == 9:
            action = planner.end(obs, reward, False, applied=[applied]) or [0.25]
        else:
            action = planner.step(obs, reward, [applied]) if tick % 10 else planner.start(obs)
        assert slave["action"] == pytest.approx(action[0], abs=0.02)


def test_only_an_earlier_export_is_replaced(tmp_path, monkeypatch):
    with zipfile.ZipFile(theirs := tmp_path / "plant.fmu", "w") as archive:
        archive.writestr("modelDescription.xml", "")
    before, agent = theirs.read_bytes(), practised(1, 2, capacity=4)
    for out, cause in ((theirs, "left alone"), (tmp_path / "folder", "ends in .fmu")):
        with pytest.raises(ValueError, match=cause):
            export_c(agent, out, target="fmu")
    for _ in range(2):
        export_c(agent, tmp_path / "ours.fmu", target="fmu", frozen=True)
    monkeypatch.setenv("CC", "no-such-compiler -O3")
    with pytest.raises(ValueError, match="needs a C compiler, and CC names no-such-compiler,"):
        export_c(agent, tmp_path / "other.fmu", target="fmu")
    assert (theirs.read_bytes(), len(list(tmp_path.iterdir()))) == (before, 2)
