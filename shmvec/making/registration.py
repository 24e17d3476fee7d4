"""`shmvec.register`, and carrying a registration to another process."""

import os
from collections.abc import Sequence
from pathlib import Path

from gymnasium.envs.registration import parse_env_id

from shmvec.envs import catalogue
from shmvec.kernels.user import compiler, registry
from shmvec.kernels.user.compiler import StrPath
from shmvec.kernels.user.registry import Prebuilt, Registration, UserKernel
from shmvec.making import specs


def register(
    id: str,
    source: StrPath | None = None,
    *,
    extra_sources: Sequence[StrPath] = (),
    include_dirs: Sequence[StrPath] = (),
    libraries: Sequence[StrPath] = (),
    library: StrPath | None = None,
) -> None:
    """Adds your kernel under an id, for `make_vec`. It is compiled now, unless the cache has it.

    >>> shmvec.register("Gridwalk-v0", source="gridwalk/gridwalk.c")
    >>> envs = shmvec.make_vec("Gridwalk-v0", 4096)

    Args:
        id: In Gymnasium's form. If a Python env has the same id, the kernel stands in for it.
        source: The C file that ends with `SHMVEC_KERNEL`.
        extra_sources: More C files to compile with it.
        include_dirs: Folders to search for headers.
        libraries: To link with: names, as for `-l`, or paths of static or shared libraries.
        library: In place of all those, a shared library that you built.
    """
    if not isinstance(id, str):
        raise TypeError(f"`id` must be a string, not {id!r}.")
    if parse_env_id(id)[0] == specs.NAMESPACE or ":" in id:
        raise ValueError(f"An id cannot contain ':' or start with '{specs.NAMESPACE}/': {id!r}.")
    _require_unused(id)
    lists = {"extra_sources": extra_sources, "include_dirs": include_dirs, "libraries": libraries}
    for name, given in lists.items():
        if isinstance(given, str | os.PathLike):
            raise TypeError(f"`{name}` must be a list, such as [{os.fspath(given)!r}].")

    code: compiler.Sources | Prebuilt
    if source is not None and library is None:
        code = compiler.read_sources([source, *extra_sources], include_dirs, libraries)
    elif library is not None and source is None and not any(lists.values()):
        path = compiler.existing_file(library, "library")
        code = Prebuilt(Path(path).read_bytes(), path)
    else:
        raise TypeError("Give either `source`, with what it needs, or a prebuilt `library` alone.")
    install(Registration(id, code))


def registration_of(id: str) -> Registration | None:
    """What to send to another process, for `install`. `None` unless the id is a user's kernel."""
    kernel = catalogue.user_kernel(id)
    return kernel.registration if kernel else None


def install(registration: Registration) -> None:
    """Registers a kernel, unless this process already has the very same."""
    id = registration.id
    if id in registry.registered and registry.registered[id].registration == registration:
        return
    _require_unused(id)
    kernel = UserKernel(registration)
    specs.register_with_gymnasium(id, kernel.c.max_episode_steps)
    registry.registered[id] = kernel


def _require_unused(id: str) -> None:
    if id in registry.registered or id in catalogue.built_in_ids():
        raise ValueError(f"{id} is a duplicate id: it has a kernel. Use another name or version.")
