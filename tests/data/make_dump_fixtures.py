"""Write dumps from real exported C to tests/data/dumps-vN, with what each should answer.

    python tests/data/make_dump_fixtures.py

Run it once for each new version of the format. The files of a released version are never written
again: they prove that dumps from devices in the field still load.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from oaktd_fast import Agent, Config
from oaktd_fast.export.dump import VERSION


def write_fixtures(directory):
    from exported import Device

    directory.mkdir(parents=True, exist_ok=True)
    expected = {}
    for dtype in ("float32", "float64"):
        with tempfile.TemporaryDirectory() as folder:
            device = Device(Agent(2, 3, Config(capacity=16, dtype=dtype)), Path(folder))
        path = np.random.default_rng(0).normal(size=(301, 2)).astype(dtype)
        action = device.start(path[0])
        for obs in path[1:]:
            action = device.step(obs, obs[0] + action)
        (directory / f"{dtype}.bin").write_bytes(device.dump())
        expected[dtype] = {"steps": device.state()["steps"], "obs": path[0], "q_values": device.q_values(path[0])}
    text = json.dumps(expected, indent=2, default=lambda array: array.tolist())
    (directory / "expected.json").write_text(text + "\n")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    write_fixtures(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / f"dumps-v{VERSION}")
