"""`oaktd fit` on logs of tclab's simulator, good and poor, and then the loop closed on a cold simulator.

Overshoot is the highest reading above a setpoint of 50 or 40 degC. Settled is the largest error in the last 200 s of
800, on the true temperature less the half step that the thermometer rounds off.
"""

import argparse
import contextlib
import io
import random
import re
import tempfile
from pathlib import Path

import numpy as np
import tclab

from oaktd_fast import Regulator
from oaktd_fast.cli import main

SETPOINTS, HALF_STEP = np.array([50.0, 40.0]), 0.3223 / 2


def steps(*heaters: dict[int, float]):
    return lambda t, _: [[0, *(level for start, level in heater.items() if t >= start)][-1] for heater in heaters]


def pi(setpoints):
    integral = np.zeros(2)

    def control(t, temperatures):
        error = setpoints(t) - temperatures
        power = np.clip(wanted := 8 * error + integral, 0, 100)
        integral[:] += 8 / 120 * error * (power == wanted)
        return power

    return control


def logs():
    """The controller, and what else is odd about the log."""
    several = steps({10: 80, 120: 20, 300: 70, 450: 50}, {60: 35, 220: 95, 350: 25})
    return {
        "one step each": (steps({10: 60}, {300: 60}), {}),
        "several steps": (several, {}),
        "drift, noise, uneven stamps": (several, {"drift": 2.0, "noise": 0.15, "uneven": 0.4}),
        "begins in mid-test": (several, {"skip": 100}),
        "PI with setpoint changes": (pi(lambda t: np.array([40 + 10 * (t > 300), 30 + 8 * (t > 150)])), {}),
        "PI holding one setpoint": (pi(lambda _: SETPOINTS), {"skip": 1000, "drift": 3.0}),
        "both stepped together": (steps({10: 50}, {10: 50}), {}),
        "one heater never moves": (steps({10: 50}, {}), {}),
    }


def run(control, seconds, rng, drift=0.0, noise=0.0, uneven=0.0, skip=0):
    """Rows of the time, the powers, the readings and the true temperatures."""
    lab, rows, t = tclab.TCLabModel(synced=False), [], 0.0
    while (t := t + 1 + uneven * rng.uniform(-1, 1)) <= skip + seconds:
        lab.Ta += 0.01 * (21 - lab.Ta) + 0.14 * drift * rng.normal()
        lab.update(t)
        power = control(t, readings := np.array([lab.T1, lab.T2]) + noise * rng.normal(size=2))
        lab.Q1(power[0]), lab.Q2(power[1])
        rows += [[t, *power, *readings, lab._T1, lab._T2]] * (t > skip)
    return np.array(rows)


def trial(name: str, seed: int, folder: Path) -> tuple[bool, float, float, float]:
    random.seed(seed)
    rng, (control, oddities) = np.random.default_rng(seed), logs()[name]
    flags = ["--measured", "T1", "T2", "--applied", "Q1", "Q2", "--low", "0", "--high", "100", "--span", "60", "--out"]
    with contextlib.redirect_stdout(report := io.StringIO()):
        rows = run(control, 600, rng, **oddities)[:, :5]
        np.savetxt(folder / "log.csv", rows, "%.2f", ",", header="Time,Q1,Q2,T1,T2", comments="")
        assert main(["fit", str(folder / "log.csv"), *flags, str(folder / "r.npz")]) == 0
        regulator = Regulator.load(folder / "r.npz")
        rows = run(lambda _, readings: regulator.step(readings, SETPOINTS), 800, rng)
    shown = re.search(r"Q1 +T1 +(-?[\d.]+)", report.getvalue())
    gain = float(shown[1]) if shown else np.nan
    settled = np.abs(rows[-200:, 5:] - HALF_STEP - SETPOINTS).max()
    return "\ntrusted" in report.getvalue(), gain, (rows[:, 3:5] - SETPOINTS).max(), settled


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(100, 100 + parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as folder:
        for name in logs():
            trusted, gains, overshoot, settled = np.array([trial(name, seed, Path(folder)) for seed in seeds]).T
            shown = gains[np.isfinite(gains) & (trusted > 0)]
            gain = f"{shown.min():.2f} to {shown.max():.2f} in {len(shown)}" if len(shown) else "none"
            print(
                f"| {name} | {trusted.sum():.0f} of {len(seeds)} | {gain} "
                f"| {overshoot.max():.1f} | {settled.max():.2f} |",
                flush=True,
            )
