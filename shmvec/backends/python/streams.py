"""Gives each process its own streams of the global generators: NumPy's, Python's and torch's."""

import hashlib
import random
import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np


@dataclass(frozen=True)
class GlobalGenerator:
    """Its functions take the module that has it."""

    module: str
    state: Callable[[Any], bytes]
    seed: Callable[[Any, int], object]
    bookmark: Callable[[Any], Callable[[], object]]
    """Gives a function that puts the generator back to where it is now."""


def flat_state(state: Any) -> bytes:
    """The state of one of NumPy's generators, or a part of it."""
    if isinstance(state, dict):
        return b" ".join(map(flat_state, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else b"%a" % (state,)


def _bookmark_numpy(module: Any) -> Callable[[], object]:
    state = module.get_state(legacy=False)
    if state["bit_generator"] == "MT19937":  # which takes a list many times faster than an array
        state["state"]["key"] = state["state"]["key"].tolist()
    return partial(module.set_state, state)


_GENERATORS = (
    GlobalGenerator(
        np.random.__name__,
        lambda module: flat_state(module.get_state(legacy=False)),
        lambda module, seed: module.seed([seed >> 32, seed % 2**32]),
        _bookmark_numpy,
    ),
    GlobalGenerator(
        random.__name__,
        lambda module: b"%a" % (module.getstate(),),
        lambda module, seed: module.seed(seed),
        lambda module: partial(module.setstate, module.getstate()),
    ),
    GlobalGenerator(
        "torch",
        lambda module: module.default_generator.get_state().numpy().tobytes(),
        lambda module, seed: module.default_generator.manual_seed(seed),
        lambda module: partial(module.set_rng_state, module.get_rng_state()),
    ),
)


def bookmark() -> Callable[[], object]:
    """Gives a function that puts the global generators back to where they are now."""
    loaded = [(each, module) for each in _GENERATORS if (module := sys.modules.get(each.module))]
    rewinds = [each.bookmark(module) for each, module in loaded]
    return lambda: [rewind() for rewind in rewinds]


def digest(data: bytes) -> int:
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
        return cls({each.module: digest(each.state(module)) for each, module in loaded})

    @classmethod
    def fresh(cls) -> "Streams":
        """For a successor, which would otherwise replay what its predecessor drew."""
        return cls({each.module: secrets.randbits(64) for each in _GENERATORS})

    def branch(self, index: int) -> "Streams":
        return Streams(
            {name: digest(b"%d %d" % (seed, index)) for name, seed in self.seeds.items()}
        )

    def install(self) -> None:
        """Imports nothing. A library that is loaded later seeds itself, anew in each process."""
        for each in _GENERATORS:
            if each.module in self.seeds and (module := sys.modules.get(each.module)):
                each.seed(module, self.seeds[each.module])
