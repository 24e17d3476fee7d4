"""Stretches of this process's address space, and who keeps them mapped."""

import mmap
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shmvec._binding import lib

PAGE = mmap.PAGESIZE


def floor(address: int) -> int:
    return address - address % PAGE


def ceiling(address: int) -> int:
    return address + -address % PAGE


def covering(spans: Iterable[range]) -> list[range]:
    """The fewest runs of whole pages that have these addresses, and no page without one."""
    runs: list[range] = []
    for span in sorted(spans, key=lambda each: each.start):
        joins = runs and floor(span.start) <= runs[-1].stop
        runs.append(range(runs.pop().start if joins else floor(span.start), ceiling(span.stop)))
    return runs


class Pages:
    """Mapped pages, which are unmapped when this is dropped."""

    def __init__(self, span: range) -> None:
        self.span = span
        # Unlike a destructor, this never runs while the interpreter takes its modules apart.
        self._unmap = weakref.finalize(self, lib.shmvec_unmap, span.start, len(span))
        self._unmap.atexit = False

    def disown(self) -> None:
        self._unmap.detach()

    @staticmethod
    def copy_of(span: range) -> "Pages | None":
        """A private copy of some pages, if there is room for one."""
        address = lib.shmvec_copy_pages(span.start, len(span))
        return Pages(range(address, address + len(span))) if address else None

    def replace(self, span: range) -> None:
        """Moves these pages over others, in one step, so that no reader sees a gap."""
        self.disown()
        lib.shmvec_move_pages(self.span.start, span.start, len(span))


class Claim:
    """The `base` of an array of bytes. It keeps `pages` mapped for as long as the array lives."""

    def __init__(self, span: range, pages: list[Pages]) -> None:
        self.span, self.pages = span, pages

    @property
    def __array_interface__(self) -> dict[str, Any]:
        data = (self.span.start, False)
        return {"version": 3, "typestr": "|u1", "shape": (len(self.span),), "data": data}

    def array(self) -> NDArray[np.uint8]:
        return np.asarray(self)
