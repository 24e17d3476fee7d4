"""Gymnasium's exact numbers, far faster: C kernels and Python envs over a shared-memory ring."""

from shmvec import make as _make
from shmvec.drop_in import AsyncVectorEnv
from shmvec.errors import WorkerDiedError
from shmvec.kernels.catalogue import list_kernels
from shmvec.make import make_vec

__all__ = ["AsyncVectorEnv", "WorkerDiedError", "list_kernels", "make_vec"]

for _id in list_kernels():
    _make.register_with_gymnasium(_id)
