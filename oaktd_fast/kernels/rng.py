"""Random numbers from SplitMix64, whose whole state is one word of the learner."""

import numpy as np
from numba import uint64

from oaktd_fast.machine.kernel import Bits, State, kernel
from oaktd_fast.machine.parts import Part, state

PART = Part(rng=state("bits"))


def seeded(seed: int | None) -> np.int64:
    """The first `rng`."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)[0]


@kernel
def mix(z: Bits) -> Bits:
    """Scramble an unsigned 64-bit number."""
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@kernel
def uniform(s: State) -> float:
    """A number in (0, 1), with 23 random bits so that float32 holds it exactly."""
    s.rng = uint64(s.rng) + uint64(0x9E3779B97F4A7C15)
    return (int(mix(uint64(s.rng)) >> uint64(41)) + 0.5) / 8388608.0
