"""Copies envs out of the arena into a snapshot, and back."""

import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from shmvec.backends import snapshot_format, snapshot_parts
from shmvec.backends.base import ResetRequest
from shmvec.backends.kernel import statistics
from shmvec.backends.kernel.generators import Generators
from shmvec.backends.kernel.memory import Memory
from shmvec.backends.snapshot_format import Snapshot
from shmvec.batching.columns import rows_of
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.abi.records import Field
from shmvec.kernels.blueprint import Blueprint
from shmvec.transport.arena import Array

Seeds = int | list[int | None] | None
_ALWAYS = ("state", "obs", "info", "omitted_info", "rng", "elapsed", "time_limit", "ended")
_IF_PRESENT = (*statistics.TABLES, "scenery")


class Snapshots:
    def __init__(
        self,
        blueprint: Blueprint,
        configuration: Configuration,
        memory: Memory,
        generators: Generators,
        autoreset_mode: AutoresetMode,
    ) -> None:
        self._blueprint, self._configuration = blueprint, configuration
        self._memory, self._generators, self._mode = memory, generators, autoreset_mode.value
        self._count = len(memory.arrays["state"])

    @functools.cached_property
    def _tables(self) -> dict[str, Array]:
        """The arena's per-env arrays as rows of bytes."""
        arrays = self._memory.arrays
        return {
            name: arrays[name].reshape(self._count, arrays[name].size // self._count).view(np.uint8)
            for name in (*_ALWAYS, *filter(arrays.__contains__, _IF_PRESENT))
        }

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        kernel, configuration = self._blueprint.kernel, self._configuration
        records = (kernel.params, kernel.state, configuration.observation, kernel.info)
        spaces, setup = (configuration.observation, configuration.action), configuration.setup
        return {
            "kernel": self._blueprint.twin.kernel,
            "state_version": kernel.c.state_version,
            "layout": _digest([[each.size, *map(_place, each.fields)] for each in records]),
            "spaces": _digest([list(map(_extent, each.fields)) for each in spaces]),
            "frame": [setup.frame_width, setup.frame_height] if kernel.c.draw else None,
            **({"engine": kernel.fingerprint} if kernel.fingerprint else {}),
        }

    def take(self, envs: Sequence[int], has_reset: Array) -> bytes:
        """Only to be used while no worker is stepping."""
        rows, memory = rows_of(envs), self._memory
        if not has_reset[rows].all():
            env = envs[int(has_reset[rows].argmin())]
            raise ResetNeeded(f"Cannot call get_state() before calling reset() (env {env}).")
        params = memory.params()[slice(1) if memory.params_are_shared else rows]
        tables = {"params": params[:1] if (params[1:] == params[0]).all() else params}
        tables.update((name, table[rows]) for name, table in self._tables.items())
        if memory.recorder:
            memory.recorder.turn_clock(tables)
        header = {
            **self._identity,
            "id": self._blueprint.name,
            "autoreset_mode": self._mode,
            "seeds": self._generators.seeds_of(envs),
        }
        return snapshot_format.encode(Snapshot(header, tables))

    def prepare(self, state: Any, envs: Sequence[int], seeds: Seeds) -> Callable[[], None]:
        """Refuses a snapshot that does not fit, or gives the function that restores it."""
        snapshot = snapshot_format.decode(state)
        self._check_kernel(snapshot.header, "params" in snapshot.tables)
        self._check_episodes(snapshot)
        scenery = snapshot.tables.get("scenery")
        if scenery is not None and scenery.shape[1] != self._blueprint.kernel.c.scenery_size:
            name = self._blueprint.name
            raise ValueError(f"The snapshot is from a kernel for {name} with other structs.")
        snapshot_parts.require_count(snapshot, len(envs))
        return functools.partial(self._restore, snapshot, envs, seeds)

    def _check_kernel(self, header: dict[str, Any], has_params: bool) -> None:
        ours, name = self._identity, self._blueprint.name
        if header["kernel"] != ours["kernel"]:
            raise ValueError(f"The snapshot is of {header['id']}, and these envs are {name}.")
        if header["state_version"] != ours["state_version"]:
            raise ValueError(
                f"The snapshot has version {header['state_version']} of the state of {name}, and "
                f"this kernel has version {ours['state_version']}."
            )
        if header.get("engine") != ours.get("engine"):
            raise ValueError(
                f"The snapshot was taken with {header.get('engine')}, and these envs have "
                f"{ours.get('engine')}."
            )
        if header["layout"] != ours["layout"]:
            raise ValueError(f"The snapshot is from a kernel for {name} with other structs.")
        if header["spaces"] != ours["spaces"]:
            raise ValueError(
                f"The snapshot is of {header['id']} with other spaces than these envs have. "
                "Make them with the same arguments."
            )
        # The snapshot's parameters would have `draw` paint a canvas of another size.
        if (
            has_params
            and self._blueprint.render_mode
            and header["frame"] not in (None, ours["frame"])
        ):
            raise ValueError(
                f"The snapshot is of {header['id']} with frames of {header['frame']} pixels, and "
                f"these envs have {ours['frame']}. Make them with the same arguments."
            )

    def _check_episodes(self, snapshot: Snapshot) -> None:
        tables, mode = snapshot.tables, snapshot.header["autoreset_mode"]
        if mode != self._mode:
            elapsed = tables["elapsed"].view("<u4")
            limit = tables["time_limit"].view("<u4") if "time_limit" in tables else 0
            if tables["ended"].any() or ((limit > 0) & (elapsed >= limit)).any():
                raise ValueError(
                    f"The snapshot has an env at the end of an episode, so it needs its own "
                    f"autoreset_mode, {mode!r}, and not {self._mode!r}."
                )
        if self._memory.recorder:
            self._memory.recorder.check_snapshot(tables)

    def _restore(self, snapshot: Snapshot, envs: Sequence[int], seeds: Seeds) -> None:
        rows, memory, tables = rows_of(envs), self._memory, dict(snapshot.tables)
        if "params" in tables:
            self._restore_params(tables["params"], envs)
        else:
            tables["time_limit"] = self._tables["time_limit"][rows]
        if memory.recorder:
            memory.recorder.turn_clock(tables)
        for name, table in self._tables.items():
            table[rows] = tables.get(name, 0)

        if isinstance(seeds, int) and len(envs) == self._count:
            self._generators.apply(ResetRequest(seeds, None, None))
            return
        self._generators.set_seeds_of(envs, snapshot.header["seeds"], len(tables["state"]))
        each = [seeds + env for env in envs] if isinstance(seeds, int) else seeds or ()
        for env, seed in zip(envs, each, strict=False):
            if seed is not None:
                self._generators.seed(env, seed)

    def _restore_params(self, params: Array, envs: Sequence[int]) -> None:
        memory, shared = self._memory, self._memory.arrays["shared_params"]
        stays_shared = len(envs) == self._count or params.tobytes() == shared.tobytes()
        if memory.params_are_shared and len(params) == 1 and stays_shared:
            shared[:] = params
        else:
            memory.own_params()[rows_of(envs)] = params


def _place(field: Field) -> list[Any]:
    return [field.name, field.offset, field.size, field.dtype.str]


def _extent(field: Field) -> list[Any]:
    parts = (field.shape, field.low, field.high, field.choices, field.start)
    return [field.name, *(np.asarray(part).tolist() for part in parts)]


def _digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:16]
