"""The ESPHome component, under the real ESPHome. Its `esphome` must be on the PATH, in an environment of its own."""

import base64
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from driving import ROOT, environment
from exported import need, run
from regulated import trained

from oaktd_fast import Agent, Regulator
from oaktd_fast.export import export_c
from oaktd_fast.export.stand_in import stand_in

SECRETS = (
    f"wifi_ssid: a\nwifi_password: abcdefgh\nota_password: b\napi_key: {base64.b64encode(bytes(range(32))).decode()}"
)

FAILING_SENSOR = """#include <stdio.h>
#include "oaktd.h"
oaktd_regulator regulator;
int main(void) {
    float measured = 45, setpoint = 50, output;
    oaktd_init(&regulator);
    for (int tick = 0; tick < 30; tick++, measured = tick < 5 ? 45 : -1270)
        oaktd_step(&regulator, &measured, &setpoint, NULL, NULL, NULL, &output);
    printf("%g", output);
}"""


def tool(name, *arguments, folder):
    need("esphome")
    command = [Path(shutil.which("esphome")).resolve().with_name(name), *map(str, arguments)]
    variables = environment(PYTHONPATH=None, ESPHOME_PREFDIR=folder / "preferences")
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=1200)
    return done.returncode, done.stdout + done.stderr


def simulate(story, folder):
    need("esphome", "g++")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    status, said = tool("esphome", "-s", "port", port, "compile", "simulated.yaml", folder=folder)
    assert status == 0 and "warning: " not in said, said
    (program,) = folder.glob(".esphome/build/simulated/**/program")
    status, said = tool("python", ROOT / "tests/esphome_client.py", story, program, port, folder=folder)
    print(said)
    assert status == 0


@pytest.mark.slow
def test_a_client_sets_a_temperature_sees_a_failed_sensor_and_finds_the_model_after_a_restart(tmp_path):
    need("esphome")
    export_c(Regulator(0, 100, 60, period=1.0), tmp_path, target="esphome")
    simulate("heater", tmp_path)


@pytest.fixture(scope="module")
def split_range(tmp_path_factory):
    need("esphome")
    regulator = Regulator(-100, 100, 20, period=10.0, sensors=1, direction=1)
    export_c(regulator, folder := tmp_path_factory.mktemp("esphome"), target="esphome", prefix="room")
    (folder / "secrets.yaml").write_text(SECRETS)
    return folder


@pytest.mark.slow
def test_it_heats_and_cools_as_far_as_the_climates_mode_allows(split_range):
    simulate("split_range", split_range)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("", "", None),
        ("    cool_output: room_cool\n", "", "give heat_output and cool_output"),
        ("    sensors: [room_further_1]\n", "", "1 further sensors"),
        ("    sensor: room_probe\n", "    sensor: room_probe\n    control_parameters: {kp: 1}\n", "no gains to tune"),
        ("    sensor: room_probe\n", "    sensor: room_probe\n    save_interval: 10s\n", "wear out the flash"),
    ],
)
@pytest.mark.slow
def test_esphome_takes_the_example_for_a_board_and_names_what_does_not_fit(split_range, old, new, cause):
    text = (split_range / "example.yaml").read_text()
    assert old in text
    (split_range / "mine.yaml").write_text(text.replace(old, new))
    status, said = tool("esphome", "config", "mine.yaml", folder=split_range)
    assert (status == 0) == (cause is None) and (cause or "Thermostat alarm") in said, said


@pytest.mark.parametrize(
    ("learner", "options", "cause"),
    [
        (lambda: Agent(1, 2), {}, "needs a Regulator"),
        (lambda: Regulator(0, 1, 10), {}, "--period"),
        (lambda: Regulator(0, 1, 10, period=0.001), {}, "shortest"),
        (lambda: Regulator(0, 1, [10, 10], period=1), {}, "one measurement"),
        (lambda: Regulator([0, 0], 1, 10, period=1, direction=[1, 1]), {}, "act alike"),
        (lambda: Regulator([0, -1], [1, 0], 10, period=1), {}, "low under 0"),
        (lambda: Regulator(0, 1, 10, period=1), {"prefix": "sensor"}, "not ESPHome's own"),
    ],
)
def test_what_is_no_thermostat_is_refused_and_nothing_is_written(tmp_path, learner, options, cause):
    with pytest.raises(ValueError, match=cause):
        export_c(learner(), tmp_path / "out", target="esphome", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("settings", "safe"), [({}, 0), ({"fallback": 20}, 20), ({"limits": (30, None)}, 100)])
@pytest.mark.slow
def test_off_is_the_safe_output_unless_the_regulator_knows_another(tmp_path, settings, safe):
    regulator = Regulator(0, 100, 60, start=50, period=1, direction=1, **settings)
    export_c(regulator, tmp_path, target="esphome", frozen=True)
    (tmp_path / "main.c").write_text(FAILING_SENSOR)
    run("gcc", "-Icomponents/oaktd", "main.c", "components/oaktd/oaktd.c", "-lm", cwd=tmp_path)
    assert float(run(tmp_path / "a.out")) == safe


def test_the_simulated_plant_is_the_one_that_was_learnt():
    plant = stand_in(trained()[0])  # from 20 degrees, 0.6 for each percent, with lags of 20 and 4 and a dead time of 4
    assert (plant.ambient, plant.heating, plant.lag + plant.dead_time) == pytest.approx((20, 60, 28), rel=0.25)
    assert (plant.cooling, plant.directions) == (0, [1])
    ticks, slow = np.arange(9000), Regulator(0, 100, 60)
    slow.learn_from(25 - 30 * -np.expm1(-(ticks - 900).clip(0) / 1000), 50.0 * (ticks > 500))
    plant = stand_in(slow)
    assert slow.pace > 1 and (plant.heating, plant.directions) == (0, [-1])
    assert (plant.ambient, plant.cooling, plant.lag, plant.dead_time) == pytest.approx((25, 60, 1000, 400), rel=0.25)


@pytest.mark.parametrize(
    ("low", "high", "direction", "limits", "heats", "cools"),
    [
        (0, 100, None, (None, 30), True, False),
        (0, 1, -1, (2, 8), False, True),
        (-1, 0, None, None, False, True),
        (-1, 1, None, None, True, True),
        ([0, 0], [1, 1], [-1, 1], (100, None), True, True),
    ],
)
def test_a_new_regulator_gets_a_plant_that_can_reach_its_target(low, high, direction, limits, heats, cools):
    plant = stand_in(Regulator(low, high, 20, direction=direction, limits=limits))
    assert (plant.heating > 0, plant.cooling > 0) == (heats, cools)
    assert plant.ambient - plant.cooling < plant.target < plant.ambient + plant.heating
    lowest, highest = limits or (None, None)
    assert (lowest or -np.inf) < plant.target < (highest or np.inf)
