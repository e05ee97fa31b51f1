"""Random streams for kernels: a one-word state array, because passing a NumPy Generator costs microseconds."""

import numpy as np
from numpy.typing import NDArray

from backgraft.runtime.jit import kernel

Stream = NDArray[np.uint64]


def new_stream(seed: np.random.SeedSequence) -> Stream:
    return np.asarray(seed.generate_state(1, np.uint64), np.uint64)


@kernel
def random_word(stream: Stream) -> np.uint64:
    """64 random bits, by the SplitMix64 generator."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    word = stream[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def random_unit(stream: Stream) -> float:
    """Uniform on [0, 1)."""
    return float(random_word(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def random_below(stream: Stream, bound: int) -> int:
    """Uniform on 0 to `bound` - 1."""
    return int(random_unit(stream) * bound)
