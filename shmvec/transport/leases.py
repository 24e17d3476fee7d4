"""Lends parts of a shared mapping to the caller, who pays only for the parts that it keeps.

Every array that is handed out is a view whose `base` is a root array, and so is every view of that
view. Tensors, DLPack capsules and memoryviews hold such a view. So the root's reference count is
at its idle value exactly when nothing outside can see that part of the mapping.
"""

import bisect
import itertools
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from shmvec._quick import references
from shmvec.transport.pages import Claim, Pages, ceiling, covering, floor


class Lease:
    """Arrays with one root. A view of any of them holds them all."""

    __slots__ = ("_idle", "_witness", "arrays", "claim")

    def __init__(self, claim: Claim, carve: Callable[[NDArray[Any]], list[NDArray[Any]]]) -> None:
        self.claim = claim
        # NumPy collapses a chain of views down to the array that sits on foreign memory.
        self.arrays = carve(claim.array())
        self._witness = (self.arrays[0],)
        self._idle = references(self._witness)

    def held(self) -> bool:
        return references(self._witness) != self._idle


class Mapping:
    """A mapped file, and the leases on it."""

    def __init__(self, address: int, size: int) -> None:
        self.span = range(address, ceiling(address + size))
        self._pages = [Pages(self.span)]  # every claim has this very list, until `retire`
        self._leases: list[Lease] = []
        self.memory = Claim(range(address, address + size), self._pages).array()
        self.copies: dict[range, Pages] = {}
        """What the latest fork gave its child in place of the held pages."""
        mappings.add(self)

    def lend(
        self, offset: int, size: int, carve: Callable[[NDArray[Any]], list[NDArray[Any]]]
    ) -> Lease:
        """`carve` gives the arrays that lie in a root of these bytes."""
        start = self.span.start + offset
        self._leases.append(Lease(Claim(range(start, start + max(1, size)), self._pages), carve))
        return self._leases[-1]

    def held(self) -> list[Claim]:
        return [lease.claim for lease in self._leases if lease.held()]

    def retire(self) -> None:
        """Turns what is held into ordinary memory where it lies, so that it needs nothing else.

        A single shared page would keep the whole file in memory.
        """
        mappings.discard(self)
        self.copies = {}
        if not (held := self.held()):
            return
        for run in covering(claim.span for claim in held):
            if copy := Pages.copy_of(run):
                copy.replace(run)
        # A claim's first and last pages may be its neighbours' too, so each is a piece by itself.
        ends = [end for claim in held for end in (claim.span.start, claim.span.stop)]
        cuts = sorted({self.span.start, self.span.stop, *map(floor, ends), *map(ceiling, ends)})
        pieces = self._pages
        pieces.pop().disown()
        pieces.extend(Pages(range(*bounds)) for bounds in itertools.pairwise(cuts))
        for claim in held:
            first = bisect.bisect_left(cuts, floor(claim.span.start))
            claim.pages = pieces[first : bisect.bisect_left(cuts, claim.span.stop)]


mappings: set[Mapping] = set()
"""Those that are not retired. Loop over a copy, since any thread may change it."""
