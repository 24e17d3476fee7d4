"""A snapshot's bytes: a header in JSON, named tables, and a checksum. See docs/snapshots.md."""

import json
import struct
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec.transport.arena import Array

MAGIC = b"SHMVSNAP"
VERSION = 1
_PREFIX = struct.Struct("<8sIIQ")  # magic, version, the header's size, the whole size
_CHECKSUM = struct.Struct("<I")


@dataclass
class Snapshot:
    header: dict[str, Any]
    tables: dict[str, Array]
    """Each is a two-dimensional array of bytes: a row per env, or one row for all."""


def encode(snapshot: Snapshot) -> bytes:
    shapes = [[name, *table.shape] for name, table in snapshot.tables.items()]
    header = json.dumps({**snapshot.header, "tables": shapes}, separators=(",", ":")).encode()
    tables = [table.reshape(-1).data for table in snapshot.tables.values()]
    size = _PREFIX.size + len(header) + sum(map(len, tables)) + _CHECKSUM.size
    parts: list[Any] = [_PREFIX.pack(MAGIC, VERSION, len(header), size), header, *tables]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def decode(state: Any) -> Snapshot:
    """The tables are views of `state`."""
    if not isinstance(state, bytes | bytearray | memoryview):
        raise TypeError(f"A snapshot is the bytes from `get_state`, not a {type(state).__name__}.")
    data = bytes(state)
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ValueError("This is not a snapshot from `get_state`.")
    if len(data) < _PREFIX.size:
        raise ValueError(f"The snapshot is truncated: it has only {len(data)} bytes.")
    _, version, header_size, size = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise ValueError(
            f"The snapshot has format version {version}, and this shmvec reads version {VERSION}."
        )
    if len(data) != size:
        fault = "truncated" if len(data) < size else "corrupt"
        raise ValueError(f"The snapshot is {fault}: it has {len(data)} bytes, and claims {size}.")
    end = size - _CHECKSUM.size
    if (zlib.crc32(memoryview(data)[:end]),) != _CHECKSUM.unpack_from(data, end):
        raise ValueError("The snapshot is corrupt: its checksum does not match.")

    offset = _PREFIX.size + header_size
    header = json.loads(data[_PREFIX.size : offset])
    tables: dict[str, Array] = {}
    for name, rows, width in header.pop("tables"):
        tables[name] = np.ndarray((rows, width), np.uint8, data, offset)
        offset += rows * width
    return Snapshot(header, tables)
