"""Gives each process its own streams of the global generators: NumPy's, Python's and torch's."""

import hashlib
import random
import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class GlobalGenerator:
    """Its functions take the module that has it."""

    module: str
    state: Callable[[Any], bytes]
    seed: Callable[[Any, int], object]


def _numpy_state(module: Any) -> bytes:
    state = module.get_state(legacy=False)
    parts = (*state.pop("state").values(), *state.values())
    return b"".join(p.tobytes() if isinstance(p, np.ndarray) else b"%a" % p for p in parts)


_GENERATORS = (
    GlobalGenerator(
        np.random.__name__,
        _numpy_state,
        lambda module, seed: module.seed([seed >> 32, seed % 2**32]),
    ),
    GlobalGenerator(
        random.__name__,
        lambda module: b"%a" % (module.getstate(),),
        lambda module, seed: module.seed(seed),
    ),
    GlobalGenerator(
        "torch",
        lambda module: bytes(module.default_generator.get_state().tolist()),
        lambda module, seed: module.default_generator.manual_seed(seed),
    ),
)


def _seed_from(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


@dataclass
class Streams:
    """A seed for each global generator, by module. Each depends on its own generator alone, so a
    program that seeds only one of them repeats that one's numbers."""

    seeds: dict[str, int]

    @classmethod
    def of_caller(cls) -> "Streams":
        """Draws nothing, so that the caller's own numbers do not depend on the backend."""
        loaded = [
            (each, module) for each in _GENERATORS if (module := sys.modules.get(each.module))
        ]
        return cls({each.module: _seed_from(each.state(module)) for each, module in loaded})

    @classmethod
    def fresh(cls) -> "Streams":
        """For a successor, which would otherwise replay what its predecessor drew."""
        return cls({each.module: secrets.randbits(64) for each in _GENERATORS})

    def branch(self, index: int) -> "Streams":
        return Streams(
            {name: _seed_from(b"%d %d" % (seed, index)) for name, seed in self.seeds.items()}
        )

    def install(self) -> None:
        """Uses up the seeds of the modules that are loaded, and keeps the rest for a later call."""
        for each in _GENERATORS:
            if each.module in self.seeds and (module := sys.modules.get(each.module)):
                each.seed(module, self.seeds.pop(each.module))
