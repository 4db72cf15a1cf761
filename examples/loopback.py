"""Control the current in a coil at 1 kHz. The coil is simulated in a second process, behind a UDP socket.

The coil runs on the wall clock, so a late action costs what it would on a real one. Its sensor
fails once in 1,000 readings, which shows the fallback at work.
"""

import argparse
import contextlib
import math
import multiprocessing
import random
import signal
import socket
import struct
import time

import numpy as np

from oaktd_fast import Agent, Config
from oaktd_fast.realtime import Runner

VOLTAGES = (0.0, 1.0, -1.0)
OFF, READ = 0, -1
TIME_CONSTANT = 0.02  # seconds
REQUEST = struct.Struct("<qb")  # a serial number, and READ or an action
REPLY = struct.Struct("<qdd")  # the serial number, the current and its reference


def coil(port: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # outlive Ctrl-C, to receive the fallback
    rng, current, voltage, reference, then = random.Random(0), 0.0, 0.0, 0.0, time.monotonic()
    port.settimeout(1.0)
    while multiprocessing.parent_process().is_alive():
        try:
            request, sender = port.recvfrom(REQUEST.size)
        except TimeoutError:
            continue
        now = time.monotonic()
        current, then = voltage + (current - voltage) * math.exp((then - now) / TIME_CONSTANT), now
        serial, command = REQUEST.unpack(request)
        if command != READ:
            voltage = VOLTAGES[command]
            continue
        if serial % 200 == 0:
            reference = rng.uniform(-0.6, 0.6)
        port.sendto(REPLY.pack(serial, math.nan if serial % 1000 == 500 else current, reference), sender)


class Link:
    """The controller's end of the socket."""

    def __init__(self, address: tuple[str, int]) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect(address)
        self.socket.settimeout(0.01)
        self.serial = 0
        self.errors = np.full(1000, np.nan)  # of the latest readings

    def read(self) -> tuple[np.ndarray, float] | None:
        self.serial += 1
        self.socket.send(REQUEST.pack(self.serial, READ))
        serial = None
        try:
            while serial != self.serial:  # drop the replies that came too late for their own tick
                serial, current, reference = REPLY.unpack(self.socket.recv(REPLY.size))
        except TimeoutError:
            return None
        error = self.errors[self.serial % len(self.errors)] = abs(reference - current)
        return np.array([reference - current, current]), -error

    def write(self, action: int) -> None:
        self.socket.send(REQUEST.pack(self.serial, action))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--checkpoint", help="save here once a second, in the background")
    args = parser.parse_args()

    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))
        multiprocessing.Process(target=coil, args=(port,), daemon=True).start()
        link = Link(port.getsockname())
    agent = Agent(2, len(VOLTAGES), Config(gamma=0.9))

    def write(action: int) -> None:
        link.write(action)
        if link.serial % 1000 == 999:
            errors.append(np.nanmean(link.errors))  # printing would block the loop, so it waits

    errors: list[float] = []
    runner = Runner(agent, 0.001, link.read, write, fallback=OFF, checkpoint=args.checkpoint, save_every=1.0)
    with link.socket, contextlib.suppress(KeyboardInterrupt):
        runner.run(1000 * args.seconds)
    print("mean error in each 1,000 ticks:", *(f"{error:.3f}" for error in errors))
    print(runner.report())


if __name__ == "__main__":
    main()
