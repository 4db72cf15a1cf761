"""What to expect before the loop is closed: a PID for the fitted model, and a setpoint step and a load on it."""

import collections
import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.linear import rows
from oaktd_fast.linear.loops import Floats
from oaktd_fast.linear.paths import Path
from oaktd_fast.linear.pid import NOISE_SHARE, Pid, best_pid
from oaktd_fast.linear.plant import Plant
from oaktd_fast.linear.verdict import Verdict

MOST_TICKS = 200_000
_HOLD = 15  # time scales, after the step and again after the load
_STEP, _LOAD = 0.1, 0.1  # of the span, and of the actuator's range
_ROOM = 0.25  # of the actuator's range: the most that holding the new setpoint takes
_USUAL_SENSITIVITY = 2.0
_LEAST_WAIT = 0.1  # of the second lag: a test that shows no dead time at all has only failed to resolve it

Control = Callable[[Floats, Floats], Any]


class Run(NamedTuple):
    measured: Floats  # without the noise
    applied: Floats
    overshoot: float  # of the first measurement, as a share of the step
    errors: tuple[float, float]  # its mean absolute error after the step, and after the load
    peak: float  # its largest error after the load


class Preview(NamedTuple):
    """The first measurement's setpoint steps, and halfway through a load is added to the first actuator."""

    setpoints: Floats
    step: float
    load: float
    runs: dict[str, Run]


def pid_for(verdict: Verdict, plant: Plant, regulator: Any) -> Pid:
    """For the one path, with the longest dead time that the log allows."""
    view, found = RegulatorView(regulator), plant.measurements[0].estimates[0]
    assert found is not None
    path = found.path
    delay = path.delay + found.highest.dead_time - path.figures().dead_time
    path = path._replace(delay=max(delay, _LEAST_WAIT * min(path.quick, 1 / abs(path.rate))))
    noise_gain = NOISE_SHARE * (view.high - view.low)[0] / (rows.noise_of(verdict.stretches)[0] + 1e-300)
    return best_pid(path.loop(), regulator.period, regulator.sensitivity or _USUAL_SENSITIVITY, noise_gain)


def pid_control(pid: Pid, level: float, low: float, high: float) -> Control:
    """Its derivative acts on the measurement, and its integral stops while the output is at a limit."""
    tick = pid.period or 1.0
    integral, derivative, last = level, 0.0, None

    def control(measured: Floats, setpoints: Floats) -> float:
        nonlocal integral, derivative, last
        reading, error = float(measured[0]), float(setpoints[0] - measured[0])
        derivative = (pid.filter * derivative - pid.kd * (reading - (reading if last is None else last))) / (
            pid.filter + tick
        )
        last, wanted = reading, pid.kp * error + integral + pid.ki * tick * error + derivative
        integral += pid.ki * tick * error * (low < wanted < high)
        return min(max(wanted, low), high)

    return control


def _stepper(path: Path) -> Callable[[float], float]:
    """Takes this tick's input, and gives the next tick's answer. It is exact for an input that holds for a tick."""
    above, (_, first, second), whole = path.sampled()
    pipe, outputs = collections.deque([0.0] * (whole + 3), whole + 3), [0.0, 0.0]

    def advance(value: float) -> float:
        pipe.append(value)
        outputs[:] = (
            above[0] * pipe[2] + above[1] * pipe[1] + above[2] * pipe[0] - first * outputs[0] - second * outputs[1],
            outputs[0],
        )
        return outputs[0]

    return advance


def _run(
    control: Control, paths: list[list[Path]], level: Floats, setpoints: Floats, noise: Floats, step: float, load: float
) -> Run:
    steppers, half = [[_stepper(path) for path in row] for row in paths], len(setpoints) // 2
    measured, applied = np.tile(setpoints[0], (len(setpoints) + 1, 1)), np.empty((len(setpoints), len(level)))
    for tick, wanted in enumerate(setpoints):
        applied[tick] = control(measured[tick] + noise[tick], wanted)
        inputs = (applied[tick] - level).tolist()
        inputs[0] += load * (tick >= half)
        measured[tick + 1] += [sum(advance(x) for advance, x in zip(row, inputs, strict=True)) for row in steppers]
    stepped, loaded = np.split(measured[:-1, 0] - setpoints[:, 0], [half])
    errors = float(np.abs(stepped).mean()), float(np.abs(loaded).mean())
    return Run(measured[:-1], applied, max((stepped / step).max(), 0), errors, float(np.abs(loaded).max()))


def preview(verdict: Verdict, plant: Plant, regulator: Any, pid: Pid | None) -> Preview | None:
    """From rest in the middle of the actuators' ranges, with the log's noise. None if it would take too many ticks."""
    view = RegulatorView(regulator)
    level, ranges = (view.low + view.high) / 2, view.high - view.low
    paths = [each.paths[: len(level)] for each in plant.measurements]
    main = max(
        (path.stretched(1, size) for path, size in zip(paths[0], ranges, strict=True)),
        key=lambda path: abs(path.figures().slope),
    )
    gain, slope, lag, dead_time = np.abs(main.figures())
    step = float(f"{min(_STEP * view.span[0], _ROOM * gain):.1g}")
    scale = (
        1
        + dead_time
        + max(min(lag, 30 * dead_time) / 10, step / slope / 2, abs(pid.ti) / (pid.period or 1) / 4 if pid else 0)
    )
    if (hold := int(_HOLD * scale) + 30) > MOST_TICKS / 2:
        return None
    start = np.median(rows.joined(verdict.stretches).measured, axis=0)
    lowest, highest = view["lowest"], view["highest"]
    room = np.minimum(3 * _STEP * view.span, (highest - lowest) / 2)  # so that the limits do not spoil the comparison
    start = start.clip(lowest + room, highest - room)
    setpoints = np.tile(start, (2 * hold, 1))
    setpoints[hold // 20 :, 0] += step
    noise = rows.noise_of(verdict.stretches) * np.random.default_rng(0).normal(size=setpoints.shape)
    twin, sensors = copy.deepcopy(regulator), rows.joined(verdict.stretches).sensors.mean(axis=0)
    given = {"applied": level}  # at its first step

    def regulate(measured: Floats, wanted: Floats) -> Any:
        return twin.step(measured, wanted, sensors if len(sensors) else None, applied=given.pop("applied", None))

    controls: dict[str, Control] = {"regulator": regulate}
    if pid:
        controls["PID"] = pid_control(pid, level[0], view.low[0], view.high[0])
    load = float(f"{_LOAD * ranges[0]:.1g}") * (np.sign(paths[0][0].slope) or 1)
    return Preview(
        setpoints,
        step,
        load,
        {name: _run(each, paths, level, setpoints, noise, step, load) for name, each in controls.items()},
    )
