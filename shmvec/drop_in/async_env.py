"""`shmvec.AsyncVectorEnv`: Gymnasium's class, with one import changed."""

import queue
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from types import GenericAlias
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec import internals
from shmvec.backends.python import sizes, spaces
from shmvec.backends.python.setup import Factory
from shmvec.drop_in.choice import Chooser
from shmvec.drop_in.protocol import Pipe, hand_to_gymnasium
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.options import Options


class AsyncVectorEnv(SharedVectorEnv, gymnasium.vector.AsyncVectorEnv):
    """Runs the factories' envs in worker processes, or as a kernel if no result changes by it.

    >>> envs = shmvec.AsyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 64)
    >>> envs.backend
    'kernel'

    The positional arguments are those of `gymnasium.vector.AsyncVectorEnv`, and the keyword-only
    ones are those of `shmvec.make_vec`. Python envs get a process each unless `num_workers` is set.
    """

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    _as_gymnasium = True

    def __init__(
        self,
        env_fns: Sequence[Factory],
        shared_memory: bool = True,
        copy: bool = True,
        context: str | None = None,
        daemon: bool = True,
        worker: Callable[..., None] | None = None,
        observation_mode: Any = "same",
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_concurrency: int | None = None,
        *,
        backend: str = "auto",
        num_workers: int | None = None,
        final_obs: str = "object",
        ring_size: int = 4,
        batch_size: int | None = None,
        on_worker_failure: str = "raise",
        worker_timeout: float | None = None,
    ) -> None:
        _check_max_concurrency(max_concurrency)
        spaces.check_observation_mode(observation_mode)
        check_factories(env_fns)
        options = Options(
            len(env_fns),
            backend,
            num_workers,
            autoreset_mode,
            copy,
            final_obs,
            ring_size,
            batch_size,
            on_worker_failure,
            worker_timeout=worker_timeout,
        )
        self.env_fns, self.shared_memory, self.context = env_fns, shared_memory, context
        self.daemon, self.worker, self.observation_mode = daemon, worker, observation_mode
        self.max_concurrency = max_concurrency
        if worker is not None:
            hand_to_gymnasium(self, AsyncVectorEnv, options, "A custom `worker`")
        elif internals.overrides_add_info(type(self)):
            hand_to_gymnasium(self, AsyncVectorEnv, options, "An overridden `_add_info`")
        else:
            given = (shared_memory, context, daemon, observation_mode, max_concurrency)
            chooser = Chooser(env_fns, options, *given, self._as_gymnasium)
            SharedVectorEnv.__init__(self, *chooser.choose())

    @cached_property
    def parent_pipes(self) -> list[Pipe]:  # type: ignore[override]
        """Stand-ins for Gymnasium's pipes, for programs that address single envs through them."""
        self._require_python_envs("parent_pipes")
        return [Pipe(weakref.proxy(self), env) for env in range(self.num_envs)]

    @cached_property
    def error_queue(self) -> "queue.Queue[Any]":  # type: ignore[override]
        """Always empty, since an env's exception is raised by the call that caused it."""
        self._require_python_envs("error_queue")
        return queue.Queue()

    def _require_python_envs(self, name: str) -> None:
        if self.backend != "python":
            raise AttributeError(
                f'`{name}` does not exist while the envs run as a C kernel. Pass backend="python".'
            )


def _check_max_concurrency(limit: Any) -> None:
    if limit is not None and not isinstance(limit, int | np.integer):
        raise ValueError(f"`max_concurrency` must be an integer or None, got {type(limit)}.")
    if limit is not None and limit < 1:
        raise ValueError(f"`max_concurrency` must be a positive or None, got {limit}.")


def check_factories(env_fns: Any) -> None:
    if not hasattr(env_fns, "__len__") or len(env_fns) == 0:
        kind = ValueError if hasattr(env_fns, "__len__") else TypeError
        raise kind(f"`env_fns` must be a list of one or more env factories, not {env_fns!r}.")
    sizes.check_count(len(env_fns))
    for env, factory in enumerate(env_fns):
        if not callable(factory):
            raise TypeError(f"`env_fns[{env}]` must be a function that makes an env: {factory!r}.")
