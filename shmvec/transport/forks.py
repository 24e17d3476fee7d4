"""Gives a forked child its own copy of the results that were held at the fork.

A lease is a reference count in one process. Without this, the parent would reuse a slot that the
child still reads, as when an observation is passed to a `multiprocessing.Process` to be saved.
"""

import mmap
import threading
import weakref
from collections.abc import Iterable
from typing import Protocol

from shmvec._binding import ffi, lib
from shmvec.transport import host
from shmvec.transport.arena import Array


class Lessor(Protocol):
    def leased(self) -> Iterable[Array]:
        """The root arrays that something outside refers to."""


lessors: weakref.WeakSet[Lessor] = weakref.WeakSet()
_forking = threading.local()


def _copy_pages() -> None:
    """In the parent, since it may step again before the child first runs."""
    _forking.pages = []
    for root in [root for lessor in list(lessors) for root in lessor.leased()]:
        address = root.__array_interface__["data"][0]
        start = address - address % mmap.PAGESIZE
        size = -(-(address + root.nbytes - start) // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = ffi.cast("char *", start)
        _forking.pages.append((root, pages, ffi.buffer(pages, size)[:]))  # the root keeps it mapped


def _drop_copies() -> None:
    _forking.pages = []


def _use_copies() -> None:
    for _, pages, contents in _forking.pages:
        if lib.shmvec_unshare(pages, len(contents)):
            ffi.memmove(pages, contents, len(contents))
    _drop_copies()
    lessors.clear()


host.on_fork(_use_copies, before=_copy_pages, in_parent=_drop_copies)
