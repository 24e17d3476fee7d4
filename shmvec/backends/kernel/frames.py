"""The shared memory that frames are drawn into, a cell for each frame.

A frame that is handed out holds a lease on its cell, as an observation does on its slot (see
`shmvec.transport.leases`). Leases are by frame, so keeping one env's frames ties up no other's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.kernels.twin import Frame
from shmvec.transport.arena import ALIGNMENT, Arena, Layout, Region
from shmvec.transport.leases import Lease

_BATCHES = 2  # a loop holds one batch of frames while the next is drawn
_MOST_LEASED = 8 << 30  # bytes of address space
_MOST_SPARE = 32  # cells; enough for a job to be worth sharing out


class FrameStore:
    """Cells to lease, then spare ones to copy from. A cell takes memory from its first use on."""

    def __init__(self, declared: Any, num_envs: int, width: int, height: int) -> None:
        """Fills in `declared`, a `shmvec_frames`. Must come before the workers are forked."""
        self._shape = (height, width, 3)
        self._cell_size = -(-height * width * 3 // ALIGNMENT) * ALIGNMENT
        self._leased = min(_BATCHES * num_envs, _MOST_LEASED // self._cell_size)
        self._spare = min(num_envs, _MOST_SPARE)
        layout = Layout()
        layout.add("orders", (num_envs, 2), np.int32, lazy=True)
        layout.add("cells", (self._leased + self._spare, self._cell_size), lazy=True)
        self._arena = Arena(layout)
        self._orders = self._arena.array("orders")
        self._leases: list[Lease] = []  # of the cells that have memory
        self._spares_made = 0

        declared.orders = self._arena.pointer("orders", "void")
        declared.cells = self._arena.pointer("cells", "void")
        declared.cell_size, declared.width, declared.height = self._cell_size, width, height

    def order(self, envs: Sequence[int]) -> list[int]:
        """Finds cells for as many of the first envs as it can, and lists them for the next job."""
        leases = self._leases
        cells: list[int] = []
        for cell, lease in enumerate(leases):
            if len(cells) == len(envs):
                break
            if not lease.held():
                cells.append(cell)

        fresh = range(len(leases), min(self._leased, len(leases) + len(envs) - len(cells)))
        if fresh:
            self._commit(fresh)
            leases.extend([self._arena.lend([self._region(cell)]) for cell in fresh])
            cells.extend(fresh)

        spare = range(self._leased, self._leased + min(self._spare, len(envs) - len(cells)))
        if len(spare) > self._spares_made:
            self._commit(spare)
            self._spares_made = len(spare)
        cells.extend(spare)

        self._orders[: len(cells)] = np.transpose([envs[: len(cells)], cells])
        return cells

    def hand(self, cell: int) -> Frame:
        """A drawn frame, for the caller to keep."""
        if cell < self._leased:
            return self._leases[cell].arrays[0].view()
        return self._region(cell).over(self._arena.memory).copy()

    def _region(self, cell: int) -> Region:
        start = self._arena.layout.regions["cells"].offset + cell * self._cell_size
        return Region(start, self._shape, np.dtype(np.uint8), lazy=True)

    def _commit(self, cells: range) -> None:
        try:
            self._arena.commit("orders")
            self._arena.commit_rows("cells", cells)
        except MemoryError as error:
            raise MemoryError(
                f"There is no room for {len(cells)} more frames. Draw fewer envs, with "
                f"`render(indices)`. ({error})"
            ) from None
