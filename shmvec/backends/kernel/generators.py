"""The envs' random generators, which lie in the arena, and the seeds that they came from."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.backends.base import ResetRequest
from shmvec.errors import NoKernelError
from shmvec.kernels import generators
from shmvec.transport.arena import Array

_WORD = 2**64


class Generators:
    """Only to be used on envs that no worker is stepping."""

    def __init__(self, states: Array) -> None:
        self._states = states
        self._pointer = ffi.from_buffer("shmvec_rng[]", states)
        self._seed_all(secrets.randbits(128))

    def _seed_range(self, first: int, count: int, seed: int) -> None:
        words = max(4, (seed + count).bit_length() // 32 + 1)
        digits = ffi.from_buffer("uint32_t[]", bytearray(seed.to_bytes(4 * words, "little")))
        lib.shmvec_seed(self._pointer + first, count, digits, words)

    def _seed_all(self, seed: int) -> None:
        self._seed_range(0, len(self._states), seed)
        self._first_seed = seed
        self._other_seeds: dict[int, int] = {}

    def seed(self, env: int, seed: int) -> None:
        self._seed_range(env, 1, seed)
        self._other_seeds[env] = seed

    def seed_afresh(self, envs: Iterable[int]) -> None:
        for env in envs:
            self.seed(env, secrets.randbits(128))

    def apply(self, request: ResetRequest) -> None:
        if isinstance(request.seeds, int) and request.mask is None:
            self._seed_all(request.seeds)
        elif request.seeds is not None:
            every = range(len(self._states))
            for env in every if request.mask is None else np.flatnonzero(request.mask).tolist():
                if (seed := request.seed_of(env)) is not None:
                    self.seed(env, seed)

    def seed_of(self, env: int) -> int:
        """Gymnasium's `np_random_seed`."""
        return self._other_seeds.get(env, self._first_seed + env)

    def set_seed_of(self, env: int, seed: int) -> None:
        """Changes only what `seed_of` says."""
        self._other_seeds[env] = seed

    def seeds_of(self, envs: Sequence[int]) -> int | list[int]:
        """A seed for each, or the first if the others count up from it."""
        if isinstance(envs, range) and envs.step == 1 and not self._other_seeds:
            return self._first_seed + envs.start
        return [self.seed_of(env) for env in envs]

    def set_seeds_of(self, envs: Sequence[int], seeds: int | list[int], count: int) -> None:
        """Takes what `seeds_of` gave for `count` envs: as many as these, or one for all."""
        if isinstance(seeds, int) and envs == range(count) == range(len(self._states)):
            self._first_seed, self._other_seeds = seeds, {}
            return
        listed = list(range(seeds, seeds + count)) if isinstance(seeds, int) else seeds
        self._other_seeds.update(zip(envs, listed * (len(envs) // count), strict=True))

    def get(self, env: int) -> np.random.Generator:
        """A copy."""
        words = self._states[env : env + 1].view(np.uint64)
        return generators.from_words(words, max(0, self.seed_of(env)))

    @staticmethod
    def encode(generator: Any) -> tuple[Any, ...]:
        if type(generator) is not np.random.Generator or (
            type(generator.bit_generator) is not np.random.PCG64
        ):
            raise NoKernelError(
                f"A kernel's `np_random` is a PCG64 Generator, not {generator!r}: for another, "
                'pass backend="python".'
            )
        state = generator.bit_generator.state
        halves = (
            divmod(whole, _WORD)[::-1] for whole in (state["state"]["state"], state["state"]["inc"])
        )
        return (*halves, state["has_uint32"], state["uinteger"])

    def put(self, env: int, encoded: tuple[Any, ...]) -> None:
        self._states[env] = encoded
        self._other_seeds[env] = -1  # as in Gymnasium
