"""Three single cases: a room with a night setback, a hotend's first heat-up, and the Shell heavy oil fractionator."""

import numpy as np
from scipy import optimize, signal

from oaktd_fast import Regulator

DAY, WARM, COOL = (7, 22), 21.0, 17.0


def room(seed, setback=True, days=14):
    """A radiator, each minute. Return the errors as each day of the second week begins, and that week's heat."""
    rng, hours = np.random.default_rng(seed), np.arange((days + 2) * 1440) / 60 % 24
    wanted = np.where((hours >= DAY[0]) & (hours < DAY[1]) | (not setback), WARM, COOL)
    regulator, temperature, radiator, rows = Regulator(0, 100, 15, direction=1, seed=seed), 19.0, 0.0, []
    for k in range(days * 1440):
        outside = 3 + 4 * np.sin(2 * np.pi * (hours[k] - 9) / 24)
        valve = regulator.step(round(temperature + rng.normal(0, 0.02), 1), wanted[k], ahead=wanted[k + 1 :])
        rows.append((temperature, valve))
        radiator += (0.35 * valve - radiator) / 20
        temperature += (radiator + outside - temperature) / 480
    temperatures, valves = np.transpose(rows[-7 * 1440 :])
    return temperatures[60 * DAY[0] :: 1440] - WARM, valves.sum()


def hotend(seed):
    """The plant of `jobs.hotend`, from cold with no baseline. Return the overshoot, and the seconds to within 2 °C."""
    rng, regulator = np.random.default_rng(seed), Regulator(0, 100, 250, direction=1, seed=seed)
    block, probe, heat, probes = 25.0, 25.0, 0.0, []
    for _ in range(9000):
        heat += (0.4 * regulator.step(round(rng.normal(probe, 0.08), 1), 210.0) - heat) / 15
        block += (heat - 0.068 * (block - 25)) / 167
        probe += 0.022 * (block - probe)
        probes.append(probe)
    return max(probes) - 210, np.argmax(np.array(probes) > 208) / 10


# Prett and Morari, The Shell Process Control Workshop (1987): a gain, a lag and a dead time in minutes, from each of
# three inputs and a load to each of three outputs.
SHELL = np.array(
    [
        [(4.05, 50, 27), (1.77, 60, 28), (5.88, 50, 27), (1.20, 45, 27)],
        [(5.39, 50, 18), (5.72, 60, 14), (6.90, 40, 15), (1.52, 25, 15)],
        [(4.38, 33, 20), (4.42, 44, 22), (7.20, 19, 0), (1.14, 27, 0)],
    ]
)
BOUND, RATE, FLOOR, SHELL_EFFORT, SHELL_NOISE = 0.5, 0.05, -0.5, 0.1, 0.005


def fractionator(control, seed, ticks=24_000):
    """Over the second half: the mean cost, and the third output's lowest value. The load steps every 400 minutes."""
    rng, (gains, lags, delays) = np.random.default_rng(seed), SHELL.transpose(2, 0, 1)
    loads, targets = rng.uniform(-0.5, 0.5, ticks // 400), rng.uniform(-0.2, 0.2, (ticks // 1000, 2))
    paths, inputs, costs, thirds = np.zeros((3, 4)), np.zeros((ticks + 30, 4)), [], []
    for k in range(ticks):
        outputs, wanted = paths.sum(axis=1), np.r_[targets[k // 1000], 0]
        inputs[k] = *control(outputs + rng.normal(0, SHELL_NOISE, 3), wanted), loads[k // 400]
        paths += -np.expm1(-1 / lags) * (gains * inputs[k - delays.astype(int), np.arange(4)] - paths)
        costs.append(np.sum((outputs - wanted)[:2] ** 2) + SHELL_EFFORT * np.sum((inputs[k] - inputs[k - 1])[:3] ** 2))
        thirds.append(outputs[2])
    return np.mean(costs[ticks // 2 :]), min(thirds[ticks // 2 :])


def shell_regulator(seed):
    settings = {"weights": [1, 1, 0], "limits": ([None, None, FLOOR], None), "rate": RATE, "effort": SHELL_EFFORT}
    return Regulator([-BOUND] * 3, [BOUND] * 3, [1, 1, 1], seed=seed, **settings)


def true_mpc(every=5, horizon=36, moves=6):
    """Dynamic matrix control with the true step responses, replanned every 5 minutes. The floor is a soft bound."""
    gains, lags, delays = SHELL[:, :3].transpose(2, 0, 1)
    steps = gains * -np.expm1(-np.maximum(every * np.arange(1, 121)[:, None, None] - delays, 0) / lags)
    blocks = [signal.lfilter(np.eye(moves)[k], 1, steps[:horizon], axis=0) for k in range(moves)]
    matrix = np.concatenate(blocks, axis=2)
    tracked, third = matrix[:, :2].reshape(-1, 3 * moves), matrix[:, 2]
    sums = np.kron(np.tri(moves), np.eye(3))
    free, level, tick = np.zeros((120, 3)), np.zeros(3), 0
    hessian = tracked.T @ tracked + 20 * SHELL_EFFORT * np.eye(3 * moves)
    rows = np.vstack([sums, -sums, np.eye(3 * moves), -np.eye(3 * moves), third])
    root = np.linalg.cholesky(np.linalg.inv(hessian))
    slack = np.diag(np.r_[np.full(12 * moves, 1e-5), np.full(horizon, 0.03)])

    def control(measured, wanted):
        nonlocal free, level, tick
        if tick % every == 0:
            path = free[1 : horizon + 1] + measured - free[0]
            best = -np.linalg.solve(hessian, tracked.T @ (path[:, :2] - wanted[:2]).ravel())
            ends = np.tile(level, moves)
            least = np.r_[-BOUND - ends, ends - BOUND, np.full(6 * moves, -RATE), FLOOR + 0.02 - path[:, 2]]
            # Lawson and Hanson's least-distance problem, by non-negative least squares.
            system = np.vstack([np.hstack([rows @ root, slack]).T, least - rows @ best])
            residual = system @ optimize.nnls(system, np.eye(len(system))[-1])[0] - np.eye(len(system))[-1]
            move = (best - root @ residual[: 3 * moves] / residual[-1])[:3]
            level = np.clip(level + np.clip(move, -RATE, RATE), -BOUND, BOUND)
            free = np.vstack([free[1:], free[-1]]) + steps @ move
        tick += 1
        return level

    return control
