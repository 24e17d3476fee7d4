"""Refuses a number of Python envs that cannot fit in memory, as early as that can be known.

The count alone rules out some sizes, and the first env's spaces others. What an env or a worker
takes besides is known only by building a few, and `forecast.py` goes by those.
"""

import math

from shmvec.batching.trees import FIXED_SIZE, Space, Tree
from shmvec.transport import host

_LEAST_PER_ENV = 4096
_LEAST_PER_WORKER = 1 << 20
NO_NEED_TO_ASK = 1 << 22  # looking up the free memory would cost more than taking this much
PACK = " Or set num_workers, so that fewer processes run them."


def shortage(num_envs: int, needed: int, room: int, what: str = "memory") -> str:
    return (
        f"{num_envs:,} envs need {_amount(needed)} of {what} or more, and {_amount(room)} is free. "
        "Lower num_envs."
    )


def _amount(size: int) -> str:
    return f"{size >> 30:,} GiB" if size >= 10 << 30 else f"{size / 2**20:,.1f} MiB"


def require(num_envs: int, needed: int, margin: int = 1, advice: str = "") -> None:
    if needed > NO_NEED_TO_ASK and needed > margin * (room := host.available_memory()):
        raise MemoryError(shortage(num_envs, needed, room) + advice)


def check_count(num_envs: int, workers: int = 0) -> None:
    """To be called before anything is done once per env."""
    require(num_envs, num_envs * _LEAST_PER_ENV)
    require(num_envs, workers * _LEAST_PER_WORKER, advice=PACK)


def batch_bytes(num_envs: int, space: Space, batches: int) -> int:
    """The size of so many batches, and of the batched space, which has bounds for each value."""
    return num_envs * sum(
        math.prod(leaf.shape or ()) * leaf.dtype.itemsize * (batches + 2)
        for leaf in Tree(space).spaces
        if isinstance(leaf, FIXED_SIZE) and leaf.dtype is not None
    )
