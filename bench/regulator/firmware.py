"""Regulator's exported C beside Python: its costs on the twelve plants, and a long run.

python bench/regulator/firmware.py costs [SEEDS]
python bench/regulator/firmware.py soak [PLANT] [MILLIONS_OF_TICKS]
"""

import ctypes
import subprocess
import sys
import tempfile

import numpy as np
import plants
from numba import njit

from oaktd_fast import Regulator
from oaktd_fast.export import export_c, load_dump

TICKS, SETTLED = 10_000, 1_000


def new(plant, seed=0):
    ends = np.zeros(plant.loops), np.ones(plant.loops)
    return Regulator(*ends, ends[1], effort=plant.effort, sensors=plant.sensors, start=plant.rest, seed=seed)


def behind_a_pid(name):
    """The memory of a half-strength PID, as the baseline."""
    return plants.pid_memory(plants.PLANTS[name], plants.best_gains(name), 0.5)


class Firmware:
    """An export, compiled and loaded."""

    def __init__(self, regulator):
        with tempfile.TemporaryDirectory() as folder:
            self.needs = export_c(regulator, folder)
            subprocess.run(
                ["gcc", "-O3", "-march=native", "-shared", "-fPIC", "oaktd.c", "-o", "c.so", "-lm"],
                cwd=folder,
                check=True,
            )
            self.library = ctypes.CDLL(f"{folder}/c.so")
        self.struct = np.zeros(self.needs.ram // 8 + 1, np.int64)
        for function, count in (("init", 1), ("reset", 1), ("step", 7), ("dump", 3)):
            getattr(self.library, f"oaktd_{function}").argtypes = [ctypes.c_size_t] * count
        self.init()

    def init(self):
        self.library.oaktd_init(self.struct.ctypes.data)

    def control(self):
        """A controller for `plants.run`, whose memory is the baseline's."""
        step, reset, address = self.library.oaktd_step, self.library.oaktd_reset, self.struct.ctypes.data

        def control(memory, measured, setpoints, sensors, fresh):
            if fresh:
                reset(address)
            baseline = plants.pid(memory, measured, setpoints, sensors, fresh)
            given = np.concatenate((measured, setpoints, baseline, baseline, sensors)).astype(np.float32)
            at, size = given.ctypes.data, 4 * len(measured)
            assert step(address, at, at + size, at + 4 * size, at + 2 * size, 0, at + 3 * size) == 0
            return given[3 * len(measured) : 4 * len(measured)].astype(np.float64)

        return control

    def learnt(self):
        """The regulator in a dump, which is refused if any number is impossible."""
        dump = np.zeros(self.needs.dump, np.uint8)
        assert self.library.oaktd_dump(self.struct.ctypes.data, dump.ctypes.data, dump.size) == 0
        return load_dump(dump.tobytes())


def in_python(regulator, record=None):
    def control(memory, measured, setpoints, sensors, fresh):
        if fresh:
            regulator.reset()
        baseline = plants.pid(memory, measured, setpoints, sensors, fresh)
        output = regulator.step(measured, setpoints, sensors if len(sensors) else None, baseline=baseline)
        if record is not None:
            record.append([*measured, *setpoints, *baseline, *output, *sensors])
        return output

    return control


def costs(seeds="3"):
    print(f"mean cost of ticks {SETTLED:,} to {TICKS:,} in C, over that in Python: all seeds, and then each")
    for name, plant in plants.PLANTS.items():
        firmware, means = Firmware(new(plant)), []
        for seed in range(100, 100 + int(seeds)):
            firmware.init()
            both = firmware.control(), in_python(new(plant))
            means.append([plants.run(plant, c, behind_a_pid(name), TICKS, seed)[0][SETTLED:].mean() for c in both])
        ours, theirs = np.transpose(means)
        print(f"{name:12}{ours.sum() / theirs.sum():6.3f}  ", *(f"{ratio:.3f}" for ratio in ours / theirs), flush=True)


def soak(name="heater", millions="100"):
    """Of each ten million ticks, nine have setpoints that move and one is at rest, when the data hold no news."""
    plant, million = plants.PLANTS[name], 10**6
    firmware = Firmware(new(plant))
    control, pid = njit(firmware.control()), plants.pid_memory(plant, plants.best_gains(name))
    for index in range(int(millions)):
        scene = plant._replace(hold=10 * million) if index % 10 == 4 else plant
        ours, trips = plants.run(scene, control, behind_a_pid(name), million, index)
        ratio = ours.mean() / plants.run(scene, plants.pid, pid, million, index)[0].mean()
        print(f"{index + 1:4}M  {ratio:.3f} of the best PID's cost, {trips} trips, {firmware.learnt()}", flush=True)


if __name__ == "__main__":
    {"costs": costs, "soak": soak}[sys.argv[1]](*sys.argv[2:])
