"""Checks that this machine's libm, NumPy and other libraries give Gymnasium the kernel's numbers.

The verdict of a trial is kept for as long as nothing that it depends on changes.
"""

import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from shmvec.errors import NoKernelError
from shmvec.gate import trial
from shmvec.kernels import cache, sources
from shmvec.kernels.blueprint import Blueprint

_SETTINGS = (
    "GLIBC_TUNABLES",
    "LD_PRELOAD",
    "LD_LIBRARY_PATH",
    "PYGAME_FORCE_SCALE",
    "OPENBLAS_CORETYPE",
)


def require_same(
    blueprint: Blueprint, compare: trial.Comparison | None = None, modules: Sequence[str] = ()
) -> str | None:
    """Raises `NoKernelError` if they differ. Gives a sentence if they could not be compared.

    `compare` replaces the usual lockstep, and `modules` are those that it runs besides the twin's.
    """
    twin, mode = blueprint.twin, blueprint.render_mode
    drawn = "rgb_array" if mode == "human" else mode
    modes = [None] if mode is None or twin.picture.by_twin else [None, drawn]
    for mode in modes:
        libraries = (*twin.libraries, *(("pygame",) if mode not in (None, "ansi") else ()))
        if missing := [name for name in libraries if not _files_of(name)]:
            what = "Its frames were" if mode else "It was"
            return (
                f"{what} not compared with Gymnasium's on this machine, since {missing[0]} is not "
                "installed."
            )
        facts = (
            mode,
            _installation(),
            [os.environ.get(name) for name in _SETTINGS],
            _identity(blueprint.kernel.library),
            [_files_of(name) for name in (*libraries, *twin.needs)],
            [sources.read(module).digest for module in (*twin.modules, *modules)],
        )
        run = functools.partial(trial.run_apart, blueprint.kernel.declared, twin, mode, compare)
        verdict = cache.remembered(twin.kernel, repr(facts).encode(), run)
        if verdict["differs"]:
            raise NoKernelError(verdict["sentence"])
        if verdict["sentence"]:
            return str(verdict["sentence"])
    return None


@functools.cache
def _installation() -> list[Any]:
    """A cluster's nodes may share one cache, so the processor counts too."""
    numpy = sys.modules["numpy._core._multiarray_umath"]
    return [
        sys.version,
        sys.flags.optimize,
        os.uname().machine,
        numpy.__cpu_features__,
        _identity(numpy.__file__),
        [_identity(path) for path in sorted(set(_maths_libraries()))],
        _identity(trial.__file__),
    ]


def _maths_libraries() -> Iterator[bytes]:
    try:
        mappings = Path("/proc/self/maps").read_bytes().split(b"\n")
    except OSError:
        return
    for mapping in mappings:
        if b"/libm." in mapping or b"/libm-" in mapping or b"/ld-musl" in mapping:
            yield mapping.split(maxsplit=5)[5]


def _files_of(package: str) -> list[Any]:
    """Stands for a package's compiled code, which is not imported to find that out."""
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # in `sys.modules`, and from no file
        return []
    folders = spec.submodule_search_locations or () if spec else ()
    compiled = [path for folder in folders for path in _libraries_in(folder)]
    if not compiled and spec and spec.origin:  # it is all Python
        return [_identity(spec.origin)]
    return list(map(_identity, compiled))


def _libraries_in(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if ".so" in name]
    except OSError:
        return []


def _identity(path: Any) -> tuple[Any, ...]:
    try:
        found = os.stat(path)
    except OSError:  # replaced since it was loaded
        return (path,)
    return os.path.basename(path), found.st_size, found.st_mtime_ns
