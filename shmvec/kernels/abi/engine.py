"""The Python side of `shmvec/engine.h`: what a kernel's `open` is given, and what it leaves."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.kernels.abi.records import DTYPES, Record
from shmvec.transport.arena import Array

Link = Array | int
"""An array, which lives as long as the opened kernel does, or the address of anything else."""

_RECORDS = ("params", "options", "state", "observation", "action", "info")
_TYPES = {dtype: code for code, dtype in DTYPES.items()}


class Opening:
    """Owns a copy of a declaration, all that it points at, and in the end the workspace."""

    def __init__(self, declared: Any, params: Array, links: Mapping[str, Link]) -> None:
        self._kept: list[Any] = [params, dict(links)]
        self.lasting = frozenset[int]()
        self.c = ffi.new("shmvec_opening *")
        self.c.kernel = self._new("shmvec_kernel *", declared[0])
        self.c.params, self.c.error = ffi.from_buffer(params), self._new("shmvec_error *")
        for name in _RECORDS:
            record = getattr(self.c.kernel, name)
            fields = [record.fields[index] for index in range(record.count)]
            room = max(len(fields), lib.SHMVEC_MAX_OPENED_FIELDS)
            record.fields = self._new(f"shmvec_field[{room}]", fields)
        self.c.links = self._new("shmvec_link[]", [self._describe(*each) for each in links.items()])
        self.c.link_count = len(links)

    def finish(self) -> tuple[Any, Any, str | None]:
        """After `open`: the declaration, the workspace and the fingerprint. Raises its refusal."""
        kernel, workspace = self.c.kernel, self.c.workspace
        if workspace and kernel.close:
            # Not at exit, when another thread may still be stepping.
            weakref.finalize(self, _close, kernel.close, workspace, self._kept).atexit = False
        if refusal := ffi.string(self.c.error.text):
            raise ValueError(refusal.decode(errors="replace"))
        kernel.open = ffi.NULL
        spaces = [*Record(kernel.observation).fields, *Record(kernel.action).fields]
        self.lasting = frozenset(at for field in spaces for at in field.addresses.values())
        text = self.c.fingerprint
        return kernel, workspace, ffi.string(text).decode(errors="replace") if text else None

    def _new(self, kind: str, *value: Any) -> Any:
        self._kept.append(ffi.new(kind, *value))
        return self._kept[-1]

    def _describe(self, name: str, link: Link) -> dict[str, Any]:
        described = {"name": self._new("char[]", name.encode())}
        if not isinstance(link, np.ndarray):
            return {**described, "address": ffi.cast("void *", link)}
        if not link.flags.c_contiguous:
            raise ValueError(f"The engine's `{name}` does not lie in one piece.")
        return {
            **described,
            "address": ffi.cast("void *", link.ctypes.data),
            "type": _TYPES[link.dtype],
            "count": link.size,
            "rank": link.ndim,
            "shape": link.shape,
        }


def _close(close: Any, workspace: Any, kept: list[Any]) -> None:
    """`kept` holds what the workspace points at until it is closed."""
    close(workspace)
