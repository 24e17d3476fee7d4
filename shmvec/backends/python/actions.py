"""Carries actions to Python envs through shared memory, in the types that the caller gave."""

from typing import Any

import numpy as np

from shmvec.backends.base import as_array
from shmvec.batching.trees import FIXED_SIZE, Space, Tree
from shmvec.transport.arena import Arena, Array, Layout

_DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]
_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
_AS_PYTHON = 0x80  # added to a code: the env gets Python numbers, in lists
_WIDEST = 8


class OnePerEnv(list[Any]):
    """Dict or Tuple actions that are no batch, and are to reach the envs just as they are."""


def lay_out(layout: Layout, space: Space, num_envs: int, channels: int) -> None:
    leaves = Tree(space).spaces
    if all(isinstance(leaf, FIXED_SIZE) for leaf in leaves):
        layout.add("formats", (channels, len(leaves)))
        for index, leaf in enumerate(leaves):
            layout.add(("action", index), (num_envs, *(leaf.shape or ()), _WIDEST))


class SharedActions:
    """A format has a code per leaf. An env's row starts at the same place in every format."""

    def __init__(self, arena: Arena, space: Space) -> None:
        self._arena = arena
        self._tree = Tree(space)
        self._usable = "formats" in arena.layout.regions and bool(self._tree.spaces)
        self._shapes = [leaf.shape or () for leaf in self._tree.spaces]
        self._views: dict[bytes, list[Array]] = {}
        self.formats = arena.array("formats") if self._usable else np.empty((0, 0), np.uint8)
        """The format of each channel's current job."""
        self._format_rows = [row.data for row in self.formats]

    def _views_for(self, format: bytes) -> list[Array]:
        if format not in self._views:
            views = []
            for index, (code, shape) in enumerate(zip(format, self._shapes, strict=True)):
                region = self._arena.layout.regions["action", index]
                dtype, rows = _DTYPES[code & ~_AS_PYTHON], region.shape[0]
                strides = (region.size // rows, *np.empty(shape, dtype).strides)
                views.append(
                    np.ndarray((rows, *shape), dtype, self._arena.memory, region.offset, strides)
                )
            self._views[format] = views
        return self._views[format]

    def write(self, actions: Any, envs: Array | slice, rows: int) -> bytes | None:
        """Gives the format, or `None` if these actions have to be pickled."""
        if not self._usable:
            return None
        given: Any = (actions,)
        if not self._tree.is_leaf:
            if type(actions) is OnePerEnv:
                return None
            try:
                given = self._tree.split(actions)
            except (KeyError, IndexError, TypeError):
                return None
        batches, codes = [], []
        for leaf, shape in zip(given, self._shapes, strict=True):
            batch, style = (leaf, 0) if type(leaf) is np.ndarray else _stacked(leaf, len(shape))
            if batch is None or batch.dtype not in _CODES or batch.shape != (rows, *shape):
                return None
            batches.append(batch)
            codes.append(_CODES[batch.dtype] | style)
        format = bytes(codes)
        for view, batch in zip(self._views_for(format), batches, strict=True):
            view[envs] = batch
        return format

    def only_batch(self, format: bytes) -> Array | None:
        """All envs' actions, if in this format each is just its row of one array."""
        plain = self._tree.is_leaf and not format[0] & _AS_PYTHON
        return self._views_for(format)[0] if plain else None

    def read(self, channel: int, envs: slice | list[int]) -> Any:
        """Each env's action, as its own to keep."""
        format = self._format_rows[channel].tobytes()
        if (batch := self.only_batch(format)) is not None:
            return batch[envs].copy()
        batches = [
            view[envs].tolist() if code & _AS_PYTHON else view[envs].copy()
            for code, view in zip(format, self._views_for(format), strict=True)
        ]
        if self._tree.is_leaf:
            return batches[0]
        return [self._tree.build(leaves) for leaves in zip(*batches, strict=True)]


def _stacked(given: Any, rank: int) -> tuple[Array | None, int]:
    """One array, if the envs' actions can be had back from it as they were given."""
    if not isinstance(given, list | tuple):
        array = as_array(given)
        return (array if type(array) is np.ndarray else None), 0
    kinds = set(map(type, given))
    if len(kinds) != 1:
        return None, 0
    try:
        if rank and kinds == {np.ndarray}:
            return (np.array(given) if len({each.dtype for each in given}) == 1 else None), 0
        if not rank and issubclass(next(iter(kinds)), np.generic):
            return np.array(given), 0
        numbers = given
        for _ in range(rank):
            if set(map(type, numbers)) != {list}:
                return None, 0
            numbers = [number for row in numbers for number in row]
        kinds = set(map(type, numbers))
        if kinds in ({int}, {float}, {bool}):
            return np.array(given, kinds.pop()), _AS_PYTHON
    except (ValueError, OverflowError):  # ragged, or a huge int
        pass
    return None, 0
