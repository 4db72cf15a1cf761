"""A small plant to put a Regulator on, with a PI that suits it."""

import numpy as np

from oaktd_fast import Regulator


class Heater:
    """Two lags and dead time, from 0-100% to about 20-80 degrees."""

    def __init__(self, seed=0, gain=0.6, delay=4, noise=0.1, grain=1e-9):
        self.gain, self.delay, self.noise, self.grain = gain, delay, noise, grain
        self.rng, self.core, self.temperature, self.pipe = np.random.default_rng(seed), 50.0, 50.0, [50.0] * 30
        self.load, self.integral = 0.0, 50.0

    def read(self):
        return round((self.temperature + self.noise * self.rng.standard_normal()) / self.grain) * self.grain

    def apply(self, power):
        self.pipe = [power, *self.pipe[:-1]]
        self.core += (50 + self.gain * (self.pipe[self.delay] - 50) + self.load - self.core) / 20
        self.temperature += (self.core - self.temperature) / 4

    def pi(self, measured, setpoint):
        self.integral = min(max(self.integral + 0.05 * (setpoint - measured), 0), 100)
        return min(max(self.integral + 1.2 * (setpoint - measured), 0), 100)

    def run(self, control, setpoints):
        """The temperatures and the powers."""
        rows = []
        for setpoint in setpoints:
            self.apply(control(self.read(), setpoint))
            rows.append((self.temperature, self.pipe[0]))
        return np.transpose(rows)

    def cost(self, control, setpoints):
        temperatures, powers = self.run(control, setpoints)
        return np.sum(((temperatures - setpoints) / 60) ** 2) + 0.1 * np.sum((np.diff(powers) / 100) ** 2)

    def behind(self, regulator):
        return lambda measured, setpoint: regulator.step(measured, setpoint, baseline=self.pi(measured, setpoint))


def steps(ticks, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(38, 62, ticks // 125), 125)


def new(**settings):
    return Regulator(0, 100, 60, start=50, **settings)


def trained(**settings):
    regulator, heater = new(**settings), Heater()
    heater.run(heater.behind(regulator), steps(1500))
    return regulator, heater
