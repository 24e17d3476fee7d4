"""Rings of result slots. A slot is written again only when no lease on it is held."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec import _quick
from shmvec.options import Options
from shmvec.transport.arena import Arena, Array, Layout, Region
from shmvec.transport.pages import PAGE


class Slot:
    """One batch of results."""

    __slots__ = ("arrays", "columns", "hand", "index", "size", "witnesses")

    def __init__(self, arena: Arena, name: str, layout: Layout, index: int) -> None:
        self.index, self.size = index, layout.size
        start = arena.layout.regions[name].offset + index * layout.size
        leases = [arena.lend(group, start) for group in _groups(layout)]
        self.columns = tuple(array for lease in leases for array in lease.arrays)
        self.arrays = dict(zip(layout.regions, self.columns, strict=True))
        self.hand: Callable[[Array], Array] = np.ndarray.view
        """Turns one of `arrays`, or a part of one, into what the caller may keep."""
        self.witnesses = tuple(lease.arrays[0] for lease in leases)

    @property
    def copies(self) -> bool:
        return self.hand is np.ndarray.copy


def _groups(layout: Layout) -> list[list[Region]]:
    """Each array has a lease of its own, so that a kept one keeps no other in memory. But those
    that fit in a page together share one, which saves a light env's step from checking each."""
    groups: list[list[Region]] = []
    for region in layout.regions.values():
        if not groups or region.end - groups[-1][0].offset > PAGE:
            groups.append([])
        groups[-1].append(region)
    return groups


class Ring:
    """Slots to lease, then a spare one, then a staging one for first-ready stepping."""

    def __init__(self, arena: Arena, name: str, layout: Layout, leased: int, safe: bool) -> None:
        self._arena = arena  # whose end is the end of lending
        count = arena.layout.regions[name].shape[0]
        self.slots = [Slot(arena, name, layout, index) for index in range(count)]
        self.staging, spare = self.slots[-1], self.slots[leased]
        self.spare = spare
        if safe:
            spare.hand = np.ndarray.copy
        self.chooser = _quick.Ring(self.slots[:leased], spare)

    def free(self) -> Slot:
        return self.slots[self.chooser.free()]

    def gather(self, ids: Array) -> "Rows":
        """Copies some envs' rows from the staging slot to the first rows of a free one."""
        slot = self.free()
        rows = Rows(slot, len(ids))
        if slot is self.staging:  # in a ring without a batch size, the spare is that as well
            rows.arrays = {key: np.empty_like(each) for key, each in rows.arrays.items()}
            rows.columns, rows.hand = tuple(rows.arrays.values()), np.ndarray.view
        for source, target in zip(self.staging.columns, rows.columns, strict=True):
            source.take(ids, 0, target, "clip")
        return rows


class RingLayout:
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
