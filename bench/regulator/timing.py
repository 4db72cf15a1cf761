"""The time of a step from Python, beside simple-pid and TinyMPC. It needs the `peers` extra."""

import copy
import importlib.util
import os
import sys
import time

import loops
import numpy as np
import plants

from oaktd_fast import Regulator

TICKS, ROUNDS = 3000, 9


def recorded(regulator, advance, scenario, skip):
    """A copy of the regulator after `skip` ticks in the loop, and the arguments of every later step."""
    calls, measured = [], advance(None)
    for t, (setpoint, noise, sensors) in enumerate(scenario):
        if t == skip:
            start = copy.deepcopy(regulator)
        reading = measured + noise
        calls.append((reading.item(), setpoint.item()) if len(reading) == 1 else (reading, setpoint))
        calls[-1] += (sensors,) if len(sensors) else ()
        measured = advance(np.atleast_1d(regulator.step(*calls[-1])))
    return start, calls[skip:]


def on_plant(name, skip=3000):
    plant = plants.PLANTS[name]
    setpoints, loads, noise, sensors = plants.scenario(plant, skip + TICKS, 0)
    x, y, loads = np.full(plants.STATE, plant.rest), np.full(1, 0.5), iter(loads)
    x[: plants.PIPE] = np.pad(plant.start, (0, plants.PIPE - len(plant.start)))

    def advance(u):
        if u is not None:
            plant.advance(x, u, next(loads), y)
        return y

    regulator = Regulator(0, 1, 1, effort=plant.effort, sensors=plant.sensors, start=plant.rest)
    return recorded(regulator, advance, zip(setpoints, noise, sensors, strict=True), skip)


def on_lags(size, sensors, skip=2000):
    """Coupled first-order lags, with as many measurements as actuators."""
    rng, y, ticks = np.random.default_rng(0), np.full(size, 0.5), skip + TICKS
    coupling = np.eye(size) + 0.1 * rng.standard_normal((size, size))

    def advance(u):
        if u is not None:
            y[:] += (0.5 + coupling @ (u - 0.5) - y) / 10
        return y

    setpoints = np.repeat(rng.uniform(0.3, 0.7, (ticks // 100, size)), 100, axis=0)
    scenario = zip(setpoints, 0.002 * rng.standard_normal((ticks, size)), rng.random((ticks, sensors)), strict=True)
    plant = plants.PLANTS["heater"]._replace(loops=size, sensors=sensors)
    return recorded(loops.regulator_for(plant, 0), advance, scenario, skip)


def mean_time(step, calls):
    start = time.perf_counter()
    if len(calls[0]) == 1:
        for (measured,) in calls:
            step(measured)
    elif len(calls[0]) == 2:
        for measured, setpoint in calls:
            step(measured, setpoint)
    else:
        for measured, setpoint, sensors in calls:
            step(measured, setpoint, sensors)
    return (time.perf_counter() - start) / len(calls)


def each_time(start, calls):
    """Each step's least time over several replays, which leaves out what the system added.

    The first two are left out too, since copying the regulator has just emptied the processor's caches.
    """
    times, clock = np.zeros((ROUNDS, len(calls))), time.perf_counter_ns
    for row in times:
        step = copy.deepcopy(start).step
        for t, call in enumerate(calls):
            before = clock()
            step(*call)
            row[t] = clock() - before
    return times.min(axis=0)[2:] / 1e9


def simple_pid():
    from simple_pid import PID

    return PID(3.9, 0.19, 14.7, setpoint=0.5, sample_time=None, output_limits=(0, 1))


def tiny_mpc():
    """4 states, a horizon of 20, and at most 10 iterations."""
    import tinympc

    solver, state = tinympc.TinyMPC(), np.zeros(4)
    a, b = np.eye(4) * 0.9 + np.eye(4, k=-1) * 0.1, np.array([[0.1], [0], [0], [0]])
    solver.setup(a, b, np.eye(4), np.eye(1), 20, rho=1.0, max_iter=10, verbose=False)
    solver.set_bound_constraints(None, None, np.array([-0.5]), np.array([0.5]))

    def step(measured):
        state[:] = measured
        solver.set_x0(state)
        return solver.solve()["controls"]

    return step


def silently(function, *arguments):
    """TinyMPC prints a line from C++ at every solve."""
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            return function(*arguments)
        finally:
            os.dup2(kept, 1)
            os.close(kept)


def report():
    print("From Python, in us       step  simple-pid  ratio   worst/median  worst/median in the first 1,000")
    for name in ("heater", "servo", "cone", "valve", "exchanger"):
        start, calls = on_plant(name)
        alone = [call[:1] for call in calls]
        pairs = [(mean_time(copy.deepcopy(start).step, calls), mean_time(simple_pid(), alone)) for _ in range(ROUNDS)]
        ours, theirs = 1e6 * np.min(pairs, axis=0)
        late, (fresh, first) = each_time(start, calls), on_plant(name, 0)
        early = each_time(fresh, first[:1000])
        spikes = f"{late.max() / np.median(late):14.2f} {early.max() / np.median(early):13.2f}"
        print(f"{name:22} {ours:6.2f} {theirs:11.2f} {ours / theirs:6.2f} {spikes}")
    if importlib.util.find_spec("tinympc"):
        print(f"{'TinyMPC':22} {1e6 * min(silently(mean_time, tiny_mpc(), alone) for _ in range(3)):6.2f}")
    print("\nmeasurements x actuators  sensors  step, us")
    for size, sensors in ((1, 0), (1, 3), (2, 0), (3, 0), (4, 0), (4, 8)):
        start, calls = on_lags(size, sensors)
        seconds = min(mean_time(copy.deepcopy(start).step, calls) for _ in range(3))
        print(f"{size:20} x {size} {sensors:8} {1e6 * seconds:9.2f}")
