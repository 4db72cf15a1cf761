"""Instructions for each step of the exported C on a Cortex-M4F, counted under qemu.

    python bench/agent/instructions.py

It needs arm-none-eabi-gcc and qemu-system-arm. The counts do not depend on this machine or its load.
"""

import tempfile
from pathlib import Path
from subprocess import DEVNULL, check_output

from export_speed import full_agent

from oaktd_fast.export import export_c

HERE = Path(__file__).parent
GCC = "arm-none-eabi-gcc -O2 -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard"
NO_FPU = "arm-none-eabi-gcc -O2 -mcpu=cortex-m0plus -mthumb -mfloat-abi=soft"  # whose code the same machine runs
LINK = "--specs=rdimon.specs -Wl,--section-start=.vectors=0 -I. count.c oaktd.c -lm -o count.elf"
QEMU = "qemu-system-arm -M mps2-an386 -display none -nic none -semihosting -icount shift=0 -kernel count.elf"
STEP = "t ? oaktd_step(&agent, obs, -obs[0], NULL, OAKTD_AS_CHOSEN) : oaktd_start(&agent, obs, NULL)"


def count(learner, program: str, frozen: bool = False, gcc: str = GCC) -> list[int]:
    """The mean and most instructions and the bytes of RAM, which `program` prints, and then the bytes of code."""
    with tempfile.TemporaryDirectory() as folder:
        export_c(learner, folder, frozen=frozen)
        Path(folder, "count.c").write_text(program)

        def run(command: str) -> list[str]:
            return check_output(command.split(), cwd=folder, stdin=DEVNULL, stderr=DEVNULL, text=True).split()

        run(f"{gcc} {LINK}")
        run(f"{gcc} -c oaktd.c")
        sections = run("arm-none-eabi-size -A oaktd.o")
        return [*map(int, run(QEMU)), int(sections[sections.index(".text") + 1])]


def main() -> None:
    agents, program = [full_agent(seed=seed) for seed in range(5)], (HERE / "count-instructions.c").read_text()
    assert all(len(agent.centers) == 256 for agent in agents) and STEP in program
    rows = {f"Agent, seed {seed}": count(agent, program) for seed, agent in enumerate(agents)}
    rows["Agent, frozen"] = count(agents[0], program.replace(STEP, "oaktd_act(&agent, obs)"), frozen=True)
    print(f"{'':18}{'mean':>8}{'most':>8}{'RAM':>8}{'code':>8}")
    for name, row in rows.items():
        print(f"{name:18}" + "".join(f"{number:8,}" for number in row))


if __name__ == "__main__":
    main()
