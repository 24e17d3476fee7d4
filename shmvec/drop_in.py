"""`shmvec.AsyncVectorEnv`: Gymnasium's class, with one import changed."""

import contextlib
import dataclasses
import inspect
import queue
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.python import spaces
from shmvec.backends.python.backend import PythonBackend
from shmvec.backends.python.group import Factory
from shmvec.errors import NoKernelError, add_note
from shmvec.kernels import adoption
from shmvec.options import Options
from shmvec.vector_env import SharedVectorEnv

_Original: Any = gymnasium.vector.AsyncVectorEnv
_SPACES = ("single_observation_space", "single_action_space", "observation_space", "action_space")


class AsyncVectorEnv(SharedVectorEnv, gymnasium.vector.AsyncVectorEnv):
    """Runs the factories' envs in worker processes, or as a kernel if no result changes by it.

    >>> envs = shmvec.AsyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 64)
    >>> envs.backend
    'kernel'

    The positional arguments are those of `gymnasium.vector.AsyncVectorEnv`, and the keyword-only
    ones are those of `shmvec.make_vec`. Python envs get a process each unless `num_workers` is set.
    """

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
        _check_factories(env_fns)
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
        if worker is None:
            SharedVectorEnv.__init__(self, *self._choose(options))
        else:
            _hand_to_gymnasium(self, options)

    def _choose(self, options: Options) -> tuple[Backend, str]:
        reason = 'backend="python" was asked for.' if options.backend == "python" else None
        if options.num_workers is None:
            reason = self._try_first_factory(reason)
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
            survey=None if reason else adoption.survey,
        )
        with contextlib.ExitStack() as on_leaving:
            on_leaving.callback(python.close, None)
            if self.shared_memory:
                spaces.refuse_custom(python.single_observation_space)
            if not reason:
                try:
                    kernel = _kernel_for(python)
                    return kernel, f"The factories build a stock {kernel.blueprint.name}."
                except NoKernelError as refusal:
                    if options.backend == "kernel":
                        raise
                    reason = str(refusal)
            on_leaving.pop_all()
        return python.opened(), reason

    def _try_first_factory(self, reason: str | None) -> str | None:
        """Gymnasium builds one env in the caller, and forked workers inherit what that does: its
        imports, and the state of any counter or generator that the factory uses."""
        try:
            env = self.env_fns[0]()
        except Exception as error:
            add_note(error, "Raised by env 0, while it was built.")
            raise
        if not hasattr(env, "observation_space"):
            raise TypeError(f"The factory of env 0 returned {env!r}, not an env.")
        with contextlib.closing(env):
            found = reason or adoption.survey(env)
        return found if isinstance(found, str) else None

    @cached_property
    def parent_pipes(self) -> list["_Pipe"]:  # type: ignore[override]
        """Stand-ins for Gymnasium's pipes, for programs that address single envs through them."""
        self._backend.require_python_envs("parent_pipes")
        return [_Pipe(weakref.proxy(self), env) for env in range(self.num_envs)]

    @cached_property
    def error_queue(self) -> "queue.Queue[Any]":  # type: ignore[override]
        """Always empty, since an env's exception is raised by the call that caused it."""
        self._backend.require_python_envs("error_queue")
        return queue.Queue()


def _check_max_concurrency(limit: Any) -> None:
    if limit is not None and not isinstance(limit, int | np.integer):
        raise ValueError(f"`max_concurrency` must be an integer or None, got {type(limit)}.")
    if limit is not None and limit < 1:
        raise ValueError(f"`max_concurrency` must be a positive or None, got {limit}.")


def _check_factories(env_fns: Any) -> None:
    if not hasattr(env_fns, "__len__") or len(env_fns) == 0:
        kind = ValueError if hasattr(env_fns, "__len__") else TypeError
        raise kind(f"`env_fns` must be a list of one or more env factories, not {env_fns!r}.")
    for env, factory in enumerate(env_fns):
        if not callable(factory):
            raise TypeError(f"`env_fns[{env}]` must be a function that makes an env: {factory!r}.")


def _kernel_for(python: PythonBackend) -> KernelBackend:
    blueprint = adoption.blueprint(python.surveys)
    try:
        kernel = KernelBackend(blueprint, python.options)
    except (AttributeError, TypeError, ValueError) as error:
        raise NoKernelError(f"The kernel cannot take the envs over: {error}") from error
    if any(getattr(kernel, name) != getattr(python, name) for name in _SPACES):
        kernel.close(0)
        raise NoKernelError("The spaces are not the stock env's.")
    for name in (*_SPACES, "metadata"):  # a factory may have seeded the spaces
        setattr(kernel, name, getattr(python, name))
    return kernel


class _Pipe:
    """Answers the `_call` and `_setattr` commands of Gymnasium's worker protocol for one env."""

    def __init__(self, envs: AsyncVectorEnv, env: int) -> None:
        self._envs, self._env = envs, env
        self._answers: deque[Any] = deque()

    @property
    def closed(self) -> bool:
        return self._envs.closed

    def send(self, message: tuple[str, Any]) -> None:
        command, data = message
        if command == "_call":
            self._answers.append(self._envs.call_at(self._env, data[0], *data[1], **data[2])[0])
        elif command == "_setattr":
            self._envs.set_attr(data[0], [data[1]], self._env)
            self._answers.append(None)
        else:
            raise NotImplementedError(
                f"shmvec's workers take no {command!r} through `parent_pipes`. Use the vector "
                "env's methods, or pass a `worker`, which gives Gymnasium's own pipes."
            )

    def poll(self, timeout: float | None = 0.0) -> bool:
        return bool(self._answers)

    def recv(self) -> tuple[Any, bool]:
        if not self._answers:
            raise EOFError(f"Nothing has been sent to env {self._env}, so no answer can come.")
        return self._answers.popleft(), True


class _Unavailable:
    """Hides one of shmvec's additions where Gymnasium runs the envs."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        raise AttributeError(f"`{self._name}` does not exist with a custom `worker`.")


def _with_gymnasiums_members() -> type[AsyncVectorEnv]:
    members: dict[str, Any] = {
        "backend": "python",
        "backend_reason": "A custom `worker` speaks Gymnasium's protocol, so Gymnasium runs it.",
        "worker_pids": property(
            lambda self: [] if self.closed else [p.pid for p in self.processes]
        ),
        "observations": None,  # a plain attribute again
    }
    for name, member in vars(SharedVectorEnv).items():
        if name not in members and not name.startswith("_") and not isinstance(member, str):
            members[name] = inspect.getattr_static(_Original, name, _Unavailable(name))
    members["__del__"] = _Original.__del__
    return type("AsyncVectorEnv", (AsyncVectorEnv,), members)


_Piped = _with_gymnasiums_members()


def _hand_to_gymnasium(envs: AsyncVectorEnv, options: Options) -> None:
    """Changes the instance's class, so that a subclass's own methods still come first."""
    plain = Options(options.num_envs, autoreset_mode=options.autoreset_mode, copy=options.copy)
    if options not in (plain, dataclasses.replace(plain, backend="python")):
        raise ValueError(
            "A custom `worker` is run by Gymnasium, which has none of shmvec's options."
        )
    own = type(envs)
    envs.__class__ = _Piped if own is AsyncVectorEnv else type(own.__name__, (own, _Piped), {})
    limit = {} if envs.max_concurrency is None else {"max_concurrency": envs.max_concurrency}
    given = (envs.shared_memory, options.copy, envs.context, envs.daemon, envs.worker)
    _Original.__init__(
        envs, envs.env_fns, *given, envs.observation_mode, options.autoreset_mode, **limit
    )
