"""Users' kernels: loading one, and finding those that are registered or installed."""

import contextlib
import functools
import logging
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import parse_env_id

from shmvec._binding import lib
from shmvec.errors import CompileError, WorkerDiedError, add_note
from shmvec.kernels.abi import declaration
from shmvec.kernels.abi.engine import Link
from shmvec.kernels.abi.library import Configuration, Kernel, did_you_mean
from shmvec.kernels.twin import Fields, Twin
from shmvec.kernels.user import compiler, entry_points
from shmvec.transport import host

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

logger = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "shmvec.kernels"


@dataclass(frozen=True)
class Prebuilt:
    content: bytes = field(repr=False)
    path: str = field(compare=False)


@dataclass(frozen=True)
class Registration:
    """All that another process or machine needs to register the same kernel. It can be pickled."""

    id: str
    code: compiler.Sources | Prebuilt


class UserKernel(Kernel):
    """A kernel that is not taken on trust."""

    def __init__(self, registration: Registration) -> None:
        self.registration = registration
        code = registration.code
        try:
            if isinstance(code, Prebuilt):
                self._load_prebuilt(code)
            else:
                super().__init__(compiler.build(code))
            found = [] if self.c.open else list(declaration.faults(self))
        except (OSError, ValueError) as error:
            reason = str(error)
            if "undefined symbol: shmvec_export" in reason:
                reason = "It declares no kernel. End its C file with SHMVEC_KERNEL(...)."
            raise ValueError(f"Cannot load the kernel for {registration.id}: {reason}") from None
        declaration.refuse(registration.id, found)
        self.twin = self._stand_in_twin()
        if self.c.open:  # its declaration is complete only for given arguments
            return

        try:
            by_default = super().configure({})
        except ValueError:  # It has an argument without a usable default.
            return
        self._check_spaces(by_default)

    def configure(self, fields: Fields) -> Configuration:
        configuration = super().configure(fields)
        self._check_spaces(configuration)
        return configuration

    def _check_spaces(self, configuration: Configuration) -> None:
        declaration.refuse(self.registration.id, declaration.space_faults(configuration))
        if configuration.observation.agents:
            from shmvec.kernels.abi import teams  # which few programs need

            declaration.refuse(self.registration.id, teams.faults(configuration, self.info))

    def opened(self, fields: Fields, links: Mapping[str, Link] | None = None) -> Kernel:
        kernel = super().opened(fields, links)
        declaration.refuse(self.registration.id, declaration.faults(kernel))
        return kernel

    def _load_prebuilt(self, code: Prebuilt) -> None:
        """Prefers a copy, since rebuilding a library that is loaded would crash this process."""
        try:
            super().__init__(compiler.store(code.path, code.content))
        except (CompileError, OSError):  # no cache, or it finds other libraries by its own folder
            original = Path(code.path)
            if not original.is_file() or original.read_bytes() != code.content:
                raise
            super().__init__(original)

    def _run_configure(self, setup: Any) -> None:
        self._try_apart("configure", lib.shmvec_try_configure, setup)
        super()._run_configure(setup)

    def _run_open(self, opening: Any) -> None:
        self._try_apart("open", lib.shmvec_try_open, opening)
        super()._run_open(opening)

    def _try_apart(self, name: str, start: Callable[..., int], argument: Any) -> None:
        """Has a child try first, so that a crash cannot end the caller."""
        with contextlib.closing(host.Lifeline()) as lifeline:
            pid = start(self.c, argument, lifeline.watched.number)
            if pid < 0:
                raise host.c_error("starting a worker")
            child = host.BareProcess(pid)
            try:
                child.join()
            finally:
                child.kill()
                child.join()
        if code := child.exitcode:
            how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise WorkerDiedError(
                f"The `{name}` of {self.registration.id} ended the process that tried it ({how})."
            )

    def _stand_in_twin(self) -> Twin:
        """Python derives from the declaration what a built-in kernel takes from Gymnasium."""
        id = self.registration.id
        known = [field.name for field in self.options.fields if not field.hidden]

        def options(given: Mapping[str, Any]) -> Fields:
            for name in given:
                if name not in known:
                    raise ValueError(
                        f"{id} has no reset option {name!r}.{did_you_mean(str(name), known)} "
                        f"Its options: {', '.join(known) or 'none'}."
                    )
            return dict(given)

        frames = {"render_modes": ["human", "rgb_array"], "render_fps": self.c.render_fps or 30}
        return Twin(
            kernel=id,
            entry_point="",
            ids=(id,),
            metadata=frames if self.c.draw else {"render_modes": []},
            arguments=lambda **given: given,
            options=options,
        )


registered: dict[str, UserKernel] = {}


@functools.cache
def installed() -> dict[str, list["EntryPoint"]]:
    """The kernels that packages offer, by id. Nothing is imported or compiled until one is used."""
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points.in_group(ENTRY_POINT_GROUP):
        try:
            parse_env_id(entry.name)
        except gymnasium.error.Error:
            logger.warning("Ignoring the entry point %r: its name is not an env id.", entry.name)
        else:
            found.setdefault(entry.name, []).append(entry)
    return found


def find(id: str) -> UserKernel | None:
    """The user's kernel with that id, once its package, if any, has registered it."""
    if id not in registered and id in installed():
        entry, *others = installed()[id]
        if others:
            values = " and ".join(each.value for each in (entry, *others))
            raise ValueError(f"{id} is a duplicate id: the entry points {values} claim it.")
        try:
            entry.load()()
        except Exception as error:
            if id in registered:  # by another thread, meanwhile
                return registered[id]
            add_note(error, f"This came from {entry.value}, the entry point for {id}.")
            raise
        if id not in registered:
            raise ValueError(f"The entry point {entry.value} did not call shmvec.register({id!r}).")
    return registered.get(id)
