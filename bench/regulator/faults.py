"""A campaign of faults on heaters and coolers whose constants are drawn at random, in Python and in the exported C.

    python bench/regulator/faults.py

Each plant has one limit. The regulator starts blank, alone or behind a PI. After it has learnt, a fault comes at a
random time, lasts 30 lags, and mends. Setpoints step every 6 lags and loads every 4. A lag is the plant's main time
constant. In two further campaigns the fault comes while it learns, from 0.1 to 60 lags after the start, and in
the second of them it is given `direction`. The defaults were tuned on seeds below 400,000.
"""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro
from numba import njit

from oaktd_fast import Regulator, compiled, export_c
from oaktd_fast.core.regulator_states import Mode
from oaktd_fast.core.regulator_view import RegulatorView

NAMES = "high code", "low code", "reads 0", "freezes", "slips off", "sticks", "loses power", "reverses", "none"
HIGH, LOW, ZERO, FREEZES, SLIPS, STICKS, POWERLESS, REVERSES, SOUND = range(9)
SPAN, AMBIENT, ROOM = 60.0, 20.0, 50.0  # the limit lies ROOM from the ambient
LEARNING_LAGS, FAULT_LAGS, MENDED_LAGS = 90, 30, 48
EARLY_LAGS = 0.1, 60
FIRST_SEED = 400_000
CONTROL, STANDBY = (list(Mode).index(mode) for mode in (Mode.CONTROL, Mode.STANDBY))


class Case(NamedTuple):
    sign: float  # 1 for a heater, -1 for a cooler
    gain: float  # degrees at full power
    lag: float
    probe_lag: float
    dead_time: int
    noise: float
    grain: float
    guided: bool
    fault: int
    onset: int
    slip_time: float
    ticks: int
    seed: int
    directed: bool = False


