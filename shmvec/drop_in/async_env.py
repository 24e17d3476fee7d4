"""`shmvec.AsyncVectorEnv`: Gymnasium's class, with one import changed."""

import contextlib
import queue
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from types import GenericAlias, SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from shmvec import gate, internals
from shmvec.backends.python import sizes, spaces
from shmvec.backends.python.backend import PythonBackend
from shmvec.backends.python.group import Env, Factory, build_env
from shmvec.drop_in import scout
from shmvec.drop_in.footprints import footprint
from shmvec.drop_in.protocol import Pipe, hand_to_gymnasium
from shmvec.errors import NoKernelError, add_note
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
        )
        self.env_fns, self.shared_memory, self.context = env_fns, shared_memory, context
        self.daemon, self.worker, self.observation_mode = daemon, worker, observation_mode
        self.max_concurrency = max_concurrency
        if worker is not None:
            hand_to_gymnasium(self, AsyncVectorEnv, options, "A custom `worker`")
        elif internals.overrides_add_info(type(self)):
            hand_to_gymnasium(self, AsyncVectorEnv, options, "An overridden `_add_info`")
        else:
            SharedVectorEnv.__init__(self, *self._choose(options))

    def _choose(self, options: Options) -> gate.Choice:
        reason = 'backend="python" was asked for.' if options.backend == "python" else None
        first = None
        if options.num_workers is None:
            before = reason or footprint(self.env_fns)
            first, reason = self._build_in_caller(reason)
        if first is not None and not reason and before == footprint(self.env_fns):
            try:
                if findings := scout.survey_all(self.env_fns, options, self.context, self.daemon):
                    return gate.admit_envs(findings, options, self._appearance(first, options))
            except NoKernelError:
                pass  # with a process each, envs that share an object have a copy each
        if reason and options.backend == "kernel":
            raise NoKernelError(reason)
        python = PythonBackend(
            list(self.env_fns),
            options,
            options.num_envs if options.num_workers is None else options.num_workers,
            context=self.context,
            daemon=self.daemon,
            observation_mode=self.observation_mode,
            max_concurrency=self.max_concurrency,
            survey=None if reason else gate.survey,
        )
        with contextlib.ExitStack() as on_leaving:
            on_leaving.callback(python.close, None)
            if first is not None:  # with the caller's seed, if the factory set one
                python.single_action_space = first.action_space
                python.action_space = batch_space(first.action_space, options.num_envs)
            if self.shared_memory:
                spaces.refuse_custom(python.single_observation_space)
            if not reason:
                try:
                    return gate.admit_envs(python.surveys, options, python)
                except NoKernelError as refusal:
                    if options.backend == "kernel":
                        raise
                    reason = str(refusal)
            on_leaving.pop_all()
        return gate.Choice(python.opened(), reason)

    def _build_in_caller(self, reason: str | None) -> tuple[Any, str | None]:
        """Gives the first env, which is closed, and why it can have no kernel.

        Gymnasium builds the same envs in the caller, and forked workers inherit what that does:
        the imports, and the state of any counter or generator that the factories use.
        """
        with contextlib.closing(self._build(0)) as env:
            for index in range(len(self.env_fns)) if self.observation_mode == "different" else ():
                self._build(index).close()
            found = reason or gate.survey(env)
        return env, found if isinstance(found, str) else None

    def _appearance(self, env: Env, options: Options) -> SimpleNamespace:
        """The spaces and metadata of a vector env of such envs."""
        each = [env.observation_space] * options.num_envs
        single, batched = spaces.observation_spaces(each, self.observation_mode)
        return SimpleNamespace(
            single_observation_space=single,
            observation_space=batched,
            single_action_space=env.action_space,
            action_space=batch_space(env.action_space, options.num_envs),
            metadata=dict(env.metadata),
        )

    def _build(self, index: int) -> Env:
        try:
            return build_env(self.env_fns[index], index)
        except Exception as error:
            add_note(error, f"Raised by env {index}, while it was built.")
            raise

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
