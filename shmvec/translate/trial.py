"""Runs a few envs in a fork that is then dropped, to see what they hold once they have been reset.

The fork can change nothing outside itself. An env that tries to is one that stays in Python.
"""

import contextlib
import copy
import ctypes
import enum
import gc
import io
import mmap
import os
import pickle
import random
import resource
import select
import signal
import sys
import time
import types
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
import numpy as np

from shmvec.translate.errors import GLOBAL_STREAM_HINT, Exit, Refusal
from shmvec.translate.heap.pools import is_helper
from shmvec.translate.sources import is_library

_PATIENCE = 20.0  # seconds
_STEPS, _SECONDS_OF_STEPS = 48, 0.02  # for each env
_MOST_OBJECTS = 200_000
_OUTSIDE = frozenset(
    {"posix", "_socket", "_posixsubprocess", "_multiprocessing", "select", "fcntl"}
)
_HARMLESS = frozenset({"urandom", "fspath", "stat", "lstat", "getcwd", "listdir", "readlink"})
_HOUSEKEEPING = (
    "importlib",
    "_frozen",
    "linecache",
    "tokenize",
    "warnings",
    "logging",
    "zipimport",
)
_TRAVELLERS = ("builtins", "collections", "numpy", "random", "gymnasium", "shmvec")
_NUMBERS = (int, float, bool, str, type(None))


@dataclass
class Findings:
    contents: list[tuple[Any, list[Any]]]
    """The containers that have changed, and what each has come to hold."""
    fresh: list[Any]
    """The arrays that are new."""
    steps: int
    ends: int
    """Of episodes, in those steps."""

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        before = [(each, _contents(each)) for each, _ in self.contents]
        try:
            for each, contents in self.contents:
                _fill(each, contents)
            yield
        finally:
            for each, contents in before:
                _fill(each, contents)


