"""One shared mapping, and the named arrays in it."""

import contextlib
import errno
import math
import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shmvec._binding import ffi, lib
from shmvec.transport import host
from shmvec.transport.leases import Lease, Mapping

Array = NDArray[Any]
ALIGNMENT = 128
_NO_NEED_TO_ASK = 1 << 22  # looking up the free memory costs more than a commit this small
_PIECE = 1 << 25  # Ctrl-C has to wait for one commit of this size


@dataclass(frozen=True)
class Region:
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    lazy: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def end(self) -> int:
        return self.offset + self.size

    def over(self, memory: Any, start: int = 0) -> Array:
        """`start` is the offset at which this memory begins."""
        return np.ndarray(self.shape, self.dtype, memory, self.offset - start)


@dataclass
class Layout:
    """Where named arrays lie in a stretch of memory. No two share a cache line."""

    regions: dict[Any, Region] = field(default_factory=dict)
    size: int = 0

    def add(
        self, name: Any, shape: tuple[int, ...], dtype: DTypeLike = np.uint8, *, lazy: bool = False
    ) -> int:
        """Gives the new array's offset. A lazy one takes no memory until `Arena.commit`."""
        region = self.regions[name] = Region(self.size, shape, np.dtype(dtype), lazy)
        self.size += max(1, -(-region.size // ALIGNMENT)) * ALIGNMENT
        return region.offset


class Arena:
    """Zeroed memory that workers share. It stays mapped while any `array` in it is referred to.

    What the caller may keep comes from `lend`, and outlives the arena without the rest of it.
    """

    def __init__(
        self, layout: Layout, file: host.Descriptor | None = None, *, create: bool = True
    ) -> None:
        self.layout = layout
        self.file = file or host.memory_file()
        if create:
            self._commit([region for region in layout.regions.values() if not region.lazy])
            with _getting(layout.size):
                os.ftruncate(self.file.number, layout.size)
        size = layout.size
        with host.interrupts_held():  # until the mapping has an owner
            address = lib.shmvec_map(self.file.number, size)
            if not address:
                error = host.c_error(f"mapping {_amount(size)} for the envs")
                raise MemoryError(f"{error}. Lower num_envs or ring_size.")
            self._mapping = Mapping(address, size)
            self.memory = self._mapping.memory
            weakref.finalize(self, self._mapping.retire).atexit = False

    def commit(self, name: Any) -> None:
        self._commit([self.layout.regions[name]])

    def commit_rows(self, name: Any, rows: range) -> None:
        """Commits a stretch of an array's first axis."""
        whole = self.layout.regions[name]
        offset = whole.offset + rows.start * (whole.size // whole.shape[0])
        self._commit([Region(offset, (len(rows), *whole.shape[1:]), whole.dtype, whole.lazy)])

    def _commit(self, regions: list[Region]) -> None:
        """Takes the pages now, because a page that cannot be had later is a SIGBUS."""
        needed = sum(region.size for region in regions)
        if needed > _NO_NEED_TO_ASK and needed > (available := host.available_memory()):
            raise MemoryError(
                f"The envs need {_amount(needed)} of memory, and {_amount(available)} is free. "
                "Lower num_envs or ring_size."
            )
        with _getting(needed):
            for region in regions:
                end = region.offset + max(1, region.size)
                for start in range(region.offset, end, _PIECE):
                    host.commit(self.file, start, min(_PIECE, end - start))

    def array(self, name: Any) -> Array:
        return self.layout.regions[name].over(self.memory)

    def lend(self, regions: Sequence[Region], offset: int = 0) -> Lease:
        """One lease on some consecutive arrays, of a layout that begins at this offset."""
        start = regions[0].offset
        return self._mapping.lend(
            offset + start,
            regions[-1].end - start,
            lambda root: [region.over(root, start) for region in regions],
        )

    def pointer(self, name: Any, c_type: str = "char") -> Any:
        """Valid while the arena is referred to; the pointer itself does not keep it."""
        return ffi.cast(f"{c_type} *", self._mapping.span.start + self.layout.regions[name].offset)


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


@contextlib.contextmanager
def _getting(size: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = " Raise `ulimit -f`." if error.errno == errno.EFBIG else ""
        raise MemoryError(
            f"Cannot get {_amount(size)} of shared memory: {error.strerror}.{advice}"
        ) from error


def _amount(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"
