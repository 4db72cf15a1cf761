"""OAKTD beside its peers: time a step, memory, start-up, and return against steps and CPU seconds.

    python bench/agent/compare.py            needs the `peers` extra; DQN takes 10 to 20 minutes a seed

Every run has a process of its own, and they run one after another.
"""

import itertools
import json
import multiprocessing
import resource
import time
from pathlib import Path
from typing import Literal

import gymnasium
import numpy as np
import peers
import yardstick

TASKS = tuple(peers.BOUNDS)
MARKS = (2_000, 5_000, 10_000, 20_000, 35_000, 50_000, 75_000, 100_000)
LEARNERS = ("OAKTD", "our tile coding", "swiftsarsa", "DQN")  # the reference learns what OAKTD does
FIRST_SEED = 500


def isolated(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def greedy_return(peer, task, seed, episodes):
    env, total = gymnasium.make(task), 0.0
    for episode in range(episodes):
        obs, over = env.reset(seed=10_000 * seed + episode)[0], False
        while not over:
            obs, reward, terminated, truncated, _ = env.step(peer.act(obs))
            total, over = total + reward, terminated or truncated
    return total / episodes


def curve(name, task, seed):
    """The CPU seconds of training so far, the environment's included, and the return, at each mark."""
    peer, rows, spent = peers.PEERS[name](gymnasium.make(task), seed), [], 0.0
    for before, mark in itertools.pairwise((0, *MARKS)):
        start = time.process_time()
        peer.learn(mark - before)
        spent += time.process_time() - start
        rows.append((spent, greedy_return(peer, task, seed, 100 if mark == MARKS[-1] else 10)))
    return rows


def cost(name, task):
    env, start = gymnasium.make(task), time.perf_counter()
    peer = peers.PEERS[name](env, FIRST_SEED)
    startup, steps = time.perf_counter() - start, 3_000 if name in ("DQN", "NumPy reference") else 30_000
    peer.learn(steps)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    series = {name: peer.times} | ({"  its own calls": peer.learner.own_times} if name == "swiftsarsa" else {})
    halves = {label: 1e6 * np.array(times[len(times) // 2 :]) for label, times in series.items()}
    return [(label, *np.percentile(x, [50, 99, 100]), x.mean(), memory, startup) for label, x in halves.items()]


def lead_over_swift_sarsa(task):
    """Its own calls' time over our step's, in blocks taken in turn. Neither includes reading the clock."""
    ours, theirs = (peers.PEERS[name](gymnasium.make(task), FIRST_SEED) for name in ("OAKTD", "swiftsarsa"))
    overhead, ratios = np.median([-peers.clock() + peers.clock() for _ in range(10_000)]), []
    for _ in range(50):
        ours.learn(2_000)
        theirs.learn(2_000)
        slow, fast = (np.median(times[-1_500:]) - overhead for times in (theirs.learner.own_times, ours.times))
        ratios.append(slow / fast)
    return np.median(ratios)


def report_costs():
    for name in LEARNERS[:2]:
        isolated(cost, name, TASKS[0])  # fills the cache of compiled code
    for task in TASKS:
        print(f"\n{task:18} median us    p99 us    max us   mean us  peak MiB   start s")
        for name in peers.PEERS:
            for label, *figures in isolated(cost, name, task):
                print(f"{label:18}" + "".join(f"{x:10.1f}" for x in figures), flush=True)
        print(f"Side by side, swiftsarsa's own calls take {isolated(lead_over_swift_sarsa, task):.1f} times our step.")
    print(f"\nThe yardstick, with 256 centres, takes {1e6 * yardstick.seconds(256):.2f} us in a tight loop.")


def report_returns(out, seeds, dqn_seeds, reuse):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, len(TASKS), figsize=(12, 6.5), layout="constrained")
    print("\ntask            learner           seeds  median return at 20k, 50k, 100k   CPU s")
    for (task, column), name in itertools.product(zip(TASKS, axes.T, strict=True), LEARNERS):
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + (dqn_seeds if name == "DQN" else seeds)):
            path = out / f"{name}-{task}-{seed}.json"
            if not (name in reuse and path.exists()):
                path.write_text(json.dumps(isolated(curve, name, task, seed)))
            runs.append(json.loads(path.read_text()))
        seconds, returns = np.median(runs, axis=0).T
        shown = "".join(f"{returns[MARKS.index(mark)]:10.1f}" for mark in (20_000, 50_000, 100_000))
        print(f"{task:16}{name:18}{len(runs):5} {shown}{seconds[-1]:12.1f}", flush=True)
        for ax, x, label in zip(column, (MARKS, seconds), ("steps", "CPU seconds, with the environment"), strict=True):
            ax.semilogx(x, returns, marker=".", label=name)
            ax.set(xlabel=label, ylabel="median greedy return")
        column[0].set_title(task)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(LEARNERS))
    figure.savefig(out / "peers.png", dpi=90)


def tune_swift_sarsa():
    for task in TASKS:
        scores = {}
        for grid in itertools.product((2, 4, 8), (0.004, 0.02), (0.0, 0.02)):
            settings, returns = dict(zip(("across", "alpha", "epsilon"), grid, strict=True)), []
            if task != "Acrobot-v1" or settings["across"] < 8:  # whose table would pass a gigabyte
                for seed in (1, 2):
                    peer = peers.swift_sarsa(gymnasium.make(task), seed, **settings)
                    peer.learn(60_000)
                    returns.append(greedy_return(peer, task, seed, 20))
                scores[str(settings)] = np.mean(returns)
        print(task, max(scores, key=scores.get), np.round(list(scores.values())), flush=True)


def main(
    out: Path = Path("runs/compare"),
    seeds: int = 5,
    dqn_seeds: int = 3,
    part: Literal["all", "costs", "returns"] = "all",
    reuse: tuple[str, ...] = (),
    tune_swiftsarsa: bool = False,
):
    """`reuse` names the learners whose curves are read from `out` if they are there."""
    if tune_swiftsarsa:
        return tune_swift_sarsa()
    out.mkdir(parents=True, exist_ok=True)
    if part != "returns":
        report_costs()
    if part != "costs":
        report_returns(out, seeds, dqn_seeds, reuse)


if __name__ == "__main__":
    import tyro

    tyro.cli(main)