def _contents(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [*container, *container.values()]
    return list(container)


def _fill(container: Any, contents: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        half = len(contents) // 2
        for key, value in zip(contents[:half], contents[half:], strict=True):
            container[key] = value
    else:
        container.extend(contents)


def _reachable(root: Any) -> dict[int, Any]:
    found: dict[int, Any] = {}
    stack = [root]
    while stack and len(found) < _MOST_OBJECTS:
        obj = stack.pop()
        if type(obj) in _NUMBERS or id(obj) in found:
            continue
        found[id(obj)] = obj
        if isinstance(obj, dict | list | tuple | deque):
            stack += _contents(obj)
        elif isinstance(obj, gymnasium.Env | gymnasium.Space) or is_helper(type(obj)):
            stack += [type(obj), getattr(obj, "__dict__", None)]
    return found


def _fingerprint(obj: Any) -> Any:
    """For what changes in place, and is sent as a new object if it has."""
    if isinstance(obj, np.ndarray) and obj.nbytes <= 1 << 20:
        return obj.tobytes()
    return frozenset(obj) if isinstance(obj, set) else None


def findings(envs: Sequence[Any]) -> Findings:
    """Raises `Refusal` for envs that reach outside themselves, or fail."""
    each = [_reachable(env) for env in envs]
    known = {key: obj for own in each for key, obj in own.items()}
    shared = {key for key, count in Counter(k for own in each for k in own).items() if count > 1}
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which the fork never uses
        pid = os.fork()
    if pid == 0:
        try:
            _Trial(writing, known, shared).run(envs)
        finally:
            os._exit(1)
    os.close(writing)
    try:
        message = _read(reading)
    finally:
        os.close(reading)
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if not message:
        raise Refusal(
            Exit("shared", "The env crashed or hung in a trial without the outside world.")
        )

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            return known[key] if key in known else object()

    stream = io.BytesIO(message)
    if isinstance(first := pickle.load(stream), Exit):
        raise Refusal(first)
    unpickler = Unpickler(stream)
    return Findings(unpickler.load(), unpickler.load(), *first)


def _read(descriptor: int) -> bytes:
    chunks, deadline, poll = list[bytes](), time.monotonic() + _PATIENCE, select.poll()
    poll.register(descriptor, select.POLLIN)
    while poll.poll(max(0, deadline - time.monotonic()) * 1000):
        if not (chunk := os.read(descriptor, 1 << 20)):
            return b"".join(chunks)
        chunks.append(chunk)
    return b""


def _streams() -> list[Any]:
    torch = getattr(sys.modules.get("torch"), "default_generator", None)
    others = [random.getstate(), torch and bytes(torch.get_state().numpy())]
    return [pickle.dumps(np.random.get_state(legacy=False)), *others]


class _Trial:
    """The fork's side."""

    def __init__(self, descriptor: int, known: dict[int, Any], shared: set[int]) -> None:
        self._descriptor, self._known, self._shared = descriptor, known, shared
        self._stale: set[int] = set()
        self._steps = self._ends = 0

    def run(self, envs: Sequence[Any]) -> NoReturn:
        self._shut_out_the_world()
        containers = [e for e in self._known.values() if isinstance(e, dict | list | deque)]
        before = [_contents(each) for each in containers]
        marks = {key: _fingerprint(obj) for key, obj in self._known.items()}
        streams = _streams()
        for number, env in enumerate(envs):
            self._play(env, number, 0 if env is envs[-1] else _STEPS - 13 * number)
        # The last env is shown as C first gets it, and is only then put through its steps.
        message = self._pickled(self._changes(containers, before, marks))
        self._play(envs[-1], len(envs), _STEPS)
        self._changes(containers, before, marks)
        if _streams() != streams:
            reason = "The env draws from a global generator, or seeds one."
            self._refuse(Exit("shared", reason, hint=GLOBAL_STREAM_HINT))
        self._send(pickle.dumps((self._steps, self._ends)) + message)

    def _changes(self, containers: list[Any], before: list[Any], marks: dict[int, Any]) -> Any:
        self._stale = {key for key, mark in marks.items() if mark != _fingerprint(self._known[key])}
        changed = []
        for container, old in zip(containers, before, strict=True):
            new = _contents(container)
            if [*map(id, old)] != [*map(id, new)] or not self._stale.isdisjoint(map(id, new)):
                changed.append((container, new))
        if not self._shared.isdisjoint([*self._stale, *(id(each) for each, _ in changed)]):
            self._refuse(Exit("shared", "The envs change an object that they share."))
        return changed

    def _shut_out_the_world(self) -> None:
        gc.disable()  # or the caller's garbage would be finalised here too
        signal.set_wakeup_fd(-1)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        warnings.simplefilter("ignore")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            if descriptor not in (self._descriptor, nowhere):
                os.dup2(nowhere, descriptor)
        sys.stdout = sys.stderr = io.StringIO()
        for line in Path("/proc/self/maps").read_bytes().split(b"\n")[:-1]:
            span, rights = (each.decode() for each in line.split()[:2])
            if rights.endswith("s"):
                start, end = (int(each, 16) for each in span.split("-"))
                size = ctypes.c_size_t(end - start)
                ctypes.CDLL(None).mprotect(ctypes.c_void_p(start), size, mmap.PROT_READ)

    def _play(self, env: Any, seed: int, count: int) -> None:
        space = copy.deepcopy(env.action_space)
        space.seed(seed)
        actions, has_reset = [space.sample() for _ in range(count)], False
        layer = env
        while isinstance(layer, gymnasium.Wrapper):
            if type(layer) is gymnasium.wrappers.PassiveEnvChecker:
                vars(layer).update({name: True for name in vars(layer) if "checked_" in name})
            layer = layer.env
        sys.setprofile(self._watch)
        try:
            env.reset(seed=seed)
            has_reset, deadline = True, time.process_time() + _SECONDS_OF_STEPS
            for action in actions:
                *_, terminated, truncated, _ = env.step(action)
                self._steps += 1
                if terminated or truncated:
                    self._ends += 1
                    env.reset()
                if time.process_time() > deadline:
                    break
        except BaseException as error:  # a step may well refuse a random action
            if not has_reset:
                self._refuse(Exit("raises", f"The env's `reset` raised {error!r} in a trial."))
        sys.setprofile(None)

    def _watch(self, frame: types.FrameType, event: str, function: Any) -> None:
        if event != "c_call":
            return
        module, name = getattr(function, "__module__", None), function.__name__
        module = module or type(getattr(function, "__self__", None)).__module__
        is_outside = module in _OUTSIDE and name not in _HARMLESS
        if not is_outside and name not in (
            "sleep",
            "open",
            "start_new_thread",
            "start_joinable_thread",
        ):
            return
        where: types.FrameType | None = frame
        while where and is_library(own := where.f_globals.get("__name__")):
            if str(own).startswith(_HOUSEKEEPING):
                return
            where = where.f_back if where.f_back and own != __name__ else None
        place = (where.f_code.co_filename, where.f_lineno) if where else ("", 0)
        self._refuse(Exit("shared", f"The env calls `{name}`, which reaches outside it.", *place))

    def _pickled(self, changed: Any) -> bytes:
        known, stale, arrays = self._known, self._stale, dict[int, Any]()

        class Pickler(pickle.Pickler):
            def persistent_id(self, obj: Any) -> int | None:
                if id(obj) in known and id(obj) not in stale and not isinstance(obj, tuple):
                    return id(obj)
                if type(obj) is np.ndarray:
                    arrays[id(obj)] = obj
                return None if _travels(obj) else 0

        pickler = Pickler(buffer := io.BytesIO(), 4)  # 5 would wrap an array's bytes in an object
        try:
            pickler.dump(changed)
            pickler.dump(list(arrays.values()))
        except Exception as error:
            self._refuse(Exit("unsupported", f"The env's state cannot be copied ({error})."))
        return buffer.getvalue()

    def _refuse(self, cause: Exit) -> NoReturn:
        sys.setprofile(None)
        self._send(pickle.dumps(cause))

    def _send(self, message: bytes) -> NoReturn:
        with open(self._descriptor, "wb") as pipe:
            pipe.write(message)
        os._exit(0)


def _travels(obj: Any) -> bool:
    """Anything else arrives as a bare object, of which nothing can be translated."""
    if isinstance(obj, type | types.FunctionType):
        return "<" not in obj.__qualname__
    if isinstance(obj, types.ModuleType | types.GeneratorType):
        return False
    is_data = type(obj).__module__.partition(".")[0] in _TRAVELLERS
    return is_data or isinstance(obj, tuple | enum.Enum) or is_helper(type(obj))
