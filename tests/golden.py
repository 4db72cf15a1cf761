"""The generated C that is checked in, so that a reviewer sees it change. Run this file to write it again."""

import tempfile
from pathlib import Path

from gymnasium.spaces import Box

from oaktd_fast import Agent, Planner, Regulator
from oaktd_fast.export import export_c

FOLDER = Path(__file__).parent / "data" / "golden"


def generated():
    """The text of each golden file, by its name. The learners are new, so no machine's rounding shows."""
    files = {}
    learners = {"agent": Agent(4, 3), "frozen": Agent(4, 3), "regulator": Regulator(0, 100, 60)}
    for prefix, learner in (learners | {"planner": Planner(3, Box(-2, 2, (1,)))}).items():
        with tempfile.TemporaryDirectory() as folder:
            export_c(learner, folder, prefix=prefix, frozen=prefix == "frozen")
            files |= {name: (Path(folder) / name).read_text() for name in (f"{prefix}.h", f"{prefix}.c")}
    return files


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in generated().items():
        (FOLDER / name).write_text(text)
