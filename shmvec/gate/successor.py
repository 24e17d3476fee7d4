"""Lets Python envs carry on from a kernel that has been asked for something it cannot do."""

from functools import partial
from typing import Any

from gymnasium.vector.utils import iterate

from shmvec.backends.base import Backend, ResetRequest
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.python import sizes
from shmvec.backends.python.backend import PythonBackend
from shmvec.backends.python.setup import Env, Progress
from shmvec.transport import host


def progress_of(kernel: KernelBackend) -> dict[int, Progress]:
    """For the envs that have been reset."""
    latest = iterate(kernel.observation_space, kernel.latest_observations())
    each = map(Progress, latest, kernel.awaiting_reset().tolist())
    return {env: own for env, own in enumerate(each) if kernel.has_reset[env]}


def python_workers(kernel: Any) -> Backend:
    """The workers are forked, since a pickle of an env may leave its state out."""
    options, count = kernel.options, kernel.num_envs
    sizes.check_count(count)
    factories = [partial(_itself, kernel.python_env(env)) for env in range(count)]
    workers = (
        min(count, host.usable_cores()) if options.num_workers is None else options.num_workers
    )
    python = PythonBackend(
        factories, options, workers, context="fork", progress=progress_of(kernel)
    ).opened()
    nobody = ResetRequest(None, None, kernel.has_reset & False)  # fills in the observations
    python.prepare_reset(nobody)()
    python.finish_reset(None)
    return python


def _itself(env: Env) -> Env:
    return env
