"""Packs an emulator's C++ objects into an image, as `csrc/envs/atari/emulator.h` describes it.

Nothing here knows the objects' classes. A block is what one `operator new` gave, and a pointer is a
word that holds an address within a block or within the library.
"""

import ctypes
import functools
import hashlib
import mmap
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ale_py._ale_py import __file__ as _LIBRARY

from shmvec.errors import NoKernelError
from shmvec.transport.arena import Array

WORD = 8
IN_IMAGE, IN_RESIDENT, IN_LIBRARY = range(3)
END_WORDS = 256
"""Of each end of the resident."""
STARTS = 4
"""The words before the ends, the first three of which are the areas' addresses."""
_HANDLES = STARTS + 2 * END_WORDS
_SCREEN, _RAM = 2, 3  # among the handles
_NOWHERE = (0x5A5A << 48, 0x5B5B << 48, 0x5C5C << 48)
"""The areas' addresses until an image is first used."""
_HEAP_WORDS = 2 << 20
_HEADER_WORDS = 2
_REPORT = np.dtype(
    [
        *((name, "u8") for name in ("loaded_size", "fresh_size", "library_start", "library_size")),
        ("rgb", "u1", (256, 3)),
        ("gray", "u1", (256,)),
    ]
)


@dataclass(frozen=True)
class Game:
    """A game that has been loaded with the seed 0. The arrays of words are never changed."""

    fresh: Array
    """The image from before the reset with which loading ends."""
    loaded: Array
    """And from after it."""
    resident: Array
    pointers: Array
    """The words of an image that may be pointers."""
    blocks: tuple[range, ...]
    """The words of each object but the resident. The first has the handles, the next `ale`."""
    sizes: tuple[int, ...]
    """The bytes of each of those."""
    library: range
    rgb: Array
    gray: Array

    def offset_of(self, handle: str) -> int:
        """Of the screen's or the RAM's bytes in an image."""
        area, offset = self.place_of(
            self.fresh, _HANDLES + {"screen": _SCREEN, "ram": _RAM}[handle]
        )
        if area == IN_IMAGE:
            return offset
        tail = (len(self.resident) - END_WORDS) * WORD
        if area != IN_RESIDENT or offset < tail:
            raise misfit(f"its {handle} is not where it was expected")
        return (STARTS + END_WORDS) * WORD + offset - tail

    def place_of(self, image: Array, word: int) -> tuple[int | None, int]:
        """The area that a word points into, if any, and how far."""
        sizes = (self.fresh.nbytes, self.resident.nbytes, len(self.library))
        for area, size in enumerate(sizes):
            if 0 <= (offset := image.item(word) - image.item(area)) < size:
                return area, offset
        return None, 0


def library_handle() -> int:
    return ctypes.CDLL(_LIBRARY)._handle


@functools.cache
def library_digest() -> str:
    return hashlib.sha256(Path(_LIBRARY).read_bytes()).hexdigest()[:16]


@functools.lru_cache(16)
def load(kernels: Path, rom: Path, stickiness: float, max_frames: int | None) -> Game:
    """This process must have loaded a game before, since that fills the library's own tables."""
    capture = ctypes.CDLL(str(kernels)).shmvec_capture_atari
    capture.restype = ctypes.c_char_p
    memory = np.frombuffer(mmap.mmap(-1, _REPORT.itemsize + 2 * _HEAP_WORDS * WORD), np.uint8)
    missing = capture(
        ctypes.c_void_p(library_handle()),
        os.fsencode(rom.parent),
        os.fsencode(rom.name),
        ctypes.c_float(stickiness),
        None if max_frames is None else ctypes.byref(ctypes.c_int(max_frames)),
        memory.ctypes,
        ctypes.c_uint64(_HEAP_WORDS * WORD),
    )
    if missing:
        raise misfit(f"it has no {missing.decode()}")
    (report,) = memory[: _REPORT.itemsize].view(_REPORT)
    if not report["loaded_size"]:
        raise misfit(f"a child process could not load {rom.name} as the kernel does")
    return _pack(report, *memory[_REPORT.itemsize :].view(np.uint64).reshape(2, -1))


def misfit(cause: str) -> NoKernelError:
    return NoKernelError(f"The installed ale-py does not fit the kernel: {cause}.")


