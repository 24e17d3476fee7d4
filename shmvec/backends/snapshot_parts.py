"""Cuts and joins snapshots, whatever kind of env they are of."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.backends.snapshot_format import Snapshot, decode, encode
from shmvec.transport.arena import Array

_PER_ENV = ("seeds", "wrappers", "classes")
"""The header's keys that have an item for each env."""
_PARAMETERS = ("params", "time_limit")


def count_of(snapshot: Snapshot) -> int:
    return len(snapshot.tables["ended"])


def require_count(snapshot: Snapshot, wanted: int) -> None:
    if (count := count_of(snapshot)) not in (1, wanted):
        raise ValueError(
            f"The snapshot holds {count} envs, and {wanted} are to be set. It must hold one "
            "for each, or one for all."
        )


def without_parameters(state: Any) -> bytes:
    """A kernel keeps its own in place of the tables that a snapshot lacks."""
    snapshot = decode(state)
    if "state" not in snapshot.tables or "wrappers" in snapshot.header:
        raise ValueError(
            "`keep_parameters` needs a kernel without translated wrappers, since in Python nothing "
            "tells a parameter from state. Use `set_attr` after `set_state`."
        )
    tables = {name: table for name, table in snapshot.tables.items() if name not in _PARAMETERS}
    return encode(dataclasses.replace(snapshot, tables=tables))


def _items(snapshot: Snapshot, key: str) -> list[Any]:
    found = snapshot.header[key]  # of seeds, the first may stand for those that count up from it
    return list(range(found, found + count_of(snapshot))) if isinstance(found, int) else found


def take(snapshot: Snapshot, rows: Sequence[int]) -> Snapshot:
    """Some of its envs, in this order. One env stands for any number."""
    if count_of(snapshot) == 1:
        return snapshot
    header = dict(snapshot.header)
    for key in filter(header.__contains__, _PER_ENV):
        items = _items(snapshot, key)
        header[key] = [items[row] for row in rows]
    chosen = np.array(rows, np.intp)
    tables = {name: t if len(t) == 1 else t[chosen] for name, t in snapshot.tables.items()}
    return Snapshot(header, tables)


def join(parts: Sequence[Snapshot]) -> Snapshot:
    header = dict(parts[0].header)
    for part in parts:
        if any(part.header.get(key) != header[key] for key in header if key not in _PER_ENV):
            raise RuntimeError(
                "The shards run their envs in different ways, so no one snapshot can hold them. "
                "Give the nodes the same packages, or the envs one `backend`."
            )
    for key in filter(header.__contains__, _PER_ENV):
        header[key] = [item for part in parts for item in _items(part, key)]
    tables = {
        name: rows_together([_for_each_env(part, name) for part in parts])
        for name in parts[0].tables
    }
    if "params" in tables and (tables["params"][1:] == tables["params"][0]).all():
        tables["params"] = tables["params"][:1]
    return Snapshot(header, tables)


def _for_each_env(snapshot: Snapshot, name: str) -> Array:
    table = snapshot.tables[name]
    return np.broadcast_to(table, (count_of(snapshot), table.shape[1]))


def rows_together(tables: Sequence[Array]) -> Array:
    """Rows that are shorter than the longest, as pickles can be, end in zeros."""
    whole = np.zeros((sum(map(len, tables)), max(table.shape[1] for table in tables)), np.uint8)
    row = 0
    for table in tables:
        whole[row : row + len(table), : table.shape[1]] = table
        row += len(table)
    return whole
