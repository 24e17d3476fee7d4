"""NumPy's two kinds of generator, as the bytes of `shmvec_rng` and of `shmvec_twister`."""

import struct
from typing import Any

import numpy as np

_PCG = struct.Struct("4Q2I")
_TWISTER = struct.Struct("2id")  # before the key
_KEY_WORDS = 624
_WORD = 2**64


def packed(generator: Any) -> bytes:
    if isinstance(generator, np.random.RandomState):
        _, key, position, has_gauss, gauss = generator.get_state()
        return _TWISTER.pack(position, has_gauss, gauss) + np.asarray(key).tobytes()
    state = generator.bit_generator.state
    halves = (divmod(state["state"][name], _WORD)[::-1] for name in ("state", "inc"))
    return _PCG.pack(*(e for pair in halves for e in pair), state["has_uint32"], state["uinteger"])


def unpack(generator: Any, memory: Any, offset: int = 0) -> None:
    if isinstance(generator, np.random.RandomState):
        key = np.frombuffer(memory, np.uint32, _KEY_WORDS, offset + _TWISTER.size)
        position, has_gauss, gauss = _TWISTER.unpack_from(memory, offset)
        generator.set_state(("MT19937", key, position, has_gauss, gauss))
        return
    a, b, c, d, has_spare, spare = _PCG.unpack_from(memory, offset)
    generator.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": a + b * _WORD, "inc": c + d * _WORD},
        "has_uint32": has_spare,
        "uinteger": spare,
    }