def _words(size: int) -> int:
    return -(-size // WORD)


class _Heap:
    """The blocks that have not been freed."""

    def __init__(self, words: Array, used: int, address: int) -> None:
        self.words, self._address, self._used = words, address, used
        live, at = [], 0
        while at * WORD < used:
            size, is_freed = words[at : at + _HEADER_WORDS].tolist()
            at += _HEADER_WORDS
            live += [] if is_freed else [(at, size)]
            at += -(-size // 16) * 2
        self.firsts, self.sizes = np.array(live, np.int64).T

    def contents(self, block: int) -> Array:
        return self.words[self.firsts[block] :][: _words(self.sizes[block])]

    def follow(self, block: int) -> tuple[Array, Array, Array]:
        """Its words that lead into the heap; each one's block, or -1 if freed; and how far in."""
        offsets = self.contents(block) - np.uint64(self._address)
        places = np.flatnonzero(offsets <= self._used)
        offsets = offsets[places].astype(np.int64)
        targets = np.searchsorted(self.firsts * WORD, offsets, "right") - 1
        offsets -= self.firsts[targets] * WORD
        return places, np.where(offsets <= self.sizes[targets], targets, -1), offsets

    def reachable(self) -> list[int]:
        """The handles, `ale` and the screen come first, so that games share translated C."""
        found = [0]
        for block in found:
            targets = self.follow(block)[1]
            found += [each for each in dict.fromkeys(targets[targets >= 0]) if each not in found]
        first = [0, *self.follow(0)[1][[0, _SCREEN]]]
        return first + sorted({*found} - {*first})


def _pack(report: Any, loaded_words: Array, fresh_words: Array) -> Game:
    address = loaded_words.ctypes.data
    fresh = _Heap(fresh_words, int(report["fresh_size"]), address)
    loaded = _Heap(loaded_words, int(report["loaded_size"]), address)
    order, later = fresh.reachable(), loaded.reachable()
    if fresh.firsts[order].tolist() != loaded.firsts[later].tolist():
        raise NoKernelError("ale-py allocates memory as this game runs, which a kernel cannot.")
    library = range(int(report["library_start"]), sum(report.item()[2:4]))
    largest = int(fresh.sizes[order].argmax())
    sizes = tuple(np.delete(fresh.sizes[order], largest).tolist())

    # A word is left between blocks, so that a pointer to one's end is not to the next one's start.
    blocks, at = [], _HANDLES
    for size in sizes:
        blocks.append(range(at, at + _words(size)))
        at = (blocks[-1].stop + 2) // 2 * 2
    addresses = [_NOWHERE[IN_IMAGE] + block.start * WORD for block in blocks]
    addresses.insert(largest, _NOWHERE[IN_RESIDENT])

    def image_of(heap: _Heap, kept: list[int]) -> tuple[Array, Array]:
        homes = np.zeros(len(heap.sizes) + 1, np.int64)
        homes[kept] = addresses
        parts = []
        for block in kept:
            parts.append(own := heap.contents(block).copy())
            in_library = own - np.uint64(library.start) < len(library)
            own[in_library] += np.uint64(_NOWHERE[IN_LIBRARY] - library.start)
            places, targets, offsets = heap.follow(block)
            own[places] = np.where(targets < 0, 0, homes[targets] + offsets)
        resident, image = parts.pop(largest), np.zeros(at, np.uint64)
        image[: len(_NOWHERE)] = _NOWHERE
        image[STARTS:_HANDLES] = np.concatenate([resident[:END_WORDS], resident[-END_WORDS:]])
        for place, own in zip(blocks, parts, strict=True):
            image[place.start : place.stop] = own
        return image, resident

    if fresh.sizes[order[largest]] < 2 * END_WORDS * WORD:
        raise misfit("its objects are not allocated as was expected")
    (before, resident), (after, changed) = image_of(fresh, order), image_of(loaded, later)
    middle = resident[END_WORDS:-END_WORDS]
    if _are_pointers(middle).any() or (middle != changed[END_WORDS:-END_WORDS]).any():
        raise misfit("its largest object is not mostly constant tables")
    pointers = _possible_pointers(before, after, [range(STARTS, _HANDLES), *blocks])
    palettes = report["rgb"].copy(), report["gray"].copy()
    return Game(before, after, resident, pointers, tuple(blocks), sizes, library, *palettes)


def _are_pointers(words: Array) -> Array:
    return np.isin(words >> np.uint64(32), [each >> 32 for each in _NOWHERE])


def _possible_pointers(fresh: Array, loaded: Array, blocks: list[range]) -> Array:
    """Those that are, and the null ones beside them. So pixels are never taken for pointers."""
    known, possible = _are_pointers(fresh) | _are_pointers(loaded), np.zeros(len(fresh), np.bool_)
    for block in blocks:
        words = slice(block.start, block.stop)
        possible[words] = known[words] | (known[words].any() & (loaded[words] == 0))
    return np.flatnonzero(possible).astype(np.uint32)
