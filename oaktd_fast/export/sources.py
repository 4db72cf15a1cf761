"""Which learners have an export, and the Source of each."""

import os
from typing import TYPE_CHECKING, Any

from oaktd_fast.agent import Agent
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.planner_view import PlannerView
from oaktd_fast.core.regulator_view import RegulatorView
from oaktd_fast.core.view import AgentView, View
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator
from oaktd_fast.storage import checkpoint

if TYPE_CHECKING:
    from oaktd_fast.export.source import Source

Exportable = Agent | Planner | Regulator | str | os.PathLike[str]

_SUPPORTED = {"rule": "adaptive", "features": "attention", "dictionary": "mnc"}


def exportable(given: Exportable) -> Agent | Planner | Regulator:
    """The learner that is given, or that a checkpoint holds, if it is of a kind that has an export."""
    kind = type(given).__name__
    if isinstance(given, str | os.PathLike):
        with open(source := os.fspath(given), "rb") as file:
            header, arrays = checkpoint.decode(file, source)
        if (kind := header.get("agent", "")) != "ValueAgent":
            given = assemble(header, arrays, source)
    if isinstance(given, Planner | Regulator):
        return given
    if not isinstance(given, Agent):
        raise ValueError(
            f"a {kind} cannot be exported; the C export takes a Regulator, an Agent, a Planner, or a checkpoint"
        )
    for name, supported in _SUPPORTED.items():
        if (value := getattr(given.config, name)) != supported:
            raise ValueError(f"{name}={value!r} cannot be exported; the C export has only {name}={supported!r}")
    return given


def source_of(learner: Any, prefix: str, frozen: bool, tested: bool) -> "Source":
    # A control loop need not import the translator.
    from oaktd_fast.export.agent_source import AgentSource
    from oaktd_fast.export.planner_source import PlannerSource
    from oaktd_fast.export.regulator_source import RegulatorSource

    still = View(learner).copy()  # another thread may be stepping the original
    if isinstance(learner, Regulator):
        return RegulatorSource(RegulatorView(still), prefix, frozen, tested)
    if isinstance(learner, Planner):
        return PlannerSource(PlannerView(still), prefix, frozen, tested)
    return AgentSource(AgentView(still), prefix, frozen, tested)
