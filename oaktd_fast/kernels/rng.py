"""Random numbers from SplitMix64, whose whole state is one word of the agent."""

from typing import Any

from numba import uint64

from oaktd_fast.kernels.rows import State
from oaktd_fast.machine.jit import kernel


@kernel
def mix(z: Any) -> Any:
    """Scramble an unsigned 64-bit number."""
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@kernel
def uniform(s: State) -> float:
    """A number in (0, 1), with 23 random bits so that float32 holds it exactly."""
    s.rng = uint64(s.rng) + uint64(0x9E3779B97F4A7C15)
    return ((mix(uint64(s.rng)) >> uint64(41)) + 0.5) / 2**23
