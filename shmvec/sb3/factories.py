"""Builds the envs of an SB3 program as `SubprocVecEnv` would, where Gymnasium's ways differ."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from shmvec import gate
from shmvec.backends.python import sizes
from shmvec.drop_in import async_env
from shmvec.sb3 import monitors


class AsyncVectorEnv(async_env.AsyncVectorEnv):
    """No trial env is built and closed, since `lambda: env` would give it to a worker next."""

    _as_gymnasium = False


def vector_env(factories: Any, options: dict[str, Any]) -> AsyncVectorEnv:
    if isinstance(factories, Sequence):
        sizes.check_count(len(factories))
    if isinstance(factories, Sequence) and all(map(callable, factories)):
        caller = None if options.get("context") else os.getpid()
        build = partial(_build, caller=caller, kernel=options.get("backend") != "python")
        distinct = {id(factory): factory for factory in factories}
        builders = {key: partial(build, factory) for key, factory in distinct.items()}
        factories = [builders[id(factory)] for factory in factories]
    return AsyncVectorEnv(factories, **options)


def _build(factory: Callable[[], monitors.Env], caller: int | None, kernel: bool) -> Any:
    """`caller` is its pid, or `None` if it chose a start method and gets what that gives."""
    if caller not in (None, os.getpid()):
        _undo_fork(os.getpid())
    env: Any = factory()
    inner = monitors.under_plain_monitor(env)
    if kernel and isinstance(gate.survey(inner), gate.Survey):
        if inner is not env:
            setattr(inner, monitors.MARK, True)
        return inner
    if hasattr(env, "reset"):
        env.reset = partial(_reset, env.reset)
    return env


@cache
def _undo_fork(pid: int) -> None:
    """SB3's workers are new interpreters. Once per process, so that a factory's seeding holds."""
    np.random.seed()  # or every worker's envs would draw the same numbers
    torch.default_generator.seed()
    torch.set_num_threads(1)


def _reset(reset: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """SB3 passes `options` only when there are some, so its users' envs need not take them."""
    if kwargs.get("options") is None:
        kwargs.pop("options", None)
    return reset(*args, **kwargs)
