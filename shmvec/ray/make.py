"""`shmvec.ray.make_vec`."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from shmvec.backends.python import sizes
from shmvec.backends.ray import placement, start
from shmvec.backends.ray.backend import RayBackend
from shmvec.backends.ray.recipe import Recipe
from shmvec.envs.catalogue import Wrapper
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.making import registration
from shmvec.making.specs import find_spec
from shmvec.options import NAMES, Options, whole_number

_LEAST_BYTES_IN_CALLER = 64  # for each env: its shard, its latest results, and its spaces' bounds


def make_vec(
    id: str | EnvSpec,
    num_envs: int = 1,
    *,
    num_shards: int | None = None,
    cpus_per_shard: float | None = None,
    placement_timeout: float = 120.0,
    wrappers: Sequence[Wrapper] | None = None,
    **kwargs: Any,
) -> SharedVectorEnv:
    """Makes a vector env whose envs run in Ray actors. It gives what `shmvec.make_vec` gives.

    It uses the cluster that this process is connected to. Failing that it calls `ray.init`, which
    joins a running cluster or starts a local one that stays on loopback.

    >>> envs = shmvec.ray.make_vec("LunarLander-v3", num_envs=65536, num_shards=8)

    Args:
        id: As for `shmvec.make_vec`.
        num_envs: How many envs, over all shards.
        num_shards: How many actors. The default is one for each node that has CPUs.
        cpus_per_shard: What each reserves, and sizes its pool to. The default divides the free
            CPUs among them, and with `on_worker_failure="restart"` leaves a node's worth spare.
        placement_timeout: Seconds to wait for Ray to start a shard, or to restart one.
        wrappers: As for `shmvec.make_vec`.
        **kwargs: The options and env arguments of `shmvec.make_vec`. `num_workers` is per shard.
    """
    options = Options(num_envs, **{name: kwargs.pop(name) for name in NAMES if name in kwargs})
    if num_shards is not None:
        num_shards = whole_number("num_shards", num_shards, 1)
    if cpus_per_shard is not None:
        _check_amount("cpus_per_shard", cpus_per_shard)
    _check_amount("placement_timeout", placement_timeout)
    sizes.require(options.num_envs, options.num_envs * _LEAST_BYTES_IN_CALLER)
    spec = find_spec(id)
    recipe = Recipe(spec, tuple(wrappers or ()), kwargs, registration.registration_of(spec.id))

    start.connect()
    shards = min(num_shards or max(1, len(placement.node_sizes())), options.num_envs)
    if cpus_per_shard is None:
        cpus_per_shard = placement.default_cpus(shards, options)
    backend = RayBackend(recipe, options, shards, cpus_per_shard, placement_timeout)
    envs = SharedVectorEnv(backend, backend.reason)
    envs.spec = dataclasses.replace(spec, kwargs={**spec.kwargs, **kwargs})
    return envs


def _check_amount(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number, not {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"`{name}` must be finite and at least 0, not {value!r}.")
