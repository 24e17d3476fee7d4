"""Takes actions in any sensible form to a kernel's action structs, or says what is wrong."""

import copy
from typing import Any, NoReturn

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.backends.base import as_array
from shmvec.batching.trees import Tree
from shmvec.errors import KernelTypeError
from shmvec.kernels.abi.records import DTYPES, Record
from shmvec.transport.arena import Array

TYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
_NO_TYPE, _NARROW = np.dtype(object), np.dtype(np.float32)
_FLOAT32: int = lib.SHMVEC_NP_FLOAT32
_FLOAT64: int = lib.SHMVEC_NP_FLOAT64


class _NotABatchError(TypeError, ValueError):
    """A wrong shape, for which Gymnasium raises `TypeError`."""


class ActionLoader:
    def __init__(self, pool: Any, record: Record, tree: Tree, exact: bool) -> None:
        """With `exact`, it refuses number types under which the twin would compute otherwise."""
        self._pool, self._tree, self._exact = pool, tree, exact
        paths = record.paths()
        self.positions = [paths.index(path) for path in tree.paths]

    def into(self, pool: Any) -> "ActionLoader":
        """The same, for other structs than the envs' own."""
        other = copy.copy(self)
        other._pool = pool
        return other

    def load_plain(self, action: Any, env: int) -> int | None:
        """`load` for one env, in short. Gives `None` unless the action is valid and usual."""
        given = np.asarray(action) if type(action) is int else action
        space, code = self._tree.spaces[0], TYPE_CODES.get(getattr(given, "dtype", _NO_TYPE))
        is_array = type(given) is np.ndarray or isinstance(given, np.integer)
        if not (
            is_array and self._tree.is_leaf and code is not None and given.shape == space.shape
        ):
            return None
        envs, data = ffi.addressof(self._pool.envs), given.tobytes()
        if lib.shmvec_load_actions(envs, self._pool.action_fields, data, code, [env], 1) >= 0:
            return None
        if type(action) is int and space.dtype == np.float32:
            return None
        is_narrow = given.dtype == np.float32 == space.dtype
        kind: int = lib.SHMVEC_NP_FLOAT32 if is_narrow else lib.SHMVEC_NP_FLOAT64
        return kind

    def load_array(self, array: Array, rows: int) -> int | None:
        """`load` for so many actions of the right shape in one array, in short. Gives `None`
        unless they are valid and usual."""
        pool, code = self._pool, TYPE_CODES.get(array.dtype)
        if code is None or not (self._tree.is_leaf and array.flags.c_contiguous):
            return None
        envs, data = ffi.addressof(pool.envs), ffi.from_buffer(array)
        if lib.shmvec_load_actions(envs, pool.action_fields, data, code, ffi.NULL, rows) >= 0:
            return None
        return _FLOAT32 if array.dtype == _NARROW == self._tree.spaces[0].dtype else _FLOAT64

    def load(self, actions: Any, envs: Array | None = None) -> int:
        """Stores the actions of these envs, or of all. Gives their `shmvec_kind`."""
        rows = self._pool.envs.count if envs is None else len(envs)
        ids = ffi.NULL if envs is None else ffi.from_buffer("int32_t[]", envs)
        try:
            batches = self._tree.split(actions)
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"actions{self._tree.label(i)}" for i in range(len(self.positions)))
            raise ValueError(f"The actions must have a batch at each of {parts}.") from error
        kind: int = lib.SHMVEC_NP_FLOAT64
        for leaf, given in enumerate(batches):
            batch = self._batch(leaf, given, rows, envs)
            if self._tree.spaces[leaf].dtype == np.float32:
                kind = self._kind(given, batch, envs)
            field = self._pool.action_fields + self.positions[leaf]
            data, code = ffi.from_buffer(batch), TYPE_CODES[batch.dtype]
            bad = lib.shmvec_load_actions(
                ffi.addressof(self._pool.envs), field, data, code, ids, rows
            )
            if bad >= 0:
                row = bad // (batch.size // rows)
                self._refuse(leaf, row, envs, batch[row].tolist())
        return kind

    def _refuse(self, leaf: int, row: int, envs: Array | None, value: Any) -> NoReturn:
        raise ValueError(
            f"The action{self._tree.label(leaf)} for env {row if envs is None else envs[row]} is "
            f"{value!r}, which is not in {self._tree.spaces[leaf]}. No env was stepped."
        )

    def _batch(self, leaf: int, given: Any, rows: int, envs: Array | None) -> Array:
        shape = self._tree.spaces[leaf].shape or ()
        given = as_array(given)
        try:
            batch = np.asarray(given)
        except ValueError:  # ragged
            batch = np.empty(len(given), object)
        if batch.dtype.kind not in "biuf" and batch.shape[:1] == (rows,):
            for row, value in enumerate(given):
                if not _is_numeric(value, shape):
                    self._refuse(leaf, row, envs, value)
            batch = np.array(list(given))
        if batch.shape != (rows, *shape):
            fault = ""
            if batch.shape[:1] == (rows,):
                first = 0 if envs is None else envs[0]
                fault = f" The action for env {first} is {batch[0].tolist()!r}."
            raise (ValueError if batch.ndim else _NotABatchError)(
                f"The actions{self._tree.label(leaf)} have the shape {batch.shape}, and {rows} "
                f"envs with {self._tree.spaces[leaf]} need {(rows, *shape)}.{fault} "
                "No env was stepped."
            )
        dtype = batch.dtype.newbyteorder("=")
        if dtype not in TYPE_CODES:
            if self._exact and self._tree.spaces[leaf].dtype == np.float32:
                raise KernelTypeError(
                    f"With {dtype} actions Gymnasium computes in that precision, and the kernel "
                    'does not. Convert them to float32 or float64, or pass backend="python".'
                )
            dtype = np.dtype(np.float64)
        return np.ascontiguousarray(batch, dtype)

    def _kind(self, given: Any, batch: Array, envs: Array | None) -> int:
        """What one env's action is made of, as the twin would see it."""
        given = as_array(given)
        if isinstance(given, np.ndarray) and given.dtype != object:
            return _kind_of(batch)
        kinds = [_kind_of(action) for action in given]
        for row, kind in enumerate(kinds):
            if self._exact and (kind != kinds[0] or kind < 0):
                raise KernelTypeError(
                    f"The action for env {row if envs is None else envs[row]}, {given[row]!r}, "
                    "mixes number types or differs in them from the first env's, which in "
                    "Gymnasium changes the precision. Pass one array. No env was stepped."
                )
        return max(kinds[0], 0)


def _is_numeric(value: Any, shape: tuple[int, ...]) -> bool:
    try:
        array = np.asarray(value)
    except ValueError:
        return False
    return array.dtype.kind in "biuf" and array.shape == shape


def _kind_of(action: Any) -> int:
    """A `shmvec_kind`, or -1 for a mixture."""
    if isinstance(action, list | tuple):
        kinds = set(map(_kind_of, action))
        return kinds.pop() if len(kinds) == 1 else -1
    if type(action) in (float, int, bool):
        return int(lib.SHMVEC_PY_FLOAT)
    dtype = np.asarray(as_array(action)).dtype
    if dtype.kind == "f" and dtype.itemsize != 8:
        return int(lib.SHMVEC_NP_FLOAT32) if dtype.itemsize == 4 else -1
    return int(lib.SHMVEC_NP_FLOAT64)
