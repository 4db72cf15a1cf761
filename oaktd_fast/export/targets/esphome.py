"""An ESPHome external component: a climate platform, with an example for a board and one for a simulation."""

import keyword
from typing import Any

import numpy as np

from oaktd_fast.core.learner import assemble
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.export import folder
from oaktd_fast.export.modes import ENUMERATIONS
from oaktd_fast.export.stand_in import ROOM, StandIn, limits_of, stand_in
from oaktd_fast.export.targets import Order, Written
from oaktd_fast.export.text import braces, initialiser
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.migrations import VERSION

MARK = "simulated.yaml"

SHORTEST_PERIOD = 0.05  # seconds; ESPHome's loop comes round every 16 ms
_PROBE_SECONDS = 1.0  # a DS18B20 takes 0.75 s for a reading
_LAGS_A_SECOND, _TICKS_A_SECOND = 3, (200, 5_000)  # of the simulation
_NOISE = 1e-3  # of the span
_PINS = {"heat": "GPIO25", "cool": "GPIO26"}
# An external component replaces the built-in one of its name, and these are in use beside it.
_TAKEN = """
    api button climate const dallas_temp esp32 esphome external_components gpio host json logger md5 mdns network noise
    one_wire ota output pid preferences safe_mode sensor sha256 slow_pwm socket substitutions switch template
    text_sensor wifi
"""


def _check(order: Order) -> None:
    regulator, prefix = order.learner, order.prefix
    if not isinstance(regulator, Regulator):
        raise ValueError(f"an ESPHome thermostat needs a Regulator, and this is of the kind {type(regulator).__name__}")
    view = RegulatorView(regulator)
    if len(view.span) != 1 or len(view.low) > 2:
        raise ValueError(
            "an ESPHome thermostat has one measurement, and one actuator or one each to heat and to cool; "
            f"this regulator has {len(view.span)} and {len(view.low)}"
        )
    if len(view.low) == 2 and view.low.min() < 0:
        raise ValueError("a thermostat's two actuators each run from off upwards, and one of these has a low under 0")
    if regulator.period is None:
        raise ValueError("this regulator's period is not known; give the seconds in its tick with --period")
    if regulator.period < SHORTEST_PERIOD:
        raise ValueError(f"ESPHome cannot keep a period of {regulator.period:g} s; the shortest is {SHORTEST_PERIOD} s")
    if prefix != prefix.lower() or keyword.iskeyword(prefix) or prefix in _TAKEN.split():
        raise ValueError(f"prefix {prefix!r} is the platform's name, so it must be in lower case and not ESPHome's own")


def _with_safe_output(regulator: Regulator) -> Regulator:
    """A thermostat's outputs are safe when off, unless the regulator has been told otherwise."""
    view, (lowest, highest) = RegulatorView(regulator), limits_of(regulator)
    if view.settings["fallback"] is not None or np.isfinite(lowest) != np.isfinite(highest):
        return regulator
    off = np.clip(0.0, view.low, view.high)
    header = view.header | {"version": VERSION, "settings": view.settings | {"fallback": off.tolist()}}
    return assemble(header, view.saved() | {"fallback": off}, "the regulator")


def _component(regulator: Any, plant: StandIn) -> dict[str, object]:
    """What goes in the gaps of the component."""
    view, (lowest, highest) = RegulatorView(regulator), limits_of(regulator)
    span = view.span[0]
    return {
        "ranges": list(zip(view.low.tolist(), view.high.tolist(), strict=True)),
        "further": initialiser(np.append(view.operating_point[1 + len(view.low) :], 0).astype(np.float32)),
        "directions": plant.directions,
        "period": repr(float(regulator.period)),
        "period_us": round(regulator.period * 1e6),
        "modes": braces(f'"{mode}"' for mode in ENUMERATIONS["Mode"]),
        "alarms": braces(f'"{alarm}"' for alarm in ENUMERATIONS["Alarm"]),
        "coldest": f"{lowest if np.isfinite(lowest) else np.floor(min(plant.target, highest) - span):.1f}f",
        "hottest": f"{highest if np.isfinite(highest) else np.ceil(max(plant.target, lowest) + span):.1f}f",
    }


