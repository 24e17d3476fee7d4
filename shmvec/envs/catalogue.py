"""Which ids have a kernel."""

import functools
import importlib
import json
import sys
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
def _tables() -> dict[Path, dict[str, dict[str, str]]]:
    paths = sorted(Path(__file__).parent.glob(f"*/{VERIFIED}"))
    return {path.parent: json.loads(path.read_bytes()) for path in paths}


def _twins_in(folder: Path) -> tuple[Twin, ...]:
    found: tuple[Twin, ...] = importlib.import_module(f"{__package__}.{folder.name}").TWINS
    return found


def families() -> dict[Path, tuple[Twin, ...]]:
    """Each family's folder and twins."""
    return {folder: _twins_in(folder) for folder in _tables()}


def joint_twins_in(folder: Path) -> tuple[Any, ...]:
    """A family's `JointTwin`s, which are for PettingZoo's envs and have no id in Gymnasium."""
    if not (folder / "joint.py").exists():
        return ()
    found: tuple[Any, ...] = importlib.import_module(f"{__package__}.{folder.name}.joint").TWINS
    return found


@functools.cache
def joint_twins() -> dict[str, Any]:
    """By entry point."""
    return {twin.entry_point: twin for folder in _tables() for twin in joint_twins_in(folder)}


@functools.cache
def twins() -> dict[str, Twin]:
    """The built-in kernels' twins, by entry point."""
    return {twin.entry_point: twin for family in families().values() for twin in family}


@functools.cache
def twin_at(entry_point: str) -> Twin | None:
    """As `twins().get`, but it imports only the families that are made for that package."""
    package = entry_point.partition(".")[0]
    folders = [
        folder
        for folder, table in _tables().items()
        if any(module.partition(".")[0] == package for module in table)
    ]
    found = (twin for folder in folders for twin in _twins_in(folder))
    return next((twin for twin in found if twin.entry_point == entry_point), None)


def is_verified(twin: Twin) -> bool:
    """Whether the installed source of the twin is one that the kernel is known to match."""
    try:
        return all(sources.read(each).digest in _verified().get(each, {}) for each in twin.modules)
    except OSError:
        return False


@functools.cache
def _verified() -> dict[str, dict[str, str]]:
    return {module: digests for table in _tables().values() for module, digests in table.items()}


def built_in_ids() -> set[str]:
    """Those in Gymnasium's registry. A family whose package is not imported has none there."""
    return {
        id
        for folder, table in _tables().items()
        if all(module.partition(".")[0] in sys.modules for module in table)
        for twin in _twins_in(folder)
        for id in twin.ids
        if id in gymnasium.registry
    }


def _awaiting_import() -> dict[str, Twin]:
    """By id, the twins whose package registers their ids, and has yet to be imported."""
    packages = {twin.package for twin in twins().values()} - sys.modules.keys()
    packages = set(filter(sources.is_installed, packages))
    return {id: twin for twin in twins().values() if twin.package in packages for id in twin.ids}


def import_package_of(id: str) -> None:
    """Lets a family's package register its ids, if this is one of them."""
    if id not in gymnasium.registry and (twin := _awaiting_import().get(id)):
        importlib.import_module(twin.package)


def known_ids() -> set[str]:
    return {*built_in_ids(), *registry.registered, *registry.installed()}


def list_kernels() -> list[str]:
    """The ids that have a kernel: built in, registered, or offered by an installed package."""
    built_in = {*built_in_ids(), *_awaiting_import()}
    unusable = {
        id
        for twin in twins().values()
        if not (all(map(sources.is_installed, twin.needs)) and is_verified(twin))
        for id in twin.ids
    }
    return sorted((known_ids() | built_in) - (unusable & built_in))


def user_kernel(id: str) -> registry.UserKernel | None:
    """No package can take over the id of a built-in kernel."""
    return None if id in built_in_ids() else registry.find(id)
