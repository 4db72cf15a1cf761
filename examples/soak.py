"""One endless run on a motor winding, with wild readings throughout. Halfway, its resistance doubles."""

import copy
import random
import resource

import numpy as np
import tyro

from oaktd_fast import Agent, Config

VOLTAGES = [level / 3 for level in range(-3, 4)]
WILD = (1e6, -1e6, 1e300)


class Winding:
    def __init__(self, seed):
        self.random, self.resistance, self.current, self.reference = random.Random(seed), 0.5, 0.0, 0.0

    def next_current(self, action):
        return self.current + 0.7 * (VOLTAGES[action] - self.resistance * self.current)

    def step(self, action):
        """Return the cost: how far the current ends from its reference."""
        self.current = self.next_current(action) + self.random.uniform(-0.01, 0.01)
        cost = abs(self.reference - self.current)
        if self.random.random() < 0.02:
            self.reference = self.random.uniform(-0.9, 0.9)
        return cost


def mean_cost(controller, resistance):
    plant = Winding(seed=1)
    plant.resistance = resistance
    return np.mean([plant.step(controller(plant)) for _ in range(10_000)])


def knows_the_plant(plant):
    return min(range(len(VOLTAGES)), key=lambda action: abs(plant.reference - plant.next_current(action)))


def greedy(agent):
    return lambda plant: agent.act([plant.current, plant.reference])


def main(steps: int = 10_000_000, seed: int = 500):
    agent, plant, obs = Agent(2, len(VOLTAGES), Config(gamma=0.9), seed), Winding(seed), np.zeros(2)
    action, change, injected = agent.start(obs), steps // 2, 0
    marks = {steps // 10, change - 1, change, *(change + lag for lag in (10_000, 30_000, 100_000)), steps}
    print("      step  resistance   cost  with the model  peak memory, KiB")
    for step in range(1, steps + 1):
        if step == change:
            plant.resistance, frozen = 2 * plant.resistance, copy.deepcopy(agent)
        reward = -plant.step(action)
        obs[:] = plant.current, plant.reference
        if plant.random.random() < 1e-3:
            injected += 1
            if (channel := plant.random.randrange(3)) < 2:
                obs[channel] = plant.random.choice(WILD)
            else:
                reward = plant.random.choice(WILD)
        action = agent.step(obs, reward)
        if step in marks:
            cost, best = (mean_cost(controller, plant.resistance) for controller in (greedy(agent), knows_the_plant))
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"{step:10,} {plant.resistance:11} {cost:6.3f} {best:15.3f} {memory:17,}", flush=True)
    stale = mean_cost(greedy(frozen), plant.resistance)
    print(f"glitches: {injected:,} injected, {agent.glitches:,} skipped")
    print("weights finite:", all(np.isfinite(x).all() for x in (agent.theta, agent.theta_bar, agent.w)))
    print(f"recovered: {cost - best < 0.25 * (stale - best)} (a copy that stopped learning costs {stale:.3f})")


if __name__ == "__main__":
    tyro.cli(main)
