"""The README's picture: a Regulator beside the best PID, having started behind a slower one."""

import argparse

import numpy as np
import plants

from oaktd_fast import Regulator
from oaktd_fast.plots.canvas import panels, shared_legend

SHOWN, SCORED, SEED = slice(2000, 2500), slice(1000, 6000), 100
TITLES = {"heater": "A heater", "belt": "A belt drive that rings", "arm": "An arm whose inertia changes"}


def trace(name: str, learning: bool) -> tuple[np.ndarray, float]:
    """Rows of the setpoint and the measurement, and the cost over SCORED."""
    plant, rows = plants.PLANTS[name], []
    regulator = Regulator(0, 1, 1, effort=plant.effort, sensors=plant.sensors, start=plant.rest)

    def control(memory, measured, setpoints, sensors, fresh):
        rows.append((setpoints[0], measured[0]))
        pid = plants.pid(memory, measured, setpoints, sensors, fresh)
        return (
            regulator.step(measured, setpoints, sensors if plant.sensors else None, baseline=pid) if learning else pid
        )

    memory = plants.pid_memory(plant, plants.best_gains(name), 0.5 if learning else 1.0)
    costs = plants.run(plant, control, memory, SCORED.stop, SEED)[0]
    return np.array(rows)[SHOWN], costs[SCORED].sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="docs/images/beside-a-pid.png")
    with panels(parser.parse_args().out, len(TITLES), size=(3.7, 2.7)) as (figure, row):
        for (name, title), axes in zip(TITLES.items(), row, strict=True):
            (pid, theirs), (regulator, ours) = trace(name, False), trace(name, True)
            ticks = np.arange(SHOWN.start, SHOWN.stop)
            axes.plot(ticks, pid[:, 0], "k--", linewidth=0.8, label="setpoint")
            axes.plot(ticks, pid[:, 1], color="tab:orange", label="the best PID that a search found")
            axes.plot(ticks, regulator[:, 1], color="tab:blue", label="Regulator, with no tuning")
            axes.set(title=f"{title}\n{ours / theirs:.2f} times the PID's cost", xlabel="ticks", yticks=[])
        shared_legend(figure)
