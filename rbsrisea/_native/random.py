"""Random numbers for kernels: SplitMix64, whose whole state is an array of one `uint64`."""

import numpy as np

from rbsrisea._native.jit import inner


def new_state(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**63, size=1, dtype=np.uint64)


@inner
def bits(state: np.ndarray) -> np.uint64:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return mix(state[0])


@inner
def mix(z: np.uint64) -> np.uint64:
    """A hash of a number: each bit of it changes half of the result's."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inner
def uniform(state: np.ndarray) -> float:
    """Draw from [0, 1)."""
    return np.int64(bits(state) >> np.uint64(11)) * 2.0**-53


@inner
def below(state: np.ndarray, bound: int) -> int:
    """Draw an integer from 0 … bound − 1."""
    return int(uniform(state) * bound)
