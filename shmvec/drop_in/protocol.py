"""For programs that reach into the pipes and workers of Gymnasium's `AsyncVectorEnv`."""

import dataclasses
import functools
import inspect
from collections import deque
from typing import Any

import gymnasium

from shmvec import internals
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.options import Options

_Original: Any = gymnasium.vector.AsyncVectorEnv


class Pipe:
    """Answers the `_call` and `_setattr` commands of Gymnasium's worker protocol for one env."""

    def __init__(self, envs: SharedVectorEnv, env: int) -> None:
        self._envs, self._env = envs, env
        self._answers: deque[Any] = deque()

    @property
    def closed(self) -> bool:
        return self._envs.closed

    def send(self, message: tuple[str, Any]) -> None:
        command, data = message
        if command == internals.CALL:
            self._answers.append(self._envs.call_at(self._env, data[0], *data[1], **data[2])[0])
        elif command == internals.SETATTR:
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
        raise AttributeError(f"`{self._name}` does not exist while Gymnasium runs the envs.")


@functools.cache
def _with_gymnasiums_members(base: type, original: type) -> type:
    members: dict[str, Any] = {
        "worker_pids": property(
            lambda self: [] if self.closed else [p.pid for p in getattr(self, "processes", ())]
        ),
        **dict.fromkeys({"observations", "envs"}.intersection(dir(base))),  # plain attributes again
        "__del__": getattr(original, "__del__", SharedVectorEnv.__del__),
    }
    for name in vars(SharedVectorEnv):
        if name not in members and not name.startswith("_"):
            members[name] = inspect.getattr_static(original, name, _Unavailable(name))
    return type(base.__name__, (base,), members)


def become_gymnasiums(envs: Any, base: type, original: type, options: Options, cause: str) -> None:
    """Changes the instance's class, so that a subclass of `base` keeps its own methods."""
    plain = Options(options.num_envs, autoreset_mode=options.autoreset_mode, copy=options.copy)
    if options not in (plain, dataclasses.replace(plain, backend="python")):
        raise ValueError(f"{cause} is run by Gymnasium, which has none of shmvec's options.")
    own, theirs = type(envs), _with_gymnasiums_members(base, original)
    envs.__class__ = theirs if own is base else type(own.__name__, (own, theirs), {})
    envs.backend, envs.backend_reason = "python", f"{cause} needs Gymnasium's own class."


def hand_to_gymnasium(envs: Any, base: type, options: Options, cause: str) -> None:
    """The same, for `AsyncVectorEnv`, whose constructor it runs."""
    become_gymnasiums(envs, base, _Original, options, cause)
    limit = {} if envs.max_concurrency is None else {"max_concurrency": envs.max_concurrency}
    given = (envs.shared_memory, options.copy, envs.context, envs.daemon, envs.worker)
    _Original.__init__(
        envs, envs.env_fns, *given, envs.observation_mode, options.autoreset_mode, **limit
    )
