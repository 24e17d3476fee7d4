"""The memory of a kernel's rollouts, which csrc/runtime/tape.h describes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shmvec._binding import ffi, lib
from shmvec._quick import references
from shmvec.backends.kernel.memory import Memory
from shmvec.backends.rollouts import require_memory
from shmvec.transport import host
from shmvec.transport.arena import Arena, Array, Layout, Region, address_of
from shmvec.transport.pages import PAGE, ceiling
from shmvec.transport.ring import Rows


@dataclass(frozen=True)
class Cut:
    """Where the arrays of so many steps lie, from the start of their part of a tape."""

    steps: int
    omits_obs: bool
    parts: dict[str, Layout] = field(compare=False)
    """The actions, the observations and the outcomes. An array has a row for each step and env."""
    needed: int
    """The bytes that are written, which leaves out the gaps between arrays."""
    results: list[tuple[Any, tuple[int, ...]]] = field(compare=False)
    """The keys and time-major shapes of the rewards, the flags, and the observations' leaves."""


class Tape(Rows):
    """To those who read it, it is a slot with a row for each step and env."""

    def __init__(self, cut: Cut) -> None:
        self.cut = cut
        self.arrays: dict[Any, Array] = {}
        self.hand: Callable[[Array], Array] = np.ndarray.view
        self.header = ffi.new("shmvec_tape *")[0]  # which owns its memory
        self.header.steps, self.header.omits_obs = cut.steps, cut.omits_obs

    @functools.cached_property
    def actions(self) -> Any:
        return ffi.cast("char *", self.header.callers_base + self.header.actions)


class _PrivateTape(Tape):
    def __init__(self, cut: Cut) -> None:
        super().__init__(cut)
        for name, part in cut.parts.items():
            memory = np.empty(part.size, np.uint8)
            setattr(self.header, name, address_of(ffi.from_buffer(memory)))
            for key, region in part.regions.items():
                self.arrays[key] = region.over(memory)


class _SharedTape(Tape):
    """A stretch of the arena's file. What is held of it outlives it, as with any arena."""

    def __init__(self, cut: Cut, memory: Memory, room: range) -> None:
        super().__init__(cut)
        whole = Layout(size=room.start)
        for name, part in cut.parts.items():
            setattr(self.header, name, start := whole.size)
            for key, region in part.regions.items():
                whole.regions[key] = Region(start + region.offset, region.shape, region.dtype, True)
            whole.size += part.size
        self._arena = Arena(whole, memory.arena.file, create=False)
        self.header.callers_base = address_of(ffi.from_buffer(self._arena.memory))
        self.header.file_size = whole.size
        for key, region in whole.regions.items():
            self._arena.commit(key)
            (self.arrays[key],) = self._arena.lend([region]).arrays
        self._witnesses = tuple(self.arrays.values())
        self._idle = references(self._witnesses)

    def held(self) -> bool:
        return references(self._witnesses) != self._idle


class Tapes:
    """Without workers a tape is ordinary memory. Shared ones are leased as a ring's slots are, and
    the last is a spare, whose results are copied."""

    def __init__(self, memory: Memory, leased: int) -> None:
        self._memory, self._leased = memory, leased
        self._shared: dict[int, _SharedTape] = {}
        self._rooms: dict[int, range] = {}
        self._end = ceiling(memory.arena.layout.size)
        self._cut: Cut | None = None
        self._origin = ffi.from_buffer(memory.arena.memory)

    @functools.cached_property
    def can_be_shared(self) -> bool:
        """Some emulators of Linux cannot give a worker a second mapping of the file."""
        if address := lib.shmvec_map_again(address_of(self._origin), PAGE):
            lib.shmvec_unmap(address, PAGE)
        return bool(address)

    def blank(self, steps: int, omits_obs: bool, shared: bool) -> Tape:
        cut = self._cut
        if cut is None or (cut.steps, cut.omits_obs) != (steps, omits_obs):
            cut = self._cut = _cut(self._memory, steps, omits_obs)
        if not shared:
            require_memory(steps, cut.needed)
            return _PrivateTape(cut)
        index = 0
        while index < self._leased and index in self._shared and self._shared[index].held():
            index += 1
        if index == self._leased:
            require_memory(steps, cut.needed)  # for the copies
        tape = self._shared.get(index)
        if tape is None or not (tape.cut is cut or tape.cut == cut):
            with host.interrupts_held():  # a finalizer would swallow Ctrl-C, and not finish
                del tape
                self._shared.pop(index, None)
            tape = self._shared[index] = self._make(index, cut)
        return tape

    def _make(self, index: int, cut: Cut) -> _SharedTape:
        file, size = self._memory.arena.file.number, sum(part.size for part in cut.parts.values())
        room = self._rooms.get(index, range(0))
        lib.shmvec_uncommit(file, room.start, len(room))
        require_memory(cut.steps, cut.needed * (2 if index == self._leased else 1))
        if len(room) < size:  # doubling keeps the file short while rollouts grow
            room = range(self._end, self._end + ceiling(max(size, 2 * len(room))))
            self._rooms[index], self._end = room, room.stop
        tape = _SharedTape(cut, self._memory, room)
        tape.header.arena = self._origin
        if index == self._leased:
            tape.hand = np.ndarray.copy
        return tape


def _cut(memory: Memory, steps: int, omits_obs: bool) -> Cut:
    rings = memory.rings
    actions = Layout()
    actions.add("actions", (steps * rings.num_envs, memory.arrays["action"].shape[1]))
    parts = {
        "obs": _stretched(Layout() if omits_obs else rings.obs, steps, omits_obs),
        "outcomes": _stretched(rings.outcome, steps, omits_obs),
        "actions": actions,  # last, so that the file reaches past every page that may be held
    }
    regions = [region for part in parts.values() for region in part.regions.values()]
    needed = sum(region.size for region in regions)
    shape = steps, rings.num_envs
    results: list[Any] = [(key, shape) for key in ("reward", "terminated", "truncated")]
    results += [(key, shape + each.shape[1:]) for key, each in parts["obs"].regions.items()]
    return Cut(steps, omits_obs, parts, needed, results)


def _stretched(slot: Layout, steps: int, omits_obs: bool) -> Layout:
    regions = {
        key: Region(each.offset * steps, (steps * each.shape[0], *each.shape[1:]), each.dtype, True)
        for key, each in slot.regions.items()
        if not (omits_obs and isinstance(key, tuple) and key[0] == "final_obs")
    }
    return Layout(regions, slot.size * steps)
