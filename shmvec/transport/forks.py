"""What a forked child gets of the shared mappings: the results that were held, and nothing else.

A lease is a reference count in one process. Without a copy, the parent would reuse a slot that the
child still reads, as when an observation is passed to a `multiprocessing.Process` to be saved. The
parent makes that copy once, and its children share it until they write, as with any other memory.

The rest is of no use to a child, and would keep the file in memory after the parent has closed it.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from shmvec._binding import lib
from shmvec.transport import host
from shmvec.transport.arena import address_of
from shmvec.transport.leases import Mapping, mappings
from shmvec.transport.pages import Pages, covering

_forking = threading.local()


@contextlib.contextmanager
def unneeded_beside(*pointers: Any) -> Iterator[list[int]]:
    """What a child that runs only C can unmap, if it uses the mappings that these point into.

    The list is in the form of `shmvec_spawn`. Until the block ends, no other thread can unmap its
    pages, and so nothing else can take their addresses.
    """
    needed, every = list(map(address_of, pointers)), mappings.copy()
    others = [each for each in every if not any(address in each.span for address in needed)]
    copies = [copy for each in every for copy in each.copies.values()]
    spans = [each.span for each in others] + [each.span for each in copies]
    yield [number for span in spans for number in (span.start, len(span))] + [0]


def drop_copies() -> None:
    """For when children have ended. Those that live keep theirs, and a later fork makes more."""
    for mapping in mappings.copy():
        mapping.copies = {}


def _held_runs(mapping: Mapping) -> list[range]:
    return covering(claim.span for claim in mapping.held())


def _copy_held() -> None:
    """In the parent, since it may step again before the child first runs."""
    _forking.copies = {}
    for mapping in mappings.copy():
        copies = {run: mapping.copies.get(run) for run in _held_runs(mapping)}
        mapping.copies = {}  # frees those that are out of date, before new ones take memory
        for run, copy in copies.items():
            if copy:
                lib.shmvec_update_pages(copy.span.start, run.start, len(run))
            else:
                copies[run] = Pages.copy_of(run)
        made = {run: copy for run, copy in copies.items() if copy}
        _forking.copies[mapping] = mapping.copies = made


def _end_fork() -> None:
    _forking.copies = {}


def _use_copies() -> None:
    for mapping in mappings.copy():
        made = _forking.copies.get(mapping, {})
        # Another thread may have taken a result since the copies were made.
        copies = {run: made.get(run) or Pages.copy_of(run) for run in _held_runs(mapping)}
        if all(copies.values()):
            lib.shmvec_blank_pages(mapping.span.start, len(mapping.span))
        for run, copy in copies.items():
            if copy:
                copy.replace(run)
    drop_copies()
    mappings.clear()
    _end_fork()


host.on_fork(_use_copies, before=_copy_held, in_parent=_end_fork)
