"""A Regulator on a plant from python-control, and the model that it learns in a Bode plot beside the true one.

Needs `pip install control`. Writes bode.png.
"""

import argparse

import control
import matplotlib.pyplot as plt
import numpy as np

from oaktd_fast import Regulator

PERIOD = 1.0  # seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ticks", type=int, default=3000)
ticks = parser.parse_args().ticks

# An oven, in degrees above the room for each percent of power: two lags, and a dead time of four ticks.
s, z = control.tf("s"), control.tf([1, 0], [1], PERIOD)
oven = control.ss(control.sample_system(0.8 / ((40 * s + 1) * (8 * s + 1)), PERIOD) / z**4, name="true")

# The loop is written out, since python-control's own simulators may call a block more than once in a tick,
# and a regulator learns from every call.
regulator, rng = Regulator(low=0, high=100, span=60, period=PERIOD), np.random.default_rng(0)
setpoints, state, errors = np.resize(np.repeat([30, 50, 20, 40], 250), ticks), np.zeros(oven.nstates), []
for tick, setpoint in enumerate(setpoints):
    temperature = oven.output(tick * PERIOD, state, 0).item()
    power = regulator.step(temperature + 0.05 * rng.standard_normal(), setpoint)
    state = oven.dynamics(tick * PERIOD, state, power)
    errors.append(setpoint - temperature)

learnt = control.ss(*regulator.model(), name="learnt")
print(f"mode: {regulator.mode}; error over the last 100 ticks: {np.abs(errors[-100:]).max():.2f} degrees at most")
print(f"gain: {learnt.dcgain():.2f} learnt, {oven.dcgain():.2f} true")
print(regulator.margins())
control.bode_plot([oven, learnt], omega_limits=(1e-3, 1 / learnt.dt), dB=True)
plt.savefig("bode.png")
