"""Carries flat, numeric infos through shared memory.

An info's keys and types are its schema. A worker reports each schema once, and after that writes
only the schema's id and the values, as one struct in the env's row.
"""

import hashlib
import struct
from typing import Any

import numpy as np

from shmvec.batching.infos import Info, add_info
from shmvec.transport.arena import Arena, Array, Layout

_ROW_BYTES = 512
_MOST_SCHEMAS = 256
_STRUCT_CODES: dict[type, str] = {
    **{np.dtype(code).type: code for code in "?bhiBHIefd"},
    **{int: "q", float: "d", bool: "?", np.int64: "q", np.uint64: "Q"},
}

Entry = tuple[str, type, np.dtype[Any], tuple[int, ...]]
"""A key, and its value's type, dtype and shape."""


def lay_out(layout: Layout, num_envs: int) -> None:
    layout.add("schema_ids", (num_envs,), np.int64)
    layout.add("packed_infos", (num_envs, _ROW_BYTES))


def _entries(info: Info) -> list[Entry] | None:
    entries: list[Entry] = []
    for key, value in info.items():
        kind = type(value)
        if type(key) is not str or key.startswith("_") or key == "final_obs":
            return None
        if kind in _STRUCT_CODES:
            entries.append((key, kind, np.dtype(kind), ()))
        elif kind is np.ndarray and value.dtype.kind in "biuf":
            entries.append((key, kind, value.dtype, value.shape))
        else:
            return None
    return entries


class _Schema:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        codes = (
            _STRUCT_CODES.get(kind) or f"{np.dtype((dtype, shape)).itemsize}s"
            for _, kind, dtype, shape in entries
        )
        self.struct = struct.Struct("=" + "".join(codes))
        digest = hashlib.blake2b(repr(entries).encode(), digest_size=8).digest()
        self.id = int.from_bytes(digest, "little", signed=True) | 1


class InfoPacker:
    """The worker's side."""

    def __init__(self, arena: Arena) -> None:
        self.ids = arena.array("schema_ids").data
        """Each env's schema in the latest job; 0 for none."""
        self.unreported: dict[int, list[Entry]] = {}
        self._rows = arena.array("packed_infos").reshape(-1).data
        self._schemas: dict[Any, _Schema | None] = {}

    def forget(self) -> None:
        """For when the caller may have missed a report."""
        self._schemas.clear()

    def pack(self, env: int, info: Info) -> bool:
        """Returns whether the info could go this way."""
        if type(info) is not dict:
            return False
        values: Any = info.values()
        signature: tuple[Any, ...] = (*info, *map(type, values))
        if np.ndarray in signature:
            signature += tuple([(v.dtype, v.shape) for v in values if type(v) is np.ndarray])
            values = [v.tobytes() if type(v) is np.ndarray else v for v in values]
        try:
            schema = self._schemas[signature]
        except KeyError:
            schema = self._learn(signature, info)
        if schema is None:
            return False
        try:
            schema.struct.pack_into(self._rows, env * _ROW_BYTES, *values)
        except struct.error:  # an int beyond 64 bits
            return False
        self.ids[env] = schema.id
        return True

    def _learn(self, signature: Any, info: Info) -> _Schema | None:
        if len(self._schemas) >= _MOST_SCHEMAS:
            return None
        entries = _entries(info)
        schema = _Schema(entries) if entries else None
        if schema and schema.struct.size > _ROW_BYTES:
            schema = None
        if schema:
            self.unreported[schema.id] = schema.entries
        self._schemas[signature] = schema
        return schema


class InfoUnpacker:
    """The caller's side."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._ids = arena.array("schema_ids")
        self._columns: dict[int, list[tuple[str, str, type, Array]]] = {}

    def learn(self, schemas: dict[int, list[Entry]]) -> None:
        count = len(self._ids)
        for id, entries in schemas.items():
            columns, offset = [], self._arena.layout.regions["packed_infos"].offset
            for key, kind, dtype, shape in entries:
                row = np.empty(shape, dtype)
                strides = (_ROW_BYTES, *row.strides)
                view = np.ndarray((count, *shape), dtype, self._arena.memory, offset, strides)
                columns.append((key, f"_{key}", kind, view))
                offset += row.nbytes
            self._columns[id] = columns

    def batch(self, envs: Array | None, others: dict[int, Info]) -> Info:
        """The batched info of these envs, or of all. `others` came by report; it is used up."""
        ids = (self._ids if envs is None else self._ids.take(envs)).tolist()
        if not others and (batch := self._by_columns(envs, ids)) is not None:
            return batch
        batch = {}
        for row, env in enumerate(range(len(ids)) if envs is None else envs.tolist()):
            if ids[row]:
                info = {
                    key: view[env, ...].copy() if kind is np.ndarray else kind(view[env])
                    for key, _, kind, view in self._columns[ids[row]]
                }
                add_info(batch, info, row, len(ids))
            elif env in others:
                add_info(batch, others.pop(env), row, len(ids))
        return batch

    def unbatched(self, others: dict[int, Info]) -> list[Info]:
        """Each env's info, with the types that it gave. `others` is used up."""
        infos = [others.pop(env, {}) for env in range(len(self._ids))]
        for id in filter(None, set(self._ids.tolist())):
            envs = np.flatnonzero(self._ids == id)
            owners = [infos[env] for env in envs.tolist()]
            for key, _, kind, view in self._columns[id]:
                values: Any = view.take(envs, 0)
                if kind in (int, float, bool):
                    values = values.tolist()
                elif kind is np.ndarray and values.ndim == 1:
                    values = map(np.array, values)
                for info, value in zip(owners, values, strict=True):
                    info[key] = value
        return infos

    def _by_columns(self, envs: Array | None, ids: list[int]) -> Info | None:
        """Without per-env Python, unless a key's type differs between envs."""
        batch: Info = {}
        distinct = dict.fromkeys(ids)
        for id in filter(None, distinct):
            rows = np.equal(ids, id) if len(distinct) > 1 else np.ones(len(ids), np.bool_)
            for key, mask, kind, view in self._columns[id]:
                values = view.copy() if envs is None else view.take(envs, 0)
                earlier = batch.get(key)
                if kind is np.bool_:  # which Gymnasium batches as objects
                    return None
                if earlier is None:
                    if len(distinct) > 1:
                        values[~rows] = 0
                    batch[key], batch[mask] = values, rows.copy()
                elif (earlier.dtype, earlier.shape) == (values.dtype, values.shape):
                    earlier[rows] = values[rows]
                    batch[mask] |= rows
                else:
                    return None
        return batch
