"""Runs a built simulated.yaml, and uses it as Home Assistant would. This needs ESPHome's own Python.

Arguments: a story below, the program, and the port on this machine that it was built for.
"""

import asyncio
import contextlib
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import aioesphomeapi as api

STORY, PROGRAM, PORT = sys.argv[1], sys.argv[2], int(sys.argv[3])
SIGNATURE = b"OAKTDUMP"  # of a dump
PATIENCE = 120  # seconds


class Device:
    def __init__(self, client, entities):
        self.client, self.keys, self.states = client, {entity.name: entity.key for entity in entities}, {}
        client.subscribe_states(lambda state: self.states.update({state.key: state}))

    def __getitem__(self, name):
        return self.states[self.keys[f"Thermostat {name}"]].state

    @property
    def climate(self):
        return self.states[self.keys["Thermostat"]]

    def command(self, **settings):
        self.client.climate_command(self.keys["Thermostat"], **settings)

    def switch(self, name, on):
        self.client.switch_command(self.keys[name], on)

    async def until(self, what, condition, lasting=0.0):
        clock = asyncio.get_running_loop().time
        began = since = clock()
        while True:
            await asyncio.sleep(0.01)
            if len(self.states) < 5 or not condition():
                since = clock()
            elif clock() - since >= lasting:
                return print(f"{what}, after {clock() - began:.1f} s", flush=True)
            assert clock() - began < PATIENCE, f"never: {what}\n{self.states}"

    async def reach(self, target):
        self.command(target_temperature=target)
        near = lambda: abs(self.climate.current_temperature - target) < 0.5 and self["mode"] == "control"  # noqa: E731
        await self.until(f"it holds {target}", near, lasting=1.0)


@contextlib.asynccontextmanager
async def booted(ending):
    with subprocess.Popen([PROGRAM], stdout=sys.stderr) as process:
        try:
            client = api.APIClient("127.0.0.1", PORT, None)
            for _ in range(10 * PATIENCE):
                with contextlib.suppress(api.APIConnectionError):
                    await client.connect(login=True)
                    break
                await asyncio.sleep(0.1)
            device = Device(client, (await client.list_entities_services())[0])
            await device.until("it reports", lambda: len(device.states) == 7)
            yield device
            await client.disconnect()
        finally:
            process.send_signal(ending)


async def heater():
    async with booted(signal.SIGTERM) as device:
        await device.reach(45)
        await device.reach(58)
        assert (device["alarm"], device.climate.action) == ("none", api.ClimateAction.HEATING)
        for switch in ("Sensor fails", "Sensor goes silent"):
            device.switch(switch, True)
            safe = lambda: (device["alarm"], device["mode"], device["output"]) == ("sensor", "fallback", 0)  # noqa: E731
            await device.until(f"{switch}: the alarm, and no heat", safe, lasting=0.3)
            assert math.isnan(device.climate.current_temperature)
            device.switch(switch, False)
            await device.reach(58)
            await device.until("the alarm has cleared", lambda: device["alarm"] == "none")
        device.command(mode=api.ClimateMode.OFF)
        await device.until("it is off", lambda: (device["mode"], device["output"]) == ("off", 0), lasting=0.3)
        learnt = device["steps learnt"]
    file = Path(os.environ["ESPHOME_PREFDIR"], "simulated.prefs")
    whole, kept = file.read_bytes(), []
    async with booted(signal.SIGKILL) as device:
        assert (device["steps learnt"], device["mode"], device.climate.target_temperature) == (learnt, "off", 58)
        assert learnt > 0
        device.command(mode=api.ClimateMode.HEAT)
        await device.until("it leaves off", lambda: device["mode"] != "off")
        assert device["mode"] == "control", "it had to learn again"
        await device.reach(50)
    # A power cut in the middle of a save spoils one of the two dumps.
    for place in (whole.index(SIGNATURE), whole.rindex(SIGNATURE)):
        file.write_bytes(whole[: place + 100] + bytes([whole[place + 100] ^ 1]) + whole[place + 101 :])
        async with booted(signal.SIGKILL) as device:
            kept.append(device["steps learnt"])
    assert 0 < min(kept) < max(kept) == learnt, (kept, learnt)
    file.write_bytes(whole)
    async with booted(signal.SIGTERM) as device:
        assert device["steps learnt"] >= learnt
        device.command(mode=api.ClimateMode.OFF)
        device.client.button_command(device.keys["Forget what was learnt"])
        await device.until("it has forgotten", lambda: device["steps learnt"] == 0)


async def split_range():
    async with booted(signal.SIGTERM) as device:
        for target, action in ((30, api.ClimateAction.HEATING), (10, api.ClimateAction.COOLING)):
            await device.reach(target)
            assert device.climate.action == action
        device.command(mode=api.ClimateMode.HEAT)
        await device.until("heat never cools", lambda: device["output"] >= 0, lasting=1.0)
        await device.reach(28)


asyncio.run({"heater": heater, "split_range": split_range}[STORY]())
