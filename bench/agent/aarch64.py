"""Instructions for each step of the exported C on aarch64, beside the yardstick's, counted under qemu.

    python bench/agent/aarch64.py

It needs aarch64-linux-gnu-gcc and qemu-aarch64-static. The counts do not depend on this machine or its load.
"""

import collections
import re
import subprocess
import tempfile
from pathlib import Path

from export_speed import full_agent

from oaktd_fast.export import export_c

HERE = Path(__file__).parent
GCC = "aarch64-linux-gnu-gcc -O3 -mcpu=cortex-a72 -ffast-math -static -I."
QEMU = "qemu-aarch64-static -cpu cortex-a72 -d in_asm,exec,nochain -D trace ./program"
STEPS = 129


def executed(folder: Path, centers: int) -> int:
    """From qemu's log of each block that it translates, and of each time that it runs one. Readings do not count."""
    subprocess.run([*QEMU.split(), str(centers)], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    log = (folder / "trace").read_text()
    blocks = (re.findall(r"^0x([0-9a-f]+):", block, re.MULTILINE) for block in log.split("\nIN:")[1:])
    sizes = {int(addresses[0], 16): len(addresses) for addresses in blocks}
    runs = collections.Counter(re.findall(r"^Trace .*?\[\w+/(\w+)/.*\] ?(\w*)$", log, re.MULTILINE))
    return sum(sizes[int(address, 16)] * count for (address, name), count in runs.items() if "rand48" not in name)


def per_step(folder: Path, program: str, centers: int, *others: str) -> float:
    """The difference between one round of steps and two, which leaves out starting up."""
    counts = []
    for rounds in (1, 2):
        shorter = f"STEPS = {STEPS}, REPEATS = {rounds}"
        (folder / "program.c").write_text((HERE / program).read_text().replace("STEPS = 5000, REPEATS = 10", shorter))
        subprocess.run([*GCC.split(), "program.c", *others, "-o", "program", "-lm"], cwd=folder, check=True)
        counts.append(executed(folder, centers))
    return (counts[1] - counts[0]) / (STEPS - 1)


if __name__ == "__main__":
    print("centres  export  yardstick  ratio")
    for centers in (64, 256, 1024):
        with tempfile.TemporaryDirectory() as name:
            export_c(full_agent(centers), folder := Path(name))
            subprocess.run([*GCC.split(), "-c", "oaktd.c"], cwd=folder, check=True)
            ours = per_step(folder, "export_speed.c", centers, "oaktd.o")
            theirs = per_step(folder, "yardstick.c", centers)
        print(f"{centers:7} {ours:7,.0f} {theirs:10,.0f} {ours / theirs:6.2f}", flush=True)