def _listing(plant: StandIn, regulator: Any, prefix: str, source: str, sink: str) -> dict[str, str]:
    """The YAML of the further sensors and the outputs. `source` and `sink` are the lines after an entry's id."""
    view = RegulatorView(regulator)
    values = view.operating_point[1 + len(view.low) :]
    sensors = {f"{prefix}_further_{k + 1}": value for k, value in enumerate(values)}
    outputs = [kind for kind, reach in (("heat", plant.heating), ("cool", plant.cooling)) if reach]
    wiring = [f"    {kind}_output: {prefix}_{kind}\n" for kind in outputs]
    return {
        "further_sensors": "".join(f"  - id: {name}\n{source}" for name in sensors),
        "further_readings": "".join(f"          id({name}).publish_state({x:.6g});\n" for name, x in sensors.items()),
        "outputs": "".join(f"  - id: {prefix}_{kind}\n{sink.format(pin=_PINS[kind])}" for kind in outputs),
        "wiring": "".join(wiring) + f"    sensors: [{', '.join(sensors)}]\n" * bool(sensors),
    }


def _board(regulator: Any, plant: StandIn, prefix: str) -> dict[str, object]:
    seconds = max(regulator.period, _PROBE_SECONDS)
    source = "    platform: homeassistant\n    entity_id: sensor.change_me\n"
    sink = f"    platform: slow_pwm\n    pin: {{pin}}\n    period: {round(1000 * seconds)}ms\n"
    # A board heats to this as soon as it starts, so a guess is a mild one.
    target = plant.target if RegulatorView(regulator).trusted else np.clip(ROOM, *limits_of(regulator))
    values = {"probe_interval": round(1000 * seconds), "target": f"{target:.1f}"}
    return {**_listing(plant, regulator, prefix, source, sink), **values}


def _simulation(regulator: Any, plant: StandIn, prefix: str) -> dict[str, object]:
    view, period = RegulatorView(regulator), regulator.period
    source = "    platform: template\n    update_interval: never\n"
    sink = "    platform: template\n    type: float\n    write_action:\n      - lambda: return;\n"
    numbers = {
        **{name: getattr(plant, name) for name in ("ambient", "heating", "cooling", "target")},
        "lag": plant.lag * period,
        "dead_time": plant.dead_time * period,
        "noise": _NOISE * view.span[0],
        "speed": period * np.clip(_LAGS_A_SECOND * plant.lag, *_TICKS_A_SECOND),
    }
    return {
        **_listing(plant, regulator, prefix, source, sink),
        **{name: f"{number + 0:.5g}" for name, number in numbers.items()},
        "plant_origin": "as the regulator has learnt it" if view.trusted else "a usual one for the regulator's span",
    }


def write(order: Order) -> Written:
    _check(order)
    order = order._replace(learner=_with_safe_output(order.learner))
    regulator, prefix, source = order.learner, order.prefix, order.source()
    plant, place = stand_in(regulator), f"components/{prefix}"
    if len(plant.directions) == 2 and not (plant.heating and plant.cooling):
        raise ValueError("of a thermostat's two actuators one heats and one cools, and this regulator's act alike")
    parts = ["probe.h", "thermostat.h", "thermostat.cpp", *["store.h"] * (not order.frozen)]
    wrapper = {f"{place}/{prefix}_{part}": f"esphome/{part}" for part in parts}
    wrapper |= {f"{place}/__init__.py": "esphome/init.py.in", f"{place}/climate.py": "esphome/climate.py.in"}
    files = source.render({f"{place}/{prefix}.h": "oaktd.h", f"{place}/{prefix}.c": "oaktd.c"})
    files |= source.render(wrapper, platform=prefix, learns=not order.frozen, **_component(regulator, plant))
    for name, values in (("example.yaml", _board), (MARK, _simulation)):
        files |= source.render({name: f"esphome/{name}"}, platform=prefix, **values(regulator, plant, prefix))
    folder.write_all(order.out, files)
    return Written(
        source, f"wrote the ESPHome climate platform {prefix} in {order.out}: {place}, example.yaml and {MARK}"
    )
