"""Keep a learner within limits: a mask, an interlock, and a hand-over in states that it has not seen.

The plant is a heater that should hold 60 degrees. The mask forbids full power when it is hot. An
interlock in the plant cuts the power now and then, and the agent is told so. Late in the run the
room turns freezing for a while, and a thermostat drives until the states are familiar again.
"""

import argparse

import numpy as np

from oaktd_fast import Agent, Config

OFF, HALF, FULL = range(3)
TARGET, HOT = 60.0, 65.0
UNFAMILIAR = 3.0  # in spacings of the dictionary; states that the agent knows are at about 1 or under


class Heater:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.temperature, self.room = 20.0, 20.0

    def read(self) -> np.ndarray:
        return np.array([self.temperature, self.room + self.rng.uniform(-2, 2)])

    def drive(self, action: int) -> int:
        """Run for one step, and return the action that took effect."""
        applied = OFF if self.rng.random() < 0.02 else action  # the supply is shared, and is sometimes cut
        self.temperature += 1.0 * applied - 0.02 * (self.temperature - self.room)
        return applied


def allowed(obs: np.ndarray) -> np.ndarray:
    return np.array([1, 1, obs[0] < HOT], np.int8)


def thermostat(obs: np.ndarray) -> int:
    return FULL if obs[0] < TARGET else OFF


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=20_000, help="steps of learning")
steps = parser.parse_args().steps

heater, agent = Heater(), Agent(2, 3, Config(gamma=0.9))
obs = heater.read()
action = agent.start(obs, mask=allowed(obs))
overridden = forbidden = 0
for _ in range(steps):
    forbidden += not allowed(obs)[action]
    applied = heater.drive(action)
    overridden += applied != action
    obs = heater.read()
    action = agent.step(obs, -abs(obs[0] - TARGET), mask=allowed(obs), applied=applied)
print(f"learning: {overridden} actions overridden by the interlock, {forbidden} forbidden actions chosen")

# In service the agent is frozen. Were it learning, it would soon find the cold familiar too.
agent.learning = agent.exploring = False
for name, room in (("usual room", 20.0), ("freezing room", -20.0), ("usual room again", 20.0)):
    heater.room, handed_over, errors = room, 0, []
    for _ in range(1_000):
        obs = heater.read()
        unfamiliar = agent.novelty(obs) > UNFAMILIAR
        heater.drive(thermostat(obs) if unfamiliar else agent.act(obs, mask=allowed(obs)))
        handed_over += unfamiliar
        errors.append(abs(obs[0] - TARGET))
    print(f"{name}: thermostat drove {handed_over} of 1000 steps, mean error {np.mean(errors):.2f} degrees")
