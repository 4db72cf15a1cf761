"""`oaktd info`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import tyro

from oaktd_fast.cli.run_directory import find_checkpoint
from oaktd_fast.core.learner import assemble
from oaktd_fast.core.view import AgentView
from oaktd_fast.storage.checkpoint import decode

_SWITCHES = ("learning", "exploring", "imitating")


def run(checkpoint: Annotated[Path, tyro.conf.arg(metavar="CHECKPOINT")], /) -> None:
    """Check a checkpoint and describe it. The output is also a settings file for `oaktd train --config`.

    Args:
        checkpoint: A checkpoint, or the --out directory of a run.
    """
    path = find_checkpoint(checkpoint)
    with open(path, "rb") as file:
        header, arrays = decode(file, str(path))
    agent = assemble(header, arrays, str(path))
    view = AgentView(agent)
    facts = {
        "agent": f"{header['agent']}, format version {header['version']}",
        "sensors": f"{view.observations.size}, from {json.dumps(header['observation_space'])}",
        "actions": f"{view.actions.count}, from {json.dumps(header['action_space'])}",
        "steps": agent.steps,
        "glitches": agent.glitches,
        "centres": len(agent.centers),
        "relevance": " ".join(f"{share:.2f}" for share in agent.relevance),
        "switches": ", ".join(f"{name} {'on' if arrays[name] else 'off'}" for name in _SWITCHES),
    }
    lines = [f"# {name}: {fact}" for name, fact in facts.items()]
    settings = dataclasses.asdict(agent.config)
    lines += [f"{name} = {json.dumps(value)}" for name, value in settings.items() if value is not None]
    print("\n".join(lines) + "\n", end="")  # one write, so that `| head` does not break the pipe
