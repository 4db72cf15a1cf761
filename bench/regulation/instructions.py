"""Instructions for each step of Regulator's exported C on a Cortex-M4F, as bench/instructions.py counts Agent's.

    python bench/regulation/instructions.py [PLANT...]

The device starts from nothing, and replays the ticks that Python had on each plant with one loop.
"""

import runpy
import sys
from pathlib import Path

import plants
from firmware import behind_a_pid, in_python, new

HERE = Path(__file__).parent
TICKS = 5_000


def main(names) -> None:
    sys.path.append(str(HERE.parent))
    count = runpy.run_path(str(HERE.parent / "instructions.py"))["count"]
    start_up = (HERE.parent / "count-instructions.c").read_text().partition("static oaktd_agent")[0]
    print(f"{'':20}{'mean':>8}{'most':>8}{'RAM':>8}{'code':>8}")
    for name in names:
        plant, rows = plants.PLANTS[name], []
        plants.run(plant, in_python(learnt := new(plant), rows), behind_a_pid(name), TICKS, 100)
        table = ",\n".join(f"{{{', '.join(map(str, row))}}}" for row in rows)
        program = f"{start_up}static const float ticks[][8] = {{\n{table}}};\n{(HERE / 'count.c').read_text()}"
        for label, row in ((name, count(new(plant), program)), (f"{name}, frozen", count(learnt, program, True))):
            print(f"{label:20}" + "".join(f"{number:8,}" for number in row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [name for name, plant in plants.PLANTS.items() if plant.loops == 1])
