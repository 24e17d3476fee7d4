"""Describes a kernel's pool and rings to `shmvec._quick`, which takes the usual step in C."""

from typing import Any

import numpy as np

from shmvec import _quick
from shmvec._binding import ffi, lib
from shmvec.backends.kernel.memory import Memory
from shmvec.transport.ring import Ring


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _slots(ring: Ring, columns: int) -> tuple[Any, ...]:
    """A root goes by its address, since a reference to it would count as a lease."""
    return tuple(
        (
            id(slot.root),
            _quick.references(id(slot.root)),
            *(getattr(column, slot.hand.__name__) for column in slot.columns[:columns]),
        )
        for slot in ring.candidates
    )


def plan(memory: Memory, action_shape: tuple[int, ...], obs_is_leaf: bool) -> tuple[Any, ...]:
    """Must be made while no slot is leased, and is valid for as long as `memory` is."""
    return (
        np.ndarray,
        "__array_struct__",
        action_shape,
        _address(ffi.addressof(lib, "shmvec_step")),
        _address(memory.pool),
        _slots(memory.obs_ring, 1),
        _slots(memory.outcome_ring, 3),
        obs_is_leaf,
    )
