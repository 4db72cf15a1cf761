"""A step of the exported C against `yardstick.c`: 256 centres, 4 sensors and 3 actions.

    python bench/agent/export_speed.py [--compiler clang] [--rounds 15]

Both programs get the same flags, and run in turn so that both meet the same load.
"""

import platform
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tyro

from oaktd_fast import Agent, Config
from oaktd_fast.export import export_c

HERE = Path(__file__).parent
CENTERS = 256
NATIVE = "-march=native -mprefer-vector-width=512" if platform.machine() == "x86_64" else "-mcpu=native"
FLAGS = (f"-O3 {NATIVE} -ffast-math", f"-O3 {NATIVE}", "-O2")  # the first are the yardstick's own


def full_agent(centers: int = CENTERS, seed: int = 0) -> Agent:
    agent = Agent(4, 3, Config(capacity=centers), seed)
    readings = np.random.default_rng(seed).random((20_000, 4), np.float32)
    agent.start(readings[0])
    for reading in readings[1:]:
        agent.step(reading, -1.0)
    return agent


def microseconds(*command: Path | str) -> float:
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main(compiler: str = "gcc", rounds: int = 15) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_c(full_agent(), folder)
        sources = {"yardstick": [HERE / "yardstick.c"], "export": [HERE / "export_speed.c", folder / "oaktd.c"]}
        print(f"medians of {rounds} rounds with {compiler}\nyardstick µs  export µs  ratio (least to most)  flags")
        for flags in FLAGS:
            for program, files in sources.items():
                subprocess.run(
                    [compiler, *flags.split(), "-I", folder, *files, "-o", folder / program, "-lm"], check=True
                )
            pairs = [
                (microseconds(folder / "yardstick", str(CENTERS)), microseconds(folder / "export"))
                for _ in range(rounds)
            ]
            yardstick, export = map(statistics.median, zip(*pairs, strict=True))
            ratios = [ours / theirs for theirs, ours in pairs]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"{yardstick:12.3f}  {export:9.3f}  {spread:21}  {flags}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
