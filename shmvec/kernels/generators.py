"""Makes a NumPy generator from the bytes of a `shmvec_rng`."""

from typing import Any

import numpy as np

from shmvec.transport.arena import Array

_WORD = 2**64


def from_words(words: Array, seed: int = 0) -> np.random.Generator:
    """`words` is the struct as five uint64. The seed is only what the generator tells of itself."""
    state_low, state_high, increment_low, increment_high, spare = words.tolist()
    bits: Any = np.random.PCG64(seed)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {
            "state": state_low + state_high * _WORD,
            "inc": increment_low + increment_high * _WORD,
        },
        "has_uint32": spare % 2**32,
        "uinteger": spare >> 32,
    }
    return np.random.Generator(bits)
