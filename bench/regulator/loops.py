"""A PID, a regulator, or one behind the other, on the plants of `plants.py`, with no Python in the loop."""

import numpy as np
import plants
from numba import njit

from oaktd_fast import Regulator, compiled

PID, BEHIND, ALONE = range(3)


@njit
def control(memory, measured, setpoints, sensors, fresh):
    mode, pid_memory, handle = memory
    baseline = plants.pid(pid_memory, measured, setpoints, sensors, fresh)
    if mode == PID:
        return baseline
    if fresh:
        compiled.reset(handle)
    output = np.empty(len(baseline))
    if mode == BEHIND:
        compiled.regulate(handle, measured, setpoints, sensors, baseline, None, output)
    else:
        compiled.regulate(handle, measured, setpoints, sensors, None, None, output)
    return output


def regulator_for(plant, seed, **settings):
    ones = np.ones(plant.loops)
    usual = {"effort": plant.effort, "sensors": plant.sensors, "start": plant.rest, "seed": seed}
    return Regulator(0 * ones, ones, ones, **usual | settings)


def run(plant, gains, mode, ticks, seed, regulator=None, detune=0.5):
    """Each tick's cost, and the trips. `detune` scales the PID's gains."""
    handle = compiled.handle(regulator or regulator_for(plant, seed)) if mode != PID else np.zeros(0, np.int64)
    return plants.run(plant, control, (mode, plants.pid_memory(plant, gains, detune), handle), ticks, seed)


def ratios(plant, gains, seeds, make=regulator_for, alone=True, ticks=6000):
    """A row for each seed: late cost, early cost and trips behind the baseline; late cost and trips alone."""
    rows = np.full((len(seeds), 5), np.nan)
    for row, seed in zip(rows, seeds, strict=True):
        best, baseline = run(plant, gains, PID, ticks, seed, detune=1.0)[0], run(plant, gains, PID, ticks, seed)[0]
        costs, row[2] = run(plant, gains, BEHIND, ticks, seed, make(plant, seed))
        row[:2] = costs[1000:].sum() / best[1000:].sum(), costs[:1000].sum() / baseline[:1000].sum()
        if alone:
            costs, row[4] = run(plant, gains, ALONE, ticks, seed, make(plant, seed))
            row[3] = costs[2000:].sum() / best[2000:].sum()
    return rows
