"""Instructions for each step of Regulator's exported C on a Cortex-M4F, as bench/agent/instructions.py counts Agent's.

    python bench/regulator/instructions.py [PLANT...]

The device starts from nothing, and replays the ticks that Python had on each plant with one loop. It is also built
for a Cortex-M0+, which has no FPU.
"""

import runpy
import sys
from pathlib import Path

import plants
from firmware import behind_a_pid, in_python, new

HERE = Path(__file__).parent
TICKS = 5_000


def main(names) -> None:
    sys.path.append(str(HERE.parent / "agent"))
    shared = runpy.run_path(str(HERE.parent / "agent" / "instructions.py"))
    start_up = (HERE.parent / "agent" / "count-instructions.c").read_text().partition("static oaktd_agent")[0]
    print(f"{'':20}{'mean':>11}{'most':>11}{'RAM':>11}{'code':>11}")
    for name in names:
        plant, rows = plants.PLANTS[name], []
        plants.run(plant, in_python(learnt := new(plant), rows), behind_a_pid(name), TICKS, 100)
        table = ",\n".join(f"{{{', '.join(map(str, row))}}}" for row in rows)
        program = f"{start_up}static const float ticks[][8] = {{\n{table}}};\n{(HERE / 'count.c').read_text()}"
        for chip, gcc in (("M4F", shared["GCC"]), ("M0+", shared["NO_FPU"])):
            for label, regulator, frozen in ((name, new(plant), False), (f"{name}, frozen", learnt, True)):
                row = shared["count"](regulator, program, frozen, gcc)
                print(f"{chip} {label:16}" + "".join(f"{number:11,}" for number in row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [name for name, plant in plants.PLANTS.items() if plant.loops == 1])
