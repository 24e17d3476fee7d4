"""Forecasts from the first few envs or workers whether the rest will fit in memory."""

import gc
import resource
from collections.abc import Sequence
from typing import Any

from shmvec.backends.python.sizes import NO_NEED_TO_ASK, PACK, batch_bytes, require, shortage
from shmvec.batching.trees import Space
from shmvec.options import Options
from shmvec.transport import host
from shmvec.transport.processes import Process

_MARGIN = 2  # a forecast is rough, so it must exceed the room by this factor
_LONGEST_STRIDE = 64


class TooManyEnvsError(Exception):
    """Reaches the caller as a `MemoryError`. Unlike an env's own, it is no one env's fault."""


def check_workers(num_envs: int, started: Sequence[Process], workers: int) -> None:
    """Forecasts the workers yet to start from the first two, which share their libraries."""
    if len(started) >= 16 and len(started).bit_count() == 1:
        each = min(host.private_memory(one.pid or 0) for one in started[:2])
        require(num_envs, each * (workers - len(started)), _MARGIN, PACK)


class Forecast:
    """Follows a process while it builds its share of the envs."""

    def __init__(self, options: Options, share: int) -> None:
        self._options, self._share = options, share
        self._counted = 0
        self._resident = self._mapped = 0
        self._suspicious = False

    def check_spaces(self, observation_space: Space, action_space: Any) -> None:
        count, slots = self._options.num_envs, self._options.ring_size * self._options.copy + 1
        needed = batch_bytes(count, observation_space, slots) + batch_bytes(count, action_space, 1)
        if needed > NO_NEED_TO_ASK and (text := self._excess(needed, needed, margin=1)):
            raise TooManyEnvsError(text)

    def check_growth(self, built: int) -> None:
        """Two strides in a row must grow too fast, since one may have loaded a library."""
        stride, left = built - self._counted, self._share - built
        if not left or stride < min(self._counted, _LONGEST_STRIDE):
            return
        if self._suspicious:
            gc.collect()
        now, text = host.own_memory(), None
        if self._counted:
            resident = (now.resident - self._resident) * left // stride
            mapped = (now.mapped - self._mapped) * left // stride
            text = self._excess(resident * self._options.num_envs // self._share, mapped, _MARGIN)
        if text and self._suspicious:
            raise TooManyEnvsError(text)
        self._counted, self._resident, self._mapped = built, now.resident, now.mapped
        self._suspicious = bool(text)

    def _excess(self, resident: int, mapped: int, margin: int) -> str | None:
        """`resident` is for all processes together, and `mapped` for this one."""
        count = self._options.num_envs
        if resident > NO_NEED_TO_ASK and resident > margin * (room := host.available_memory()):
            return shortage(count, resident, room)
        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            room = limit - host.own_memory().mapped
            if mapped > margin * room:
                return shortage(count, mapped, room, "address space (`ulimit -v`)")
        return None
