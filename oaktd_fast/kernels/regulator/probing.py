"""A square wave of random lengths on each actuator, just large enough to be seen, until the model is proven."""

import math

from oaktd_fast.kernels.regulator.models import WHOLE, strength, weights
from oaktd_fast.kernels.regulator.vectors import fill
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import magnitude, maximum, minimum

SMALLEST, USUAL = 0.002, 0.04  # amplitudes, as shares of the range
LARGEST_GUIDED, LARGEST_ALONE = 0.08, 0.25  # for a plant that hardly answers
LISTEN = 4  # ticks at the start, to hear the noise
LONGEST = 200  # ticks between two flips

PART = Part(
    probed=state("int", limits=(0, 10_000)),  # ticks
    amplitude=state("wide", start=SMALLEST, limits=(0, LARGEST_ALONE)),
    ceiling=state("wide", start=USUAL, limits=(0, LARGEST_ALONE)),
    side=state("wide", "actuators", start=1, limits=(-1, 1)),
    until_flip=state("int", "actuators", limits=(0, LONGEST + 1)),
    probe=state("wide", "actuators", limits=(-1, 1)),
    probe_move=scratch("wide", "actuators"),
)


@kernel
def nears_limit(s: State) -> bool:
    """Whether a measurement would reach a limit by drifting as far again, twice over."""
    near = False
    for i in range(s.measurements):
        ahead = s.believed[i] + 2.0 * s.drift[i] * s.span[i]
        if magnitude(s.drift[i]) > 3.0 * math.sqrt(s.noise):
            near |= ahead > s.highest[i] if s.drift[i] > 0.0 else ahead < s.lowest[i]
    return near


@kernel
def size_probe(s: State, guided: bool) -> None:
    if s.probed > 60 and not s.in_charge and s.motion < 4e-4 and s.amplitude >= s.ceiling:
        s.ceiling = minimum(s.ceiling * 1.001, LARGEST_GUIDED) if guided else minimum(s.ceiling * 1.01, LARGEST_ALONE)
    growth = 0.9 if nears_limit(s) else 1.05 if guided else 1.15
    s.amplitude = minimum(maximum(s.amplitude, SMALLEST) * growth, s.ceiling)
    if s.proof > 20.0:
        answer = 1e-12
        for j in range(s.actuators):
            for i in range(s.measurements):
                answer += strength(s, weights(s, WHOLE, i), j) / s.actuators
        s.amplitude = minimum(s.amplitude, 6.0 * math.sqrt(s.noise / answer))


@kernel
def next_probe(s: State, guided: bool) -> None:
    """The longer a plant takes to prove, the slower it must be, so the waves lengthen."""
    if s.proven or not s.learning:
        fill(s.probe_move, 0.0, s.actuators)
        fill(s.probe, 0.0, s.actuators)
        return
    s.probed = min(s.probed + 1, 10_000)
    size_probe(s, guided)
    for j in range(s.actuators):
        if s.until_flip[j] <= 1:
            s.side[j] = -s.side[j]
            s.until_flip[j] = int(minimum(6.0 + 0.1 * s.probed, LONGEST) * math.pow(0.15, uniform(s)) + 0.5)
        else:
            s.until_flip[j] -= 1
        probe = s.amplitude * s.side[j] if s.probed > LISTEN else 0.0
        s.probe_move[j] = probe - s.probe[j]
        s.probe[j] = probe