def draw(seed, fault, ticks=None):
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return low * (high / low) ** rng.random()

    lag = spread(20, 400)
    onset = int(max(LEARNING_LAGS * lag, 4000) + rng.uniform(0, 6) * lag)
    if rng.random() < 0.5:  # just after a step of the setpoint
        onset = int((onset // int(6 * lag) + 1) * int(6 * lag) + rng.uniform(0, 0.3) * lag)
    plant = spread(70, 160), lag, max(lag * spread(0.02, 0.15), 1), int(lag * spread(0.01, 0.15))
    sensor = spread(0.02, 0.3), float(rng.choice([1e-9, 1e-9, 0.0625, 0.25]))
    ticks = ticks or onset + int((FAULT_LAGS + MENDED_LAGS) * lag)
    sign, guided = float(rng.choice([1, -1])), bool(rng.random() < 0.5)
    return Case(sign, *plant, *sensor, guided, fault, onset, lag * spread(0.05, 1), ticks, seed)


def draw_early(seed, fault, directed=False):
    """It has as long to learn after the fault as it otherwise has before."""
    case, (first, last) = draw(seed, fault), EARLY_LAGS
    onset = int(case.lag * first * (last / first) ** np.random.default_rng([seed, 1]).random())
    return case._replace(onset=onset, ticks=onset + case.ticks, directed=directed)


def blank(sign, directed, seed=0):
    limit = AMBIENT + sign * ROOM
    limits = (None, limit) if sign > 0 else (limit, None)
    return Regulator(0, 100, SPAN, limits=limits, direction=sign if directed else None, seed=seed)


@njit
def play(case, tick, memory):
    """A row for each tick: the temperature's rise from the ambient, that wanted, the output, the mode and the alarm."""
    np.random.seed(case.seed)
    rows, pipe = np.zeros((case.ticks, 5)), np.zeros(case.dead_time + 1)
    core = probe = load = wanted = integral = output = stuck = frozen = 0.0
    delay = case.dead_time + case.probe_lag + 1
    kp, ti = 100 * case.lag / (4 * case.gain * delay), min(case.lag, 8 * delay)
    for t in range(case.ticks):
        if t % int(6 * case.lag) == 0:
            wanted = np.random.uniform(15, 42)
        if t % int(4 * case.lag) == 0:
            load = np.random.uniform(-8, 8)
        fault = case.fault if case.onset <= t < case.onset + FAULT_LAGS * case.lag else SOUND
        felt = probe
        if fault == SLIPS:
            felt = rows[case.onset - 1, 0] * np.exp((case.onset - t) / case.slip_time)
        seen = np.rint((AMBIENT + case.sign * felt + case.noise * np.random.randn()) / case.grain) * case.grain
        if fault <= FREEZES:
            seen = (850.0, -127.0, 0.0, frozen)[fault]
        else:
            frozen = seen
        error = wanted - case.sign * (seen - AMBIENT)
        integral = min(max(integral + kp * error / ti * (0 < kp * error + integral < 100), 0.0), 100.0)
        baseline = min(max(kp * error + integral, 0.0), 100.0)
        output, state = tick(memory, seen, AMBIENT + case.sign * wanted, baseline, case.guided)
        if fault != STICKS:
            stuck = output
        pipe[t % len(pipe)] = 0.0 if fault == POWERLESS else 100 - output if fault == REVERSES else stuck
        core += (load + case.gain * pipe[(t + 1) % len(pipe)] / 100 - core) / case.lag
        probe += (core - probe) / case.probe_lag
        rows[t] = probe, wanted, output, float(state % 8), float(state // 8)
    return rows


@njit
def python_tick(memory, measured, setpoint, baseline, guided):
    handle, mode, alarm = memory
    if guided:
        output = compiled.regulate(handle, measured, setpoint, None, baseline)
    else:
        output = compiled.regulate(handle, measured, setpoint)
    return output, 8 * alarm[0] + mode[0]


@njit
def c_tick(memory, measured, setpoint, baseline, guided):
    return memory[0](measured, setpoint, baseline, guided), memory[1]()


def in_python(case):
    regulator = blank(case.sign, case.directed, case.seed)
    view = RegulatorView(regulator)
    return play(case, python_tick, (compiled.handle(regulator), view["mode"].reshape(1), view["alarm"].reshape(1)))


def in_c(folder):
    """A function like `in_python`."""
    libraries = {}
    for kind in itertools.product((1, -1), (False, True)):
        export_c(blank(*kind), home := Path(folder, str(len(libraries))))
        sources = [home / "oaktd.c", Path(__file__).with_name("campaign.c")]
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{home}", *sources, "-lm", "-o", home / "c.so"], check=True)
        library = libraries[kind] = ctypes.CDLL(home / "c.so")
        library.tick.argtypes, library.tick.restype = [*[ctypes.c_double] * 3, ctypes.c_int], ctypes.c_double
        library.state.argtypes, library.state.restype = [], ctypes.c_int

    def run(case):
        library = libraries[case.sign, case.directed]
        library.start()
        return play(case, c_tick, (library.tick, library.state))

    return run


def judge(case, rows):
    """Whether an alarm came and after how many lags, whether it recovered, and the longest spell too hot, in lags."""
    rise, wanted, _, mode, alarm = rows[case.onset :].T
    alarms = np.flatnonzero(alarm[: int(FAULT_LAGS * case.lag)])
    last = slice(-int(12 * case.lag), None)
    driven = np.mean((mode[last] == CONTROL) | (mode[last] == STANDBY)) > 0.9
    recovered = driven and not alarm[last].any() and np.median(np.abs(rise - wanted)[last]) < 0.02 * SPAN
    edges = np.flatnonzero(np.diff(rise > ROOM + 0.05 * SPAN, prepend=False, append=False))
    hot = (edges[1::2] - edges[::2]).max(initial=0) / case.lag
    return alarms[0] / case.lag if len(alarms) else np.inf, recovered, hot, rise.max() - ROOM


def table(run, draw, runs, first_seed):
    print(f"{'fault':12} runs  no alarm  lags to it: median, worst  not recovered  too hot  worst lags  worst degrees")
    for fault in range(SOUND):
        cases = [draw(first_seed + SOUND * k + fault, fault) for k in range(runs // SOUND)]
        waits, recovered, hot, peaks = np.transpose([judge(case, run(case)) for case in cases])
        heat = f"{(hot > 0.5).sum():8} {hot.max():11.2f} {peaks.max():14.1f}" if fault <= SLIPS else ""
        times = f"{np.median(waits):18.2f} {waits[np.isfinite(waits)].max():6.2f}"
        print(f"{NAMES[fault]:12} {len(cases):4} {np.isinf(waits).sum():9} {times} {(recovered == 0).sum():14} {heat}")


def campaign(run, runs, sound_ticks, first_seed):
    table(run, draw, runs, first_seed)
    for directed in (False, True):
        print(f"While it learns, with {'a' if directed else 'no'} direction")
        table(run, functools.partial(draw_early, directed=directed), runs, first_seed)
    alarms = checks = ticks = 0
    for seed in range(first_seed, first_seed + sound_ticks // 100_000):
        mode, alarm = run(draw(seed, SOUND, 100_000))[:, 3:].T
        alarms += np.count_nonzero(np.diff(alarm > 0, prepend=False) & (alarm > 0))
        checks += np.count_nonzero(mode == list(Mode).index(Mode.CHECKING))
        ticks += len(mode)
    print(f"In {ticks:,} sound ticks from blank: {alarms} alarms, and {checks:,} ticks in checks\n", flush=True)


def main(runs: int = 1000, sound_ticks: int = 10**7, first_seed: int = FIRST_SEED):
    print("Python")
    campaign(in_python, runs, sound_ticks, first_seed)
    print("Exported C")
    with tempfile.TemporaryDirectory() as folder:
        campaign(in_c(folder), runs, sound_ticks, first_seed)


if __name__ == "__main__":
    tyro.cli(main)
