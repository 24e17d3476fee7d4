"""Lets Python envs carry on from a kernel that has been asked for something it cannot do."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector.utils import iterate

from shmvec.backends import python as python_envs
from shmvec.backends.base import Backend, Progress, ResetRequest
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.python import sizes
from shmvec.backends.python.setup import Env
from shmvec.options import Options
from shmvec.transport import host


def progress_of(kernel: KernelBackend) -> dict[int, Progress]:
    """For the envs that have been reset."""
    latest = iterate(kernel.observation_space, kernel.latest_observations())
    each = map(Progress, latest, kernel.awaiting_reset().tolist())
    return {env: own for env, own in enumerate(each) if kernel.has_reset[env]}


def python_workers(kernel: Any) -> Backend:
    options, count = kernel.options, kernel.num_envs
    sizes.check_count(count)
    envs = [kernel.python_env(env) for env in range(count)]
    given = options.num_workers
    workers = min(count, host.usable_cores()) if given is None else given
    isolation = getattr(kernel, "isolation", None) if workers else None
    return python_backend(envs, options, workers, progress_of(kernel), isolation)


def python_backend(
    envs: Sequence[Env],
    options: Options,
    workers: int,
    progress: dict[int, Progress],
    isolation: Any = None,
) -> Backend:
    """The workers are forked, since a pickle of an env may leave its state out."""
    factories = [partial(_itself, env, index, isolation) for index, env in enumerate(envs)]
    python = python_envs.PythonBackend(
        factories, options, workers, context="fork", progress=progress
    ).opened()
    nobody = ResetRequest(None, None, np.zeros(len(envs), np.bool_))  # fills in the observations
    python.prepare_reset(nobody)()
    python.finish_reset(None)
    return python


def _itself(env: Env, index: int, isolation: Any) -> Env:
    if isolation:
        isolation.install(index)
    return env
