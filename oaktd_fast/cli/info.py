"""`oaktd info`."""

import dataclasses
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import tyro

from oaktd_fast.cli.margins import duration, margins_text
from oaktd_fast.cli.run_directory import find_checkpoint
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.planner_view import PlannerView
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import AgentView
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage.checkpoint import decode

Table = dict[str, Any]


def _listed(numbers: Iterable[float], form: str = ".2f") -> str:
    return " ".join(format(number, form) for number in numbers)


def _switches(learner: Any, *names: str) -> str:
    return ", ".join(f"{name} {'on' if getattr(learner, name, False) else 'off'}" for name in names)


def _of_agent(agent: Any) -> tuple[Table, Table]:
    view = AgentView(agent)
    return {
        "sensors": f"{view.observations.size}, from {json.dumps(view.observations.description)}",
        "actions": f"{view.actions.count}, from {json.dumps(view.actions.description)}",
        "steps": agent.steps,
        "glitches": agent.glitches,
        "centres": len(agent.centers),
        "relevance": _listed(agent.relevance),
        **({"period": f"{agent.period:g} s"} if agent.period else {}),
        "switches": _switches(agent, "learning", "exploring", "imitating"),
    }, dataclasses.asdict(agent.config)


def _pid(regulator: Regulator, measured: str, output: str) -> Table:
    try:
        lines = regulator.pid().lines(output, measured)
    except ValueError as error:
        return {"PID": error}
    return {"PID": "\n#     ".join(["the best for this model, to keep in a controller of your own", *lines])}


def _arguments(regulator: Regulator, settings: Table) -> Table:
    """Those of the constructor. TOML has no None, and where that is not the default, infinity means the same."""
    arguments = {name: value for name, value in settings.items() if name != "capacity"} | {"period": regulator.period}
    wrap = settings["wrap"] and [turn or math.inf for turn in settings["wrap"]]
    return arguments | {"wrap": wrap, "sensitivity": regulator.sensitivity or math.inf}


def _toml(value: Any) -> str:
    return json.dumps(value).replace("Infinity", "inf")


def _of_planner(planner: Planner) -> tuple[Table, Table]:
    view = PlannerView(planner)
    return {
        "sensors": f"{view.observations.size}, from {json.dumps(view.observations.description)}",
        "actions": f"from {_listed(view.low, 'g')} to {_listed(view.high, 'g')}",
        "steps": planner.steps,
        "glitches": planner.glitches,
        "centres": len(planner.centers),
        "switches": _switches(planner, "learning", "exploring"),
    }, planner.settings


def _of_regulator(regulator: Regulator) -> tuple[Table, Table]:
    view, names = RegulatorView(regulator), regulator.names
    counts = {"measured": len(view.span), "applied": len(view.low), "sensors": view.plan.sensors}
    signals = [name for kind, n in counts.items() for name in names.get(kind, [f"{kind}[{k}]" for k in range(n)])]
    role = "yes" if view.trusted else "yes, and still probing" if regulator.in_charge else "no"
    return {
        "signals": ", ".join(f"{count} {kind}" for kind, count in counts.items()),
        "mode": regulator.mode,
        "alarm": regulator.alarm or "none",
        "in charge": role,
        "margins": margins_text(regulator),
        **(_pid(regulator, *signals[:2]) if len(view.span) == len(view.low) == 1 else {}),
        "evidence for each actuator (1 is enough)": _listed(view.evidence, ".3g"),
        "output": _listed(view.output, ".6g"),
        "steps": regulator.steps,
        "glitches": regulator.glitches,
        "a step of its model": duration(regulator.pace, regulator.period),
        "centres": len(view.centers),
        "relevance": ", ".join(f"{name} {share:.2f}" for name, share in zip(signals, view.relevance, strict=True)),
        "switches": _switches(regulator, "learning"),
    }, _arguments(regulator, view.settings)


def run(checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")], /) -> None:
    """Check a checkpoint and describe it. For an Agent, the output is also a settings file for `oaktd train --config`.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
    """
    path = find_checkpoint(checkpoint)
    with open(path, "rb") as file:
        header, arrays = decode(file, str(path))
    learner = assemble(header, arrays, str(path))
    describers: dict[type, Any] = {Planner: _of_planner, Regulator: _of_regulator}
    facts, settings = describers.get(type(learner), _of_agent)(learner)
    facts = {"agent": f"{header['agent']}, format version {header['version']}"} | facts
    facts |= {f"names of {kind}": ", ".join(names) for kind, names in learner.names.items()}
    lines = [f"# {name}: {fact}" for name, fact in facts.items()]
    lines += [f"{name} = {_toml(value)}" for name, value in settings.items() if value is not None]
    print("\n".join(lines) + "\n", end="")  # one write, so that `| head` does not break the pipe
