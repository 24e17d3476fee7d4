"""Gymnasium's exact numbers, far faster: C kernels and Python envs over a shared-memory ring."""

from shmvec import make as _make
from shmvec.drop_in import AsyncVectorEnv
from shmvec.errors import WorkerDiedError
from shmvec.kernels.catalogue import list_kernels
from shmvec.kernels.compiler import get_include
from shmvec.make import make_vec
from shmvec.registration import register

__all__ = [
    "AsyncVectorEnv",
    "WorkerDiedError",
    "get_include",
    "list_kernels",
    "make_vec",
    "register",
]

_make.register_all_with_gymnasium()
