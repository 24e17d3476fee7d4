"""Which ids have a kernel."""

import functools
import importlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from shmvec.kernels import sources
from shmvec.kernels.twin import Twin
from shmvec.kernels.user import registry

VERIFIED = "verified.json"
"""In a family's folder: the digests of the sources that its kernels were shown to match."""

Wrapper = Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]


@functools.cache
def families() -> dict[Path, tuple[Twin, ...]]:
    """Each family's folder and twins."""
    folders = sorted(path.parent for path in Path(__file__).parent.glob(f"*/{VERIFIED}"))
    return {each: importlib.import_module(f"{__package__}.{each.name}").TWINS for each in folders}


@functools.cache
def twins() -> dict[str, Twin]:
    """The built-in kernels' twins, by entry point."""
    return {twin.entry_point: twin for family in families().values() for twin in family}


def is_verified(twin: Twin) -> bool:
    """Whether the installed source of the twin is one that the kernel is known to match."""
    try:
        modules = sources.modules_of(twin.module)
        return all(sources.read(each).digest in _verified().get(each, {}) for each in modules)
    except OSError:
        return False


@functools.cache
def _verified() -> dict[str, dict[str, str]]:
    tables = (json.loads((folder / VERIFIED).read_text()) for folder in families())
    return {module: digests for table in tables for module, digests in table.items()}


def built_in_ids() -> set[str]:
    return {id for twin in twins().values() for id in twin.ids if id in gymnasium.registry}


def known_ids() -> set[str]:
    return {*built_in_ids(), *registry.registered, *registry.installed()}


def list_kernels() -> list[str]:
    """The ids that have a kernel: built in, registered, or offered by an installed package."""
    stale = {id for twin in twins().values() if not is_verified(twin) for id in twin.ids}
    return sorted(known_ids() - (stale & built_in_ids()))


def user_kernel(id: str) -> registry.UserKernel | None:
    """No package can take over the id of a built-in kernel."""
    return None if id in built_in_ids() else registry.find(id)
