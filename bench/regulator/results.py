"""Regulator beside the best classical controller: the twelve plants, and the like.

    python bench/regulator/results.py
    python bench/regulator/results.py --parts twelve lasting --seeds 5

The defaults were tuned on seeds below 1,000. Run the speed part on an idle machine.
"""

import functools

import drawn
import loops
import numpy as np
import outside
import plants
import timing
import tyro
from numba import njit

from oaktd_fast.core.regulator_view import RegulatorView

FIRST_SEED = 8000
NEVER = np.array(1e9)  # more evidence than there can be
# Each variant, as the constants in which it differs from the default.
VARIANTS = {
    "one model": {"spacing": np.array(1e6), "gain_evidence": NEVER},
    "centres alone": {"gain_evidence": NEVER},
    "gain map alone": {"spacing": np.array(1e6)},
    "all (default)": {},
}
HEAD = f"{'':18} late  worst   early  worst  trips | alone  worst  trips"


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def summary(name, rows):
    late, early, trips, alone, alone_trips = rows.T
    cells = [f"{np.median(ratio):6.3f} {ratio.max():6.3f}" for ratio in (late, early, alone)]
    return f"{name:16} {cells[0]}  {cells[1]} {trips.sum():5.0f}  |{cells[2]} {alone_trips.sum():5.0f}"


def twelve(seeds, **settings):
    print(f"Cost over the best PID's, and early over the baseline's: median and worst seed\n{HEAD}  PID trips")
    medians = []
    for name, plant in plants.PLANTS.items():
        gains = plants.best_gains(name)
        make = functools.partial(loops.regulator_for, **settings)
        rows = loops.ratios(plant, gains, seeds, make, alone=name != "maglev" and not settings)
        trips = sum(loops.run(plant, gains, loops.PID, 6000, seed, detune=1.0)[1] for seed in seeds)
        medians.append(np.median(rows[:, 0]))
        print(summary(name, rows), f"{trips:6}", flush=True)
    print(f"geometric mean   {geometric_mean(medians):6.3f}")


def ablation(seeds):
    print(f"Median late cost\n{'':20}" + "".join(f"{name[:6]:>7}" for name in plants.PLANTS) + "   mean  trips")
    for variant, constants in VARIANTS.items():

        def make(plant, seed, constants=constants):
            return RegulatorView(loops.regulator_for(plant, seed)).copy(**constants)

        runs = [loops.ratios(p, plants.best_gains(name), seeds[:5], make, False) for name, p in plants.PLANTS.items()]
        medians, trips = [np.median(rows[:, 0]) for rows in runs], sum(rows[:, 2].sum() for rows in runs)
        cells = "".join(f"{median:7.2f}" for median in medians)
        print(f"{variant:20}{cells} {geometric_mean(medians):6.3f} {trips:6.0f}", flush=True)


def random_plants(seeds):
    print(f"Ten plants of each kind, with constants drawn at random: median and worst plant\n{HEAD}")
    rows = {kind: [] for kind in drawn.KINDS}
    for kind, plant, gains in drawn.family(10, np.random.default_rng(seeds[0])):
        rows[kind].append(loops.ratios(plant, gains, seeds[:1], ticks=max(6000, 12 * plant.hold)))
    for kind, name in enumerate(drawn.NAMES):
        print(summary(name, np.vstack(rows[kind])))


@njit
def changeable(x, u, load, y):
    """Two lags and dead time. The state also holds the gain and the dead time."""
    x[0] += (0.5 + x[2] * (plants.delayed(x, u[0], int(x[3])) - 0.5) + 0.08 * load - x[0]) / 20
    x[1] += (x[0] - x[1]) / 4
    y[0] = x[1]


def lasting(seeds):
    def plant(gain, delay, hold=150):
        return plants.Plant(changeable, 1, hold, 0.1, 0.5, (0.5, 0.5, gain, delay), 0.002, 0.002)

    def cost(plant, regulator, seed, first=0, ticks=6000):
        return loops.run(plant, np.zeros(5), loops.ALONE, ticks, seed, regulator)[0][first:].sum()

    rows, usual = [], plant(1.0, 6.0)
    for seed in seeds[:5]:
        trained = loops.regulator_for(usual, seed)
        cost(usual, trained, seed)
        rested, copy = RegulatorView(trained).copy(), RegulatorView(trained).copy
        cost(plant(1.0, 6.0, hold=10**7), rested, seed, ticks=10**6)
        rows.append([cost(usual, rested, seed + 1, ticks=1000) / cost(usual, copy(), seed + 1, ticks=1000)])
        for changed in (plant(3.0, 6.0), plant(1.0, 12.0)):
            fresh = loops.regulator_for(changed, seed)
            rows[-1].append(cost(changed, copy(), seed + 1, 3000) / cost(changed, fresh, seed + 1, 3000))
    names = "after a million ticks at rest, over before", "gain tripled, over fresh", "dead time doubled, over fresh"
    for name, ratios in zip(names, np.transpose(rows), strict=True):
        print(f"{name:44} median {np.median(ratios):.3f}, worst {ratios.max():.3f}")


def heaters(seeds):
    gains, rows = outside.best_heater_pi(), []
    for seed in seeds[:5]:
        best, travel = outside.heater_costs(outside.heater_pi(gains), seed)
        guided = outside.behind(outside.heater_regulator(seed), outside.heater_pi(gains, 0.5))
        runs = [outside.heater_costs(control, seed) for control in (guided, outside.heater_regulator(seed).step)]
        rows.append([costs[2000:].sum() / best[2000:].sum() for costs, _ in runs])
        rows[-1] += [runs[1][1][2000:].sum() / travel[2000:].sum(), *outside.after_step_test(seed)]
    names = "cost behind a PI, over the best PI's", "cost alone", "the heaters' travel alone"
    names += "after a step test: in charge at once", "overshoot, in C", "settled error, in C"
    for name, values in zip(names, np.transpose(rows), strict=True):
        print(f"tclab, {name:38} median {np.median(values):.2f}, from {values.min():.2f} to {values.max():.2f}")


def drives(seeds):
    print("Reward per 1,000 steps, over steps 1,000 to 4,000, and trips in all 4,000")
    for name in ("Cont-CC-PermExDc-v0", "Cont-CC-PMSM-v0"):
        drive = outside.Drive(name)
        for label, effort in (("one-tick PI", None), ("effort 0.1", 0.1), ("effort 0.0001", 1e-4)):
            runs = [drive.score(seed, 4000, effort and drive.regulator(seed, effort=effort)) for seed in seeds[:3]]
            reward = 1000 * np.mean([rewards[1000:] for rewards, _ in runs])
            print(f"{name:20} {label:14} {reward:6.2f} {sum(trips for _, trips in runs):3}", flush=True)


PARTS = {part.__name__: part for part in (twelve, random_plants, lasting, heaters, drives, ablation)}
PARTS["bold"] = lambda seeds: twelve(seeds, sensitivity=4)
PARTS["speed"] = lambda seeds: timing.report()


def main(parts: tuple[str, ...] = tuple(PARTS), seeds: int = 20):
    for part in parts:
        PARTS[part](range(FIRST_SEED, FIRST_SEED + seeds))
        print()


if __name__ == "__main__":
    tyro.cli(main)
