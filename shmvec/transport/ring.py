"""Rings of result slots, and the leases that make it safe to hand them out without a copy.

Every array that leaves a slot is a view whose `base` is the slot's root array, and so is every
view of that view. Tensors, DLPack capsules and memoryviews hold such a view. So the root's
reference count is at its idle value exactly when nothing outside can see the slot.
"""

from collections.abc import Callable
from sys import getrefcount
from typing import Any

import numpy as np

from shmvec.options import Options
from shmvec.transport import forks
from shmvec.transport.arena import Arena, Array, Layout


class Slot:
    """One batch of results."""

    __slots__ = ("arrays", "columns", "hand", "idle", "index", "root")

    def __init__(self, arena: Arena, name: str, layout: Layout, index: int) -> None:
        self.index = index
        start = arena.layout.regions[name].offset + index * layout.size
        # NumPy collapses a chain of views down to the array that sits on foreign memory.
        self.root: Array = np.ndarray((layout.size,), np.uint8, arena.memory, start)
        self.arrays = {key: region.over(self.root) for key, region in layout.regions.items()}
        self.columns = tuple(self.arrays.values())
        self.hand: Callable[[Array], Array] = np.ndarray.view
        """Turns one of `arrays`, or a part of one, into what the caller may keep."""
        self.idle = getrefcount(self.root)


class Ring:
    """Slots to lease, then a spare one, then a staging one for first-ready stepping."""

    def __init__(self, arena: Arena, name: str, layout: Layout, leased: int, safe: bool) -> None:
        count = arena.layout.regions[name].shape[0]
        self.slots = [Slot(arena, name, layout, index) for index in range(count)]
        self._leased = tuple(self.slots[:leased])
        self._spare = self.slots[leased]
        self.candidates = (*self._leased, self._spare)
        self.staging = self.slots[-1]
        if safe:
            self._spare.hand = np.ndarray.copy
        forks.lessors.add(self)

    def free(self) -> Slot:
        """The first slot that nothing refers to, so that a loop stays on the same warm ones."""
        for slot in self._leased:
            if getrefcount(slot.root) == slot.idle:
                return slot
        return self._spare

    def leased(self) -> list[Array]:
        return [slot.root for slot in self._leased if getrefcount(slot.root) != slot.idle]

    def gather(self, ids: Array) -> Slot:
        """Copies some envs' rows from the staging slot to the first rows of a free one."""
        slot = self.free()
        for source, target in zip(self.staging.columns, slot.columns, strict=True):
            source.take(ids, 0, target[: len(ids)], "clip")
        return slot


class RingPlan:
    """The layout of both rings.

    Observations have a ring of their own, so that a program that keeps rewards or infos does not
    use up theirs. The outcome ring holds everything else.
    """

    def __init__(self, num_envs: int, options: Options) -> None:
        self.num_envs = num_envs
        self.obs = Layout()
        self.outcome = Layout()
        self.outcome.add("reward", (num_envs,), np.float64)
        self.outcome.add("terminated", (num_envs,), np.bool_)
        self.outcome.add("truncated", (num_envs,), np.bool_)
        self._copy = options.copy
        self._leased = {"obs": options.ring_size * options.copy, "outcome": options.ring_size}
        self._unleased = 1 if options.batch_size is None else 2

    def add_to(self, layout: Layout) -> None:
        for name, slot in (("obs", self.obs), ("outcome", self.outcome)):
            layout.add(f"{name}_ring", (self._leased[name] + self._unleased, slot.size))

    def open(self, arena: Arena) -> tuple[Ring, Ring]:
        return (
            Ring(arena, "obs_ring", self.obs, self._leased["obs"], safe=self._copy),
            Ring(arena, "outcome_ring", self.outcome, self._leased["outcome"], safe=True),
        )


class Rows:
    """The first rows of a slot, in the slot's own interface."""

    def __init__(self, slot: Slot, count: int) -> None:
        self.arrays: dict[Any, Array] = {key: each[:count] for key, each in slot.arrays.items()}
        self.columns = tuple(self.arrays.values())
        self.hand = slot.hand
