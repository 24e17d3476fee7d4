"""Loads kernels from shared libraries, and configures them for given arguments."""

import copy
import ctypes
import difflib
import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shmvec import _binding
from shmvec._binding import ffi, lib
from shmvec.kernels.abi import engine
from shmvec.kernels.abi.records import Record
from shmvec.kernels.twin import Fields
from shmvec.transport.arena import Array

_DECLARED_SIZES = {1: ffi.offsetof("shmvec_kernel", "open"), 2: ffi.sizeof("shmvec_kernel")}


def usable_instruction_sets() -> list[str]:
    """The builds of the built-in kernels that this CPU runs, from the slowest to the fastest."""
    names: list[str] = []
    while name := lib.shmvec_instruction_set(len(names)):
        names.append(ffi.string(name).decode())
    return names


def instruction_set() -> str:
    """The build of the built-in kernels to use: `SHMVEC_ISA`, or the best that the CPU runs."""
    usable = usable_instruction_sets()
    chosen = os.environ.get("SHMVEC_ISA") or usable[-1]
    if chosen not in usable:
        raise ValueError(f"SHMVEC_ISA is {chosen!r}, and this CPU runs {' and '.join(usable)}.")
    return chosen


def is_static(address: int) -> bool:
    """Whether it lies in a loaded library's own memory, and not on a stack or the heap."""
    return bool(ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), (ctypes.c_void_p * 4)()))


def did_you_mean(name: str, names: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, list(names), n=1)
    return f" Did you mean `{near[0]}`?" if near else ""


@dataclass(frozen=True)
class Configuration:
    """A kernel's parameters and spaces for one set of arguments."""

    params: Array
    observation: Record
    action: Record
    setup: Any
    """The `shmvec_setup *` as `configure` left it."""
    lasting: frozenset[int]
    """The addresses that `open` has left in the spaces' fields, which may be on the heap."""


class Kernel:
    """A `shmvec_kernel` in a library that stays loaded."""

    _opening: engine.Opening | None = None

    def __init__(self, library: Path, symbol: str = "shmvec_export") -> None:
        self.library = library
        address = ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(str(library)), symbol))
        declared = ffi.cast("const shmvec_kernel *", address)
        if declared.header_version not in _DECLARED_SIZES:
            raise ValueError(
                f"{library} was built against version {declared.header_version} of the kernel "
                f"header, and this shmvec has version {lib.SHMVEC_HEADER_VERSION}. Rebuild it."
            )
        self.c = ffi.new("shmvec_kernel *")
        ffi.memmove(self.c, declared, _DECLARED_SIZES[declared.header_version])
        self.declared = self
        """What an opened kernel was opened from."""
        self.workspace: Any = ffi.NULL
        self.fingerprint: str | None = None
        self._read_records()

    def _read_records(self) -> None:
        self.step_ns: int = lib.shmvec_step_ns(self.c)
        self.params = Record(self.c.params)
        self.options = Record(self.c.options)
        self.state = Record(self.c.state)
        self.info = Record(self.c.info)

    def opened(self, fields: Fields, links: Mapping[str, engine.Link] | None = None) -> "Kernel":
        """For a kernel with `open`: one without, which has the sizes and a workspace of its own."""
        own = copy.copy(self)
        own._opening = opening = engine.Opening(self.c, self.params.filled(fields), links or {})
        self._run_open(opening.c)
        own.c, own.workspace, own.fingerprint = opening.finish()
        own._read_records()
        return own

    def _run_open(self, opening: Any) -> None:
        self.c.open(opening)

    def configure(self, fields: Fields) -> Configuration:
        """Applies the parameters among `fields`, then the kernel's own `configure`."""
        params = self.params.filled(fields)
        setup, error = ffi.new("shmvec_setup *"), ffi.new("shmvec_error *")
        setup.params, setup.error = ffi.from_buffer(params), error
        setup.frame_width, setup.frame_height = self.c.frame_width, self.c.frame_height
        for name in ("observation", "action"):
            declared = getattr(self.c, name)
            for index in range(declared.count):
                getattr(setup, name)[index] = declared.fields[index]
        if self.c.configure:
            self._run_configure(setup)
        if refusal := ffi.string(error.text):
            raise ValueError(refusal.decode(errors="replace"))
        observation = Record(self.c.observation, setup.observation)
        action = Record(self.c.action, setup.action)
        # The runtime checks actions against `nvec`. If that is a static array, the next `configure`
        # would overwrite it, so it gets the copy.
        for index, field in enumerate(action.fields):
            if setup.action[index].nvec:
                setup.action[index].nvec = ffi.from_buffer("int64_t[]", field.choices)
        lasting = self._opening.lasting if self._opening else frozenset()
        return Configuration(params, observation, action, setup, lasting)

    def _run_configure(self, setup: Any) -> None:
        self.c.configure(setup)


def built_in(name: str) -> Kernel:
    """The kernel in `csrc/envs/**/<name>.c`."""
    return _built_in(name, instruction_set())


@functools.cache
def _built_in(name: str, isa: str) -> Kernel:
    return Kernel(_built_in_library(isa), f"shmvec_export_{name}")


@functools.cache
def _built_in_library(isa: str) -> Path:
    path = Path(_binding.__file__).parent / "kernels" / f"libkernels_{isa}.so"
    follow_numpy(ctypes.CDLL(str(path)))
    return path


def follow_numpy(library: ctypes.CDLL) -> None:
    """Has `csrc/numerics/angles.c` take the float32 sine and cosine that this NumPy takes."""
    angles = np.arange(256, dtype=np.float32) / 80
    sines = np.sin(angles)
    library.shmvec_follow_numpy(angles.ctypes, sines.ctypes, ctypes.c_size_t(len(angles)))
