"""The rare things that do not fit the ring: calls, odd infos, variable-size values, exceptions."""

import contextlib
import copy
import importlib
import os
import pickle
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.reduction import ForkingPickler
from typing import Any

import cloudpickle

from shmvec.batching.infos import Info
from shmvec.errors import add_note
from shmvec.transport import host

# The bits of a worker's reply. The size of its report is in the bits above them.
HAS_REPORT, HAS_PACKED_INFO, HAS_END = 1, 2, 4
SIZE_SHIFT = 8
_ALWAYS_KEPT = 1 << 20  # bytes of a mailbox


def pack(value: Any) -> bytes:
    """Pickles as a `multiprocessing` pipe does and, failing that, by value."""
    try:
        return bytes(ForkingPickler.dumps(value))
    except (pickle.PicklingError, AttributeError, TypeError):
        packed: bytes = cloudpickle.dumps(value)
        return packed


class Mailbox:
    """A file in memory with a job's message, and after it the worker's report.

    Unlike a pipe it never blocks, whatever the size and whatever has become of the other side,
    and an interrupted read or write leaves no half of a message behind.
    """

    def __init__(self) -> None:
        self.file = host.memory_file()
        self._largest = self._kept = _ALWAYS_KEPT

    def write(self, data: bytes, offset: int = 0) -> int:
        written = os.pwrite(self.file.number, data, offset)
        while written < len(data):  # one call moves at most 2 GiB
            written += os.pwrite(self.file.number, memoryview(data)[written:], offset + written)
        return written

    def read(self, size: int, offset: int = 0) -> Any:
        data = os.pread(self.file.number, size, offset)
        while len(data) < size:
            more = os.pread(self.file.number, size - len(data), offset + len(data))
            if not more:
                raise EOFError("A message between the caller and a worker is cut short.")
            data += more
        return pickle.loads(data)

    def trim(self, size: int) -> None:
        """Frees the room that a finished job's message and report took, which was this size.

        Room that was needed twice stays, since a loop of `render` would need it again.
        """
        if size > self._kept:
            self._kept, self._largest = sorted((size, self._largest))
            if size > 2 * self._kept:
                os.ftruncate(self.file.number, self._kept)


class WorkerTraceback(Exception):
    """The cause of an env's exception: its traceback in the worker, as text."""


def _name(kind: type) -> tuple[str, str]:
    return kind.__module__.replace("__mp_main__", "__main__"), kind.__qualname__


def _descendants(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _descendants(child)


def _survives(value: Any) -> bool:
    try:
        pickle.loads(pickle.dumps(value))
    except Exception:
        return False
    return True


class Failure:
    """An env's exception, in a form that reaches the caller even if it cannot be pickled."""

    def __init__(self, env: int, doing: str, error: BaseException) -> None:
        self.env, self.doing = env, doing
        self.trace = "".join(traceback.format_exception(error))
        self._error: BaseException | None = error

    def __getstate__(self) -> dict[str, Any]:
        error = self._error
        assert error is not None
        try:
            whole = pickle.dumps(error)
            faithful = str(pickle.loads(whole)) == str(error)
        except Exception:
            faithful = False
        return {
            **vars(self),
            "_error": None,
            "_whole": whole if faithful else None,
            "_kinds": [(_name(kind), id(kind)) for kind in type(error).__mro__],
            "_args": tuple(arg if _survives(arg) else repr(arg) for arg in error.args),
            "_vars": {name: value for name, value in vars(error).items() if _survives(value)},
        }

    def exception(self) -> BaseException:
        error = self._error
        if error is None:
            error = self._rebuilt(**vars(self))
            error.__cause__ = WorkerTraceback(f"in env {self.env}\n{self.trace}".rstrip())
        add_note(error, f"Raised by env {self.env}, {self.doing}.")
        return error

    @staticmethod
    def _rebuilt(
        _whole: bytes | None, _kinds: list[Any], _args: tuple[Any, ...], _vars: Info, **_: Any
    ) -> BaseException:
        with contextlib.suppress(Exception):
            error: BaseException = pickle.loads(_whole or b"")
            return error
        with contextlib.suppress(Exception):
            importlib.import_module(_kinds[0][0][0])
        for name, address in _kinds:  # its own class if this process has it, else the nearest base
            found = [kind for kind in _descendants(BaseException) if _name(kind) == name]
            # Among local classes of one name, a fork leaves the right one at the same address.
            for kind in sorted(reversed(found), key=lambda each: id(each) != address):
                with contextlib.suppress(TypeError):  # its __new__ wants arguments
                    error = kind.__new__(kind)
                    error.args = _args
                    vars(error).update(copy.copy(_vars))
                    return error
        raise AssertionError("BaseException is among every exception's classes.")


@dataclass
class Report:
    """What a job has to say besides the ring's contents. The dicts are keyed by env."""

    failures: list[Failure] = field(default_factory=list)
    values: dict[int, Any] = field(default_factory=dict)
    infos: dict[int, Info] = field(default_factory=dict)
    final_infos: dict[int, Info] = field(default_factory=dict)
    final_obs: dict[int, Any] = field(default_factory=dict)
    loose_obs: dict[int, list[Any]] = field(default_factory=dict)
    """The leaves that have no fixed size."""
    wide_rewards: dict[int, Any] = field(default_factory=dict)
    schemas: dict[int, Any] = field(default_factory=dict)
    """Keyed by schema id."""
    streams: dict[int, str] | None = None
    """What `clones.Watch.look` has found."""
    cast: str | None = None
    """A warning that floats were cast into an integer space."""
    refusal: str | None = None
    """Why the envs cannot fit in memory."""

    def detached(self) -> "Report":
        """A copy that shares nothing with the envs, as a worker's report would be."""
        own, self.failures = self.failures, []  # the exceptions themselves have the tracebacks
        copied: Report = pickle.loads(self.packed())
        copied.failures[:0] = own
        return copied

    def packed(self) -> bytes:
        """If an env's part cannot be pickled, that becomes the env's failure."""
        try:
            return pack(self)
        except Exception:
            for part in vars(self).values():
                for env in list(part) if isinstance(part, dict) else ():
                    try:
                        pack(part[env])
                    except Exception as error:
                        del part[env]
                        self.failures.append(Failure(env, "while its result was pickled", error))
            return pack(self)
