"""Seeds envs for a reset. Most classes only seed their generator, and `Twin.seeded` says more."""

import numpy as np

from shmvec.backends.base import ResetRequest
from shmvec.backends.kernel.generators import Generators
from shmvec.batching.infos import Info, add_info
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.twin import Seeded
from shmvec.transport.arena import Array


class Seeding:
    """Only to be used on envs that no worker is stepping."""

    def __init__(self, blueprint: Blueprint, states: Array, generators: Generators) -> None:
        self._seeded, self._fields = blueprint.twin.seeded, blueprint.kernel.state.by_name
        self._states, self._generators = states, generators
        self.untold: dict[int, Seeded] = {}
        """By env, what its reset's info has yet to tell."""

    def seed(self, env: int, seed: int) -> Seeded:
        own = self._seeded(seed) if self._seeded else Seeded(seed, {}, {})
        self._generators.seed(env, own.generator_seed)
        self._generators.set_seed_of(env, seed)
        self._store(env, own)
        return own

    def apply(self, request: ResetRequest) -> None:
        if self._seeded is None:
            self._generators.apply(request)
            return
        self.untold = {
            env: self.seed(env, seed)
            for env in range(len(self._states))
            if (request.mask is None or request.mask[env])
            and (seed := request.seed_of(env)) is not None
        }

    def repeat(self, envs: Array) -> None:
        """For a reset that is run again on cleared states."""
        for env in self.untold.keys() & envs.tolist():
            self._store(env, self.untold[env])

    def tell(self, info: Info, envs: Array | None = None) -> None:
        """Adds to the batched info of these envs, or of all."""
        rows = np.arange(len(self._states)) if envs is None else envs
        for row, env in enumerate(rows.tolist()):
            if own := self.untold.pop(env, None):
                add_info(info, own.info, row, len(rows))

    def _store(self, env: int, own: Seeded) -> None:
        for name, value in own.fields.items():
            self._fields[name].column(self._states)[env] = value
