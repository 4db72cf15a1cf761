"""Building exported C, and calling it as if it were an Agent."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from oaktd_fast import Agent, Config
from oaktd_fast.export import export_c

PROGRAMS = Path(__file__).parent / "c"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
CORTEX_M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
BARE_METAL = [*CORTEX_M4F, "--specs=rdimon.specs", PROGRAMS / "cortex_m4.c", "-Wl,--section-start=.vectors=0"]
BOARD = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-nic", "none", "-semihosting", "-kernel"]
TARGETS = {
    "aarch64": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64-static", "-cpu", "cortex-a72"]),
    "armv7": (["arm-linux-gnueabihf-gcc", "-static", "-march=armv7-a+fp"], ["qemu-arm-static", "-cpu", "cortex-a7"]),
    "cortex-m4f": (["arm-none-eabi-gcc", *BARE_METAL], BOARD),
}


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        report = pytest.fail if os.environ.get("OAKTD_REQUIRE_TOOLCHAINS") == "1" else pytest.skip
        report(f"not installed: {', '.join(missing)}")


def run(*command, cwd=None):
    """The output of a command that must succeed."""
    if not isinstance(command[0], Path):
        need(command[0])
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def link_alone(folder, kind="agent"):
    """Link the controller for a Cortex-M4F with only what it needs. Return its sizes and its symbols."""
    flags = [*CORTEX_M4F, *STRICT, "-Os", "-Wdouble-promotion", "-fstack-usage", "-I."]
    (folder / "one.c").write_text(f'#include "oaktd.h"\noaktd_{kind} one;\n')
    run("arm-none-eabi-gcc", *flags, "-c", "oaktd.c", "one.c", cwd=folder)
    link = ["--specs=nano.specs", "-nostartfiles", "-Wl,-e,oaktd_init", "oaktd.o", "one.o", "-o", "image", "-lm"]
    run("arm-none-eabi-gcc", *CORTEX_M4F, *link, cwd=folder)

    def sections(file):
        listing = run("arm-none-eabi-size", "-A", file, cwd=folder)
        return {name: int(size) for name, size in re.findall(r"^\.(\w+) +(\d+)", listing, re.MULTILINE)}

    own, image = sections("oaktd.o"), sections("image")
    assert own["data"] == own["bss"] == 0, "the controller has mutable globals"
    # Nothing recurses, so the sum over all functions bounds the deepest call.
    stack = sum(int(line.split("\t")[1]) for line in (folder / "oaktd.su").read_text().splitlines())
    flash = int(run("arm-none-eabi-size", "image", cwd=folder).splitlines()[1].split()[0]) + image.get("data", 0)
    sizes = {kind: sections("one.o")["bss"], "static": image["bss"] + image.get("data", 0), "stack": stack}
    return sizes | {"data": own["rodata"], "code": flash - own["rodata"]}, run("arm-none-eabi-nm", "image", cwd=folder)


def practised(sensors=3, actions=3, offset=0.0, unit=1.0, reward=1.0, **settings):
    agent = Agent(sensors, actions, Config(**{"capacity": 20, **settings}))
    readings = offset + unit * np.random.default_rng(0).normal(size=(100, sensors))
    agent.start(readings[0])
    for obs in readings[1:]:
        agent.step(obs, reward if obs[0] > offset else reward / 2)  # a constant would leave every weight at 0
    return agent


def snapshot(agent):
    return {name: view.copy() for name, view in agent._buffer.saved().items()}


def sealed(body):
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


class Device:
    """An export, compiled and loaded. Its methods return the C's own results."""

    def __init__(self, agent, folder, *flags, prefix="oaktd", frozen=False, **options):
        self.footprint = export_c(agent, folder, prefix=prefix, frozen=frozen, **options)
        run("gcc", *STRICT, *(flags or ["-O1"]), "-fPIC", "-c", f"{prefix}.c", cwd=folder)
        # Linked without the flags: -ffast-math would change this whole process's floating-point mode.
        run("gcc", "-shared", f"{prefix}.o", "-o", "controller.so", "-lm", cwd=folder)
        self.library, self.prefix = ctypes.CDLL(str(folder / "controller.so")), prefix
        header = (folder / f"{prefix}.h").read_text()
        self.status = {name: int(code) for name, code in re.findall(rf"{prefix.upper()}_(\w+) = (-?\d+)", header)}
        self.real, self.actions = np.dtype(agent._plan.dtype), getattr(agent._plan, "actions", 0)
        self.struct = np.zeros(self.footprint.ram // 8 + 1, np.int64)
        self.call("init")
        if not frozen:
            dump, views = self.dump(), agent._buffer.saved()
            self.preamble = dump[: 20 + int.from_bytes(dump[16:20], "little")]
            names = json.loads(zlib.decompressobj().decompress(self.preamble[28:]))["arrays"]
            kinds = {name: "<i8" if views[name].dtype.kind == "i" else self.real for name in names}
            self.record = np.dtype([(name, kinds[name], views[name].shape) for name in names])

    def call(self, name, *arguments):
        given = [ctypes.c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else x for x in (self.struct, *arguments)]
        return getattr(self.library, f"{self.prefix}_{name}")(*given)

    def _inputs(self, obs, mask):
        return np.ascontiguousarray(obs, self.real), None if mask is None else np.array(mask, np.uint8)

    def _number(self, value):
        return np.ctypeslib.as_ctypes_type(self.real)(value)

    def act(self, obs, mask=None):
        obs, mask = self._inputs(obs, mask)
        return self.call("act", obs) if mask is None else self.call("act_masked", obs, mask)

    def _query(self, name, obs, count):
        answer = np.zeros(count, self.real)
        assert self.call(name, self._inputs(obs, None)[0], answer) == 0
        return answer

    def q_values(self, obs):
        return self._query("q_values", obs, self.actions)

    def novelty(self, obs):
        return self._query("novelty", obs, 1)[0]

    def start(self, obs, mask=None):
        return self.call("start", *self._inputs(obs, mask))

    def step(self, obs, reward, mask=None, applied=None):
        obs, mask = self._inputs(obs, mask)
        return self.call("step", obs, self._number(reward), mask, -1 if applied is None else applied)

    def end(self, obs, reward, terminated=True, mask=None, applied=None):
        obs, mask = self._inputs(obs, mask)
        applied = -1 if applied is None else applied
        return self.call("end", obs, self._number(reward), ctypes.c_bool(terminated), mask, applied)

    def rehearse(self, updates):
        return self.call("rehearse", updates)

    def dump(self):
        buffer = np.zeros(self.footprint.dump, np.uint8)
        assert self.call("dump", buffer, ctypes.c_size_t(buffer.size)) == 0
        return buffer.tobytes()

    def restore(self, data):
        return self.call("restore", bytes(data), ctypes.c_size_t(len(data)))

    def state(self):
        return np.frombuffer(self.dump(), self.record, 1, len(self.preamble)).copy()[0]

    def encode(self, arrays):
        """A dump that holds `arrays`, written from the format's description."""
        record = np.zeros((), self.record)
        for name in self.record.names:
            record[name] = arrays[name]
        return sealed(self.preamble + record.tobytes())


class RegulatorDevice(Device):
    """Of one measurement and one actuator."""

    def step(self, measured, setpoint):
        output = np.zeros(1, np.float32)
        assert self.call("step", np.float32([measured]), np.float32([setpoint]), None, None, None, output) == 0
        return float(output[0])
