"""shmvec and its peers, each at every setting that could be its best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium

import shmvec
from shmvec.cli.benchmark.work import Work, find_factory
from shmvec.transport import host

SHMVEC = "shmvec"
ASYNC, SYNC, NUMPY = "AsyncVectorEnv", "SyncVectorEnv", "Gymnasium NumPy"
ENVPOOL, PUFFERLIB, SB3 = "EnvPool", "PufferLib", "SB3 SubprocVecEnv"

_MOST_PROCESSES = 128
_MOST_PYTHON_ENVS = 4096
_ENVPOOL_BYTES_PER_ENV = 8192  # as measured for its CartPole


class NotApplicableError(Exception):
    """The contender cannot do this work at all."""


@dataclass(frozen=True)
class Contender:
    name: str
    setting: str
    module: str
    """What it imports; "shmvec" brings Gymnasium too. Without it, the contender is missing."""
    make: Callable[[Work], Any]
    """Gives an object with `reset(seed=)` and `step`. It must be picklable."""
    programs: int = 1
    """How many copies run at once. The slowest counts."""
    own_envs: bool = False
    """It does not run Gymnasium's env, so that is not imported for it."""


def ours(**options: Any) -> Contender:
    """`make_vec` for an id, and the drop-in class for a factory."""
    setting = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return Contender(SHMVEC, setting or "default", "shmvec", partial(_ours, **options))


def _ours(work: Work, **options: Any) -> Any:
    if find_factory(work.env):
        return shmvec.AsyncVectorEnv(work.factories(), **options)
    return shmvec.make_vec(work.env, work.num_envs, **work.kwargs, **options)


def worker_counts(num_envs: int, most: int) -> list[int]:
    """The powers of two below `most`, the core count and `most`, as far as there are envs."""
    counts = {most, min(most, host.usable_cores()), *(2**n for n in range(most.bit_length()))}
    return sorted({min(count, num_envs) for count in counts})


def _parallel_counts(num_envs: int) -> list[int]:
    """One core, half of them, all but the caller's, and all."""
    cores = host.usable_cores()
    return sorted({min(max(1, count), num_envs) for count in (1, cores // 2, cores - 1, cores)})


def gymnasium_async() -> list[Contender]:
    return [Contender(ASYNC, "copy=False", "shmvec", _async)]


def _async(work: Work) -> Any:
    _require_few(work, _MOST_PROCESSES, "processes")
    return gymnasium.vector.AsyncVectorEnv(work.factories(), copy=False)


def gymnasium_sync() -> list[Contender]:
    return [Contender(SYNC, "copy=False", "shmvec", _sync)]


def _sync(work: Work) -> Any:
    _require_few(work, _MOST_PYTHON_ENVS, "Python envs")
    return gymnasium.vector.SyncVectorEnv(work.factories(), copy=False)


def gymnasium_numpy() -> list[Contender]:
    return [Contender(NUMPY, "", "shmvec", _numpy)]


def _numpy(work: Work) -> Any:
    spec = gymnasium.registry.get(work.env)
    if spec is None or spec.vector_entry_point is None:
        raise NotApplicableError("has no such env")
    return gymnasium.make_vec(work.env, work.num_envs, "vector_entry_point", **work.kwargs)


def envpool(num_envs: int, id: str | None = None) -> list[Contender]:
    """`id` is EnvPool's name for the env, where that differs."""
    return [
        Contender(ENVPOOL, f"num_threads={n}", "envpool", partial(_EnvPool, id, n), own_envs=True)
        for n in _parallel_counts(num_envs)
    ]


class _EnvPool:
    def __init__(self, id: str | None, threads: int, work: Work) -> None:
        import envpool

        id = id or work.env
        if id not in envpool.list_all_envs():
            raise NotApplicableError("has no such env")
        if work.num_envs * _ENVPOOL_BYTES_PER_ENV > host.available_memory():
            raise NotApplicableError("this num_envs would not fit in memory")
        self._pool = envpool.make_gymnasium(
            id, num_envs=work.num_envs, num_threads=threads, seed=0, **work.kwargs
        )
        self.step = self._pool.step
        self.render = partial(self._pool.render, env_ids=list(range(work.num_envs)))

    def reset(self, seed: int) -> Any:
        return self._pool.reset()  # it takes a seed only when it is built


def pufferlib(num_envs: int) -> list[Contender]:
    counts = [n for n in _parallel_counts(num_envs) if num_envs % n == 0]
    return [
        Contender(PUFFERLIB, f"num_workers={n}", "pufferlib", partial(_pufferlib, n))
        for n in counts
    ]


def _pufferlib(workers: int, work: Work) -> Any:
    from pufferlib import emulation, vector

    _require_few(work, _MOST_PYTHON_ENVS, "Python envs")
    return vector.make(
        partial(emulation.GymnasiumPufferEnv, env_creator=work.factories()[0]),
        backend=vector.Multiprocessing,
        num_envs=work.num_envs,
        num_workers=workers,
        overwork=True,  # else it refuses to use a core's second thread
    )


def sb3() -> list[Contender]:
    return [Contender(SB3, "fork", "stable_baselines3", _Subproc)]


class _Subproc:
    def __init__(self, work: Work) -> None:
        from stable_baselines3.common.vec_env import SubprocVecEnv

        _require_few(work, _MOST_PROCESSES, "processes")
        self._envs = SubprocVecEnv(work.factories(), start_method="fork")
        self.step = self._envs.step

    def reset(self, seed: int) -> Any:
        self._envs.seed(seed)
        return self._envs.reset(), {}


def _require_few(work: Work, most: int, what: str) -> None:
    if work.num_envs > most:
        raise NotApplicableError(f"not run with over {most} {what}")
