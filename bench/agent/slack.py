"""Whether rehearsing costs a Runner its deadlines: CartPole at 1 kHz on the real clock, turn about."""

import gymnasium
import numpy as np

from oaktd_fast import Agent, Config
from oaktd_fast.realtime import Report, Runner

PERIOD, TICKS, ROUNDS = 0.001, 2000, 5


def run(rehearse: int, seed: int) -> Report:
    env = gymnasium.make("CartPole-v1")
    reading = [env.reset(seed=seed)[0], 0.0]

    def write(action: int | None) -> None:
        reading[:] = (env.reset()[0], 0.0) if action is None else env.step(action)[:4]

    agent = Agent(env.observation_space, env.action_space, Config(memory=10_000), seed)
    return Runner(agent, PERIOD, lambda: tuple(reading), write, None, rehearse=rehearse).run(TICKS)


if __name__ == "__main__":
    caps = (0, 20, 10**6)
    rounds = [[run(cap, seed) for cap in caps] for seed in range(ROUNDS)]
    for cap, reports in zip(caps, zip(*rounds, strict=True), strict=True):
        print(
            f"rehearse={cap}: {sum(report.rehearsed for report in reports) / TICKS / ROUNDS:.0f} updates a tick, "
            f"{sum(report.missed for report in reports)} of {TICKS * ROUNDS:,} deadlines missed, "
            f"jitter p99 {1e6 * np.median([report.jitter.p99 for report in reports]):.0f} us"
        )
