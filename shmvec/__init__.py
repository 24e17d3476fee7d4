"""Gymnasium's exact numbers, far faster: C kernels and Python envs over a shared-memory ring."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING

from shmvec import originals as _originals  # noqa: F401
from shmvec.drop_in.async_env import AsyncVectorEnv
from shmvec.drop_in.sync_env import SyncVectorEnv
from shmvec.envs.catalogue import list_kernels
from shmvec.errors import WorkerDiedError
from shmvec.kernels.user.compiler import get_include
from shmvec.making import specs as _specs
from shmvec.making.registration import register
from shmvec.making.single import make
from shmvec.making.vector import make_vec

__all__ = [
    "AsyncVectorEnv",
    "SyncVectorEnv",
    "WorkerDiedError",
    "get_include",
    "list_kernels",
    "make",
    "make_vec",
    "register",
]

_specs.register_all_with_gymnasium()

if _TYPE_CHECKING:
    from shmvec import jax as jax
    from shmvec import pettingzoo as pettingzoo
    from shmvec import ray as ray
    from shmvec import sb3 as sb3
    from shmvec import tianshou as tianshou
else:

    def __getattr__(name: str) -> object:
        """Imports an integration, and so its heavy dependency, when it is first used."""
        if name in ("jax", "pettingzoo", "ray", "sb3", "tianshou"):
            return _importlib.import_module(f"shmvec.{name}")
        raise AttributeError(f"module 'shmvec' has no attribute {name!r}")

    def __dir__() -> list[str]:
        """Only these names are public; the modules behind them are not."""
        return [*__all__]
