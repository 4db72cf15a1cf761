"""Regulator on the eleven jobs of jobs.py, beside each one's classical controller, and on the cases of errands.py.

    python bench/regulator/duties.py

Cells are ratios to the classical controller on the same seed. The defaults were tuned on seeds below 20,000.
"""

import errands
import jobs
import numpy as np
import tyro
from joblib import Parallel, delayed

from oaktd_fast import Regulator

FIRST_SEED = 20_000


def trial(name, seed):
    """For behind the classical controller, and then alone: error, travel, worst error, breaches and share in charge."""
    classical, rows = jobs.run(name, None, seed), []
    for behind in (True, False)[: 1 if name == "axis" else 2]:
        regulator, roles = Regulator(**jobs.JOBS[name].arguments, seed=seed), []

        def control(*given, baseline, ahead, regulator=regulator, roles=roles, behind=behind):
            roles.append(regulator.in_charge)
            return regulator.step(*given, baseline=baseline if behind else None, ahead=ahead)

        score = jobs.run(name, control, seed)
        rows.append([*np.divide(score[:3], classical[:3]), score.breaches, np.mean(roles[len(roles) // 2 :])])
    return rows


def table(seeds, workers):
    print(f"{'':13} error  most  travel  worst  seeds that breach  in charge | alone  most  seeds that breach")
    medians = []
    for name in jobs.JOBS:
        behind, *alone = np.transpose(Parallel(workers)(delayed(trial)(name, seed) for seed in seeds), (1, 2, 0))
        error, travel, worst, breaches, share = behind
        medians.append(np.median(error))
        line = f"{name:13} {medians[-1]:5.2f} {error.max():5.2f} {np.median(travel):7.2f} {worst.max():6.2f}"
        line += f" {np.count_nonzero(breaches):18} {share.mean():10.0%} |"
        for error, _, _, breaches, _ in alone:
            line += f" {np.median(error):5.2f} {error.max():5.2f} {np.count_nonzero(breaches):18}"
        print(line, flush=True)
    print(f"geometric mean {np.exp(np.log(medians).mean()):.2f}")


def single_cases(seeds):
    rooms = [(*errands.room(seed), errands.room(seed, setback=False)[1]) for seed in seeds]
    late, heat = max(np.abs(errors).max() for errors, *_ in rooms), np.mean([own / held for _, own, held in rooms])
    print(f"Room: at most {late:.2f} C off as the day begins, on {heat:.1%} of the heat that holding it takes")
    overshoot, seconds = np.transpose([errands.hotend(seed) for seed in seeds])
    print(
        f"Hotend from cold: at most {overshoot.max():.1f} C over; there in {np.median(seconds):.0f} s, at most", end=" "
    )
    print(f"{seconds.max():.0f}")
    for label, make in (
        ("Regulator", lambda seed: errands.shell_regulator(seed).step),
        ("true MPC", lambda _: errands.true_mpc()),
    ):
        costs, lowest = np.transpose([errands.fractionator(make(seed), seed) for seed in seeds[:3]])
        print(f"Fractionator, {label}: cost {costs.mean():.4f}, lowest reflux temperature {lowest.min():.3f}")


def main(seeds: int = 10, workers: int = -1):
    table(range(FIRST_SEED, FIRST_SEED + seeds), workers)
    single_cases(range(FIRST_SEED, FIRST_SEED + seeds))


if __name__ == "__main__":
    tyro.cli(main)
