"""Environments that misbehave, for studies to meet. Their ids begin with `study_plants:`."""

import os

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv


class Faulty(CartPoleEnv):
    """CartPole, but for the training run of seed 1."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        if seed == 1:
            if self.fault == "dies":
                os._exit(1)
            raise {"raises": RuntimeError, "interrupts": KeyboardInterrupt}[self.fault]("the rig\nis on fire")
        return super().reset(seed=seed, options=options)


for name in ("Raises", "Dies", "Interrupts"):
    gymnasium.register(f"{name}-v0", Faulty, max_episode_steps=50, kwargs={"fault": name.lower()})
