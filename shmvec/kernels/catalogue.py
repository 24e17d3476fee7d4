"""Which ids have a kernel."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

import gymnasium

from shmvec.kernels import families, sources, user
from shmvec.kernels.twin import Twin

Wrapper = Callable[[gymnasium.Env[Any, Any]], gymnasium.Env[Any, Any]]


@functools.cache
def twins() -> dict[str, Twin]:
    """The built-in kernels' twins, by entry point."""
    names = (
        f"{families.__name__}.{found.name}" for found in pkgutil.iter_modules(families.__path__)
    )
    return {
        twin.entry_point: twin for name in names for twin in importlib.import_module(name).TWINS
    }


def built_in_ids() -> set[str]:
    return {id for twin in twins().values() for id in twin.ids if id in gymnasium.registry}


def known_ids() -> set[str]:
    return {*built_in_ids(), *user.registered, *user.installed()}


def list_kernels() -> list[str]:
    """The ids that have a kernel: built in, registered, or offered by an installed package."""
    stale = {id for twin in twins().values() if not sources.is_verified(twin) for id in twin.ids}
    return sorted(known_ids() - (stale & built_in_ids()))


def user_kernel(id: str) -> user.UserKernel | None:
    """No package can take over the id of a built-in kernel."""
    return None if id in built_in_ids() else user.find(id)
