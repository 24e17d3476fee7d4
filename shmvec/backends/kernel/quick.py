"""Describes a kernel's pool and rings to `shmvec._quick`, which takes the usual step in C."""

from typing import Any

import numpy as np

from shmvec import _quick
from shmvec._binding import ffi, lib
from shmvec.backends.kernel.memory import Memory
from shmvec.transport.arena import address_of
from shmvec.transport.ring import Ring


def _slots(ring: Ring, columns: int) -> tuple[Any, ...]:
    return tuple(
        (slot.witnesses, slot.hand is np.ndarray.copy, *slot.columns[:columns])
        for slot in ring.candidates
    )


def shortcut(
    memory: Memory, action_shape: tuple[int, ...], obs_is_leaf: bool, is_brief: bool
) -> object:
    """Must be made while no slot is leased, and is valid for as long as `memory` is."""
    return _quick.shortcut(
        address_of(ffi.addressof(lib, "shmvec_step")),
        address_of(memory.pool),
        action_shape,
        _slots(memory.obs_ring, 1),
        _slots(memory.outcome_ring, 3),
        obs_is_leaf,
        is_brief,
    )
