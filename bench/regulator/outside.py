"""Plants that others wrote, each beside a classical controller. They need the `plants` extra."""

import contextlib
import io
import random
import warnings

import numpy as np
from scipy.optimize import minimize

from oaktd_fast import Regulator

SPAN, EFFORT = 60.0, 0.1


class PI:
    """One loop for each measurement, with no wind-up."""

    def __init__(self, kp, ki, low, high, rest=0.0):
        self.kp, self.ki, self.low, self.high, self.integral = np.array(kp), np.array(ki), low, high, rest

    def __call__(self, error, feedforward=0.0):
        wanted = self.integral + self.kp * error + feedforward
        output = np.clip(wanted, self.low, self.high)
        self.integral = self.integral + self.ki * error * ((wanted - output) * error <= 0)
        return output


class Heaters:
    """tclab's simulator with both heaters, at one tick a second."""

    def __init__(self, seed):
        import tclab

        random.seed(seed)
        with contextlib.redirect_stdout(io.StringIO()):
            self.lab = tclab.TCLabModel(synced=False)
        self.lab.tlast = self.time = 0

    def read(self):
        return np.array([self.lab.T1, self.lab.T2])

    def apply(self, powers):
        self.lab.Q1(powers[0])
        self.lab.Q2(powers[1])
        self.time += 1
        self.lab.update(self.time)


def heat(control, seed, setpoints):
    """The temperatures and the powers, from a cold start."""
    heaters, rows = Heaters(seed), []
    for setpoint in setpoints:
        measured = heaters.read()
        rows.append((measured, control(measured, setpoint)))
        heaters.apply(rows[-1][1])
    return np.transpose(rows, (1, 0, 2))


def heater_costs(control, seed, ticks=6000):
    """Each tick's cost, and the actuators' travel, as setpoints that both heaters can reach change every 500 s."""
    levels = np.random.default_rng(seed).uniform((38, 32), (58, 44), (ticks // 500, 2))
    setpoints = np.repeat(levels, 500, axis=0)
    measured, powers = heat(control, seed, setpoints)
    moves = np.diff(powers, axis=0, prepend=0) / 100
    return (((measured - setpoints) / SPAN) ** 2 + EFFORT * moves**2).sum(axis=1), np.abs(moves).sum(axis=1)


def heater_pi(gains, detune=1.0):
    pi = PI(*detune * np.reshape(gains, (2, 2)), 0, 100)
    return lambda measured, setpoint: pi(setpoint - measured)


def best_heater_pi():
    def cost(logs):
        return heater_costs(heater_pi(np.exp(logs)), 0)[0][500:].sum()

    start = np.log([10, 16, 0.08, 0.13])
    simplex = start + np.vstack([np.zeros(4), 0.5 * np.eye(4)])
    return np.exp(minimize(cost, start, method="Nelder-Mead", options={"maxfev": 40, "initial_simplex": simplex}).x)


def heater_regulator(seed):
    return Regulator([0, 0], [100, 100], [SPAN, SPAN], effort=EFFORT, seed=seed)


def behind(regulator, baseline):
    return lambda measured, setpoint: regulator.step(measured, setpoint, baseline=baseline(measured, setpoint))


def step_test(seed):
    """Ten minutes, in which each heater is stepped three times."""
    first = np.repeat([0, 80, 20, 60], [10, 190, 200, 200])
    second = np.repeat([0, 70, 100, 30], [100, 200, 200, 100])
    return heat(lambda measured, powers: powers, seed, np.column_stack([first, second]))


def after_step_test(seed, setpoint=(50.0, 40.0)):
    """Whether it takes over at once, the overshoot from cold, and the largest error of the last five minutes."""
    regulator = heater_regulator(seed)
    regulator.learn_from(*step_test(seed))
    at_once = regulator.in_charge
    errors = heat(regulator.step, seed + 1, np.tile(setpoint, (1200, 1)))[0] - setpoint
    return at_once, errors.max(), np.abs(errors[-300:].reshape(10, 30, 2).mean(axis=1)).max()


class Drive:
    """Current control in gym-electric-motor, whose states are shares of their limits. The PMSM is driven in dq."""

    def __init__(self, name):
        import gym_electric_motor
        from gym_electric_motor.physical_system_wrappers import DqToAbcActionProcessor

        warnings.filterwarnings("ignore", module="gymnasium")  # these environments overstep their declared bounds
        self.rotating = "PMSM" in name
        wrappers = (DqToAbcActionProcessor.make("PMSM"),) if self.rotating else ()
        self.env = gym_electric_motor.make(name, visualization=(), physical_system_wrappers=wrappers)
        self.currents = [5, 6] if self.rotating else [2]

    def classical(self):
        """A PI with the back-EMF fed forward, and for the PMSM the axes decoupled. It removes an error in one tick."""
        system = self.env.unwrapped.physical_system
        motor, limit = (
            system.electrical_motor.motor_parameter,
            dict(zip(system.state_names, system.limits, strict=True)),
        )
        if not self.rotating:
            scale, emf = limit["i"] / limit["u"], motor["psi_e"] * limit["omega"] / limit["u"]
            pi = PI(motor["l_a"] / system.tau * scale, motor["r_a"] * scale, -1, 1)
            return lambda state, reference: pi(reference - state[self.currents], emf * state[0])
        inductances, scale = np.array([motor["l_d"], motor["l_q"]]), limit["i_sd"] / limit["u_sd"]
        pi = PI(inductances / system.tau * scale, motor["r_s"] * scale, -1, 1)

        def control(state, reference):
            d, q = inductances * state[self.currents] * limit["i_sd"]
            emf = motor["p"] * state[0] * limit["omega"] * np.array([-q, d + motor["psi_p"]]) / limit["u_sd"]
            return pi(reference - state[self.currents], emf)

        return control

    def score(self, seed, steps, regulator=None, guided=True):
        """Each step's reward, and the trips."""
        (state, reference), classical = self.env.reset(seed=seed)[0], self.classical()
        rewards, trips = np.zeros(steps), 0
        for t in range(steps):
            action = classical(state, reference)
            if regulator:
                action = regulator.step(state[self.currents], reference, baseline=action if guided else None)
            (state, reference), rewards[t], tripped, _, _ = self.env.step(action)
            if tripped:
                (state, reference), classical, trips = self.env.reset()[0], self.classical(), trips + 1
                if regulator:
                    regulator.reset()
        return rewards, trips

    def regulator(self, seed, **settings):
        ones = np.ones(len(self.currents))
        return Regulator(-ones, ones, 2 * ones, seed=seed, **settings)
