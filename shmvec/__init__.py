"""Gymnasium's exact numbers, far faster: C env kernels and Python envs over a shared-memory ring."""

from shmvec import make as _make
from shmvec.errors import WorkerDiedError
from shmvec.kernels.catalogue import list_kernels
from shmvec.make import make_vec

__all__ = ["WorkerDiedError", "list_kernels", "make_vec"]

for _id in list_kernels():
    _make.register_with_gymnasium(_id)
