"""A small plant to put a Regulator on, with a PI that suits it."""

import itertools
from typing import NamedTuple

import numpy as np

from oaktd_fast import Regulator
from oaktd_fast.core.regulator_view import RegulatorView


class Heater:
    """Two lags and dead time, from 0-100% to about 20-80 degrees."""

    def __init__(self, seed=0, gain=0.6, delay=4, noise=0.1, grain=1e-9, lag=20.0, cold=False):
        self.gain, self.delay, self.noise, self.grain = gain, delay, noise, grain
        self.rng, self.core, self.temperature, self.pipe = np.random.default_rng(seed), 50.0, 50.0, [50.0] * 30
        self.load, self.integral, self.lag = 0.0, 50.0, lag
        if cold:
            self.core = self.temperature = 50 - 50 * gain
            self.pipe = [0.0] * 30

    def read(self):
        return round((self.temperature + self.noise * self.rng.standard_normal()) / self.grain) * self.grain

    def apply(self, power):
        self.pipe = [power, *self.pipe[:-1]]
        self.core += (50 + self.gain * (self.pipe[self.delay] - 50) + self.load - self.core) / self.lag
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


class Run(NamedTuple):
    """A value for each tick, and the ticks that the loop has run in all."""

    setpoints: np.ndarray
    temperatures: np.ndarray
    outputs: np.ndarray
    baselines: np.ndarray
    modes: list
    alarms: list
    ticks: int

    def spells(self):
        return [(mode, len(list(ticks))) for mode, ticks in itertools.groupby(self.modes)]

    def story(self):
        return [mode for mode, _ in self.spells()]

    def error(self):
        return np.sqrt(np.mean((self.temperatures - self.setpoints) ** 2))


class Loop:
    """A regulator on a heater, behind its PI if `guided`."""

    def __init__(self, regulator, plant, guided=False):
        self.regulator, self.plant, self.guided, self.ticks = regulator, plant, guided, 0

    def run(self, setpoints, sensor=float, actuator=float, baseline=None, announced=False):
        """`sensor` and `actuator` turn a sound value into a faulty one."""
        regulator, setpoints, rows, measured = self.regulator, np.array(setpoints), [], 50.0
        for tick, setpoint in enumerate(setpoints):
            reading = sensor(self.plant.read())
            measured = measured if reading is None else reading
            theirs = baseline or self.plant.pi(measured, setpoint)
            ahead = setpoints[tick + 1 :] if announced else None
            output = regulator.step(reading, setpoint, baseline=theirs if self.guided else None, ahead=ahead)
            self.plant.apply(actuator(output))
            rows.append((self.plant.temperature, output, theirs, regulator.mode, regulator.alarm))
        *numbers, modes, alarms = zip(*rows, strict=True)
        self.ticks += len(rows)
        return Run(setpoints, *map(np.array, numbers), list(modes), list(alarms), self.ticks)

    def tamper(self, **factors):
        """Multiply some of the regulator's fields."""
        view = RegulatorView(self.regulator)
        self.regulator = view.copy(**{name: (by * view[name]).astype(np.float32) for name, by in factors.items()})


def slipping(start=50.0, lag=6):
    """A probe that has come off, and cools to the room."""
    readings = iter(
        20 + (start - 20) * np.exp(-np.arange(10_000) / lag) + np.random.default_rng(1).normal(0, 0.1, 10_000)
    )
    return lambda reading: next(readings)


def steps(ticks, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(38, 62, ticks // 125), 125)


def new(**settings):
    return Regulator(0, 100, 60, start=50, **settings)


def trained(**settings):
    regulator, heater = new(**settings), Heater()
    heater.run(heater.behind(regulator), steps(1500))
    return regulator, heater
