"""What a kernel's dead worker was doing, and how its successor makes up for it."""

from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.backends.kernel.generators import Generators
from shmvec.backends.kernel.memory import Memory
from shmvec.backends.kernel.seeding import Seeding
from shmvec.transport.arena import Array


def envs_of(job: Any, memory: Memory) -> range:
    """Those that the job was for. The range is empty if it had none."""
    if job.op != lib.SHMVEC_OP_DRAW:
        return range(job.first, job.first + job.count)
    orders = memory.pool.envs.frames.orders
    drawn = [orders[i].env for i in range(job.first, job.first + job.count)]
    return range(min(drawn), max(drawn) + 1) if drawn else range(0)


def rewind(
    job: Any, memory: Memory, generators: Generators, seeding: Seeding, before_reset: Array | None
) -> Array:
    """Clears the envs of a step or reset that broke off, and gives them. A reset is then repeated
    from the same generators, and a step becomes a truncation."""
    envs = np.arange(job.first, job.first + job.count)
    if job.selective:
        envs = envs[memory.arrays["selected"][envs]]
    memory.clear_state(envs)
    if job.op == lib.SHMVEC_OP_RESET and before_reset is not None:
        memory.arrays["rng"][envs] = before_reset[envs]
        seeding.repeat(envs)
    else:
        job.op = lib.SHMVEC_OP_ABORT
        generators.seed_afresh(envs.tolist())
    return envs
