"""Hand a dryer over from its PI controller to a Regulator, with no log and no tuning.

The air takes 12 ticks to reach the thermometer, so the PI has to be slow. Its gains follow Skogestad's SIMC rule.
"""

import collections

import numpy as np

from oaktd_fast import Regulator

GAIN, LAG, DEAD_TIME = 0.6, 10, 12  # degC for each % of power, and ticks
KP, INTEGRAL_TIME = LAG / (GAIN * 2 * DEAD_TIME), LAG


def run(regulator: Regulator | None) -> np.ndarray:
    """The error at each tick."""
    rng, pipe = np.random.default_rng(0), collections.deque([0.0] * DEAD_TIME)
    temperature, integral, errors = 20.0, 0.0, []
    for tick in range(3000):
        if tick % 150 == 0:
            setpoint = rng.uniform(35, 65)
        reading = temperature + rng.normal(0, 0.1)
        integral = np.clip(integral + KP / INTEGRAL_TIME * (setpoint - reading), 0, 100)
        power = np.clip(KP * (setpoint - reading) + integral, 0, 100)
        if regulator is not None:
            power = regulator.step(reading, setpoint, baseline=power)
        pipe.append(power)
        temperature += (20 + GAIN * pipe.popleft() - temperature) / LAG
        errors.append(setpoint - temperature)
    return np.array(errors)


dryer = Regulator(low=0, high=100, span=60)
for name, errors in ("PI", run(None)), ("Regulator", run(dryer)):
    rms = np.sqrt(np.square(errors).reshape(3, 1000).mean(axis=1))
    print(f"{name:10} rms error in each 1,000 ticks:", *(f"{error:.2f}" for error in rms))
print(dryer)
