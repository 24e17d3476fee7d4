"""Gives each env's Python objects the view that a process of their own would have.

Under `AsyncVectorEnv`, an env never sees the caller change a global or a captured object, and what
it changes there nobody else sees. Translated wrappers live in the caller, so each env's version of
such values is put in place while its Python code runs.
"""

import array
import contextlib
import ctypes
import functools
import io
import mmap
import operator
import pickle
import random
import types
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from shmvec import internals
from shmvec.translate import Exit, Refusal
from shmvec.translate.sources import is_library, methods_of, nested_code
from shmvec.wrapping import layers_of

_LONGEST_CONTAINER = 1 << 16
_LARGEST_ARRAY = 1 << 20  # bytes
_MOST_OBJECTS = 4096
_ABSENT = object()
_INERT = (type(None), bool, int, float, str, bytes, np.generic, np.dtype, types.ModuleType)
_SETTLED = (gymnasium.Env, gymnasium.Space, gymnasium.envs.registration.EnvSpec)
_GLOBAL_STREAMS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
_GLOBAL_GENERATORS = (random, np.random, *_GLOBAL_STREAMS)
_TORCH_DRAWS = ("rand", "normal", "bernoulli", "multinomial")


@dataclass(frozen=True)
class _Slot:
    """Something that can change. A version of it is a list, whose items count by identity."""

    key: Any
    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], object]
    by_value: bool = False

    def differs(self, one: list[Any], other: list[Any]) -> bool:
        if self.by_value:
            return one != other
        return len(one) != len(other) or any(map(operator.is_not, one, other))


class Isolation:
    def __init__(self, envs: Sequence[Any], origins: Sequence[Any], is_whole: bool = False) -> None:
        """`origins` has what built each env. Raises `Refusal` for code on a global generator.

        Where the `whole` env is translated, the translator tells which code can be reached.
        """
        distinct = {id(each): each for each in origins}
        outside = {key: _Walk(None).over([each]).seen.keys() for key, each in distinct.items()}
        self._versions: list[list[tuple[_Slot, list[Any]]]] = []
        first: dict[Any, list[Any]] = {}  # a version is never changed, so envs can share one
        for env, origin in zip(envs, origins, strict=True):
            wrappers = layers_of(env)[: None if is_whole else -1]
            parts = [part for each in wrappers for part in (type(each), *_own_values(each))]
            slots = _Walk(outside[id(origin)], not is_whole).over(parts).slots
            for slot in slots:
                if slot.key not in first:
                    first[slot.key] = slot.read()
            self._versions.append([(slot, first[slot.key]) for slot in slots])
        self._inside = False

    @contextlib.contextmanager
    def __call__(self, env: int) -> Iterator[None]:
        own = self._versions[env]
        if self._inside or not own:
            yield
            return
        callers = [slot.read() for slot, _ in own]
        self._inside = True
        try:
            for (slot, version), theirs in zip(own, callers, strict=True):
                if slot.differs(version, theirs):
                    slot.write(version)
            yield
        finally:
            self._inside = False
            for at, ((slot, version), theirs) in enumerate(zip(own, callers, strict=True)):
                if slot.differs(now := slot.read(), version):
                    own[at] = slot, now
                if slot.differs(now, theirs):
                    slot.write(theirs)

    def install(self, env: int) -> None:
        """For good, in a worker that has taken the env over."""
        for slot, version in self._versions[env]:
            if slot.differs(slot.read(), version):
                slot.write(version)


def _own_values(wrapper: Any) -> list[Any]:
    return [each for name, each in vars(wrapper).items() if name != internals.SAVED_KWARGS]


class _Walk:
    """Finds the slots that are not an env's own: those behind a global or a class, and those that
    its factory can reach. With no `outside`, it only collects what can be reached."""

    def __init__(self, outside: Any, refuses_draws: bool = False) -> None:
        self._outside, self._refuses_draws = outside, refuses_draws
        self.seen: dict[Any, bool] = {}
        self.slots: list[_Slot] = []

    def over(self, roots: Sequence[Any]) -> "_Walk":
        queue = deque((each, False) for each in roots)
        while queue and len(self.seen) < _MOST_OBJECTS:
            value, is_outside = queue.popleft()
            if self._outside is not None and any(value is each for each in _GLOBAL_GENERATORS):
                hint = "Draw from `self.np_random`."
                raise Refusal(Exit("shared", "The env holds a global generator.", hint=hint))
            if isinstance(value, _INERT + _SETTLED):
                continue
            is_outside = is_outside or (self._outside is not None and id(value) in self._outside)
            if not self._is_new(id(value), is_outside):
                continue
            if isinstance(value, type):
                queue += ((each, True) for each in self._of_class(value))
            elif isinstance(value, types.FunctionType):
                queue += ((each, True) for each in self._globals_of(value))
                queue += ((each, is_outside) for each in value.__closure__ or ())
                queue += ((each, True) for each in value.__defaults__ or ())
            else:
                slot, parts = _open(value)
                members = [_attribute(value, name) for name in _slot_names(type(value))]
                parts += [member.read()[0] for member in members]
                if is_outside and self._outside is not None:
                    _require_known(value)
                    self.slots += [slot, *members] if slot else members
                queue += ((each, is_outside) for each in (*parts, type(value)))
        return self

    def _is_new(self, key: Any, is_outside: bool) -> bool:
        if key in self.seen and self.seen[key] >= is_outside:
            return False
        self.seen[key] = is_outside
        return True

    def _of_class(self, kind: type) -> Iterator[Any]:
        for base in kind.__mro__:
            if is_library(getattr(base, "__module__", "builtins")):
                continue
            is_running = self._outside is not None
            yield from (
                f for f in methods_of(base) if not (is_running and f.__name__ == "__init__")
            )
            for name, value in vars(base).items():
                is_data = not (name.startswith("_abc") or hasattr(type(value), "__get__"))
                if is_data and not name.startswith("__") and self._is_new((id(base), name), True):
                    self.slots.append(_attribute(base, name))
                    yield value

    def _globals_of(self, function: types.FunctionType) -> Iterator[Any]:
        if is_library(function.__module__):
            return
        names = {name for code in nested_code(function.__code__) for name in code.co_names}
        scopes, looked = [function.__globals__], set()
        while scopes:
            scope = scopes.pop()
            looked.add(id(scope))
            is_users = not is_library(scope.get("__name__"))
            for name in sorted(names & scope.keys()):
                value = scope[name]
                if self._refuses_draws and _draws_globally(value):
                    reason = f"`{function.__name__}` draws from a global generator."
                    code, hint = function.__code__, "Draw from `self.np_random`."
                    raise Refusal(
                        Exit("shared", reason, code.co_filename, code.co_firstlineno, hint)
                    )
                if isinstance(value, types.ModuleType):
                    scopes += [] if id(vars(value)) in looked else [vars(value)]
                elif is_users and self._is_new((id(scope), name), True):
                    self.slots.append(_entry(scope, name))
                    yield value


def _slot_names(kind: type) -> list[str]:
    bases = (
        base for base in kind.__mro__ if not is_library(getattr(base, "__module__", "builtins"))
    )
    members = (item for base in bases for item in vars(base).items())
    return [name for name, each in members if isinstance(each, types.MemberDescriptorType)]


def _require_known(value: Any) -> None:
    """Of something outside the env: refuses what changes in a way that no slot can follow."""
    what, owner = None, value
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    if isinstance(value, np.ndarray) and not isinstance(owner, np.ndarray | bytes):
        is_shared = isinstance(getattr(owner, "obj", owner), mmap.mmap | ctypes.Array)
        what = "an array in shared memory" if is_shared and value.flags.writeable else None
    elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        what = f"an iterator ({type(value).__name__})"
    elif isinstance(value, bytearray | array.array | np.random.BitGenerator):
        what = f"a {type(value).__name__}"
    if what:
        reason = f"The envs refer to {what}, which Gymnasium would give to each worker."
        raise Refusal(Exit("shared", reason, hint="Have each env make its own."))


def _draws_globally(value: Any) -> bool:
    if getattr(value, "__module__", None) == "torch" and isinstance(
        value, types.BuiltinFunctionType
    ):
        return value.__name__.startswith(_TORCH_DRAWS)
    is_method = isinstance(value, types.MethodType | types.BuiltinMethodType)
    return is_method and any(value.__self__ is each for each in _GLOBAL_STREAMS)


def _entry(scope: dict[str, Any], name: str) -> _Slot:
    def write(version: list[Any]) -> None:
        scope.pop(name) if version[0] is _ABSENT else scope.update({name: version[0]})

    return _Slot((id(scope), name), lambda: [scope.get(name, _ABSENT)], write)


def _attribute(owner: Any, name: str) -> _Slot:
    def write(version: list[Any]) -> None:
        delattr(owner, name) if version[0] is _ABSENT else setattr(owner, name, version[0])

    def read() -> list[Any]:
        try:
            return [getattr(owner, name)]
        except (AttributeError, ValueError):  # the latter from an empty cell
            return [_ABSENT]

    return _Slot((id(owner), name), read, write)


def _open(value: Any) -> tuple[_Slot | None, list[Any]]:
    """The slot that an object is, if any, and what it holds."""
    if isinstance(value, types.CellType):
        slot = _attribute(value, "cell_contents")
    elif isinstance(value, types.MethodType):
        return None, [value.__self__, value.__func__]
    elif isinstance(value, types.BuiltinMethodType | types.MethodWrapperType):
        return None, [] if isinstance(value.__self__, types.ModuleType) else [value.__self__]
    elif isinstance(value, functools.partial):
        return None, [value.func, value.args, value.keywords]
    elif isinstance(value, np.ndarray):
        is_watched = value.nbytes <= _LARGEST_ARRAY and not value.dtype.hasobject
        return _contents(value) if is_watched and value.flags.writeable else None, []
    elif isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return _stream(value), []
    elif isinstance(value, tuple | list | set | deque | dict):
        if len(value) > _LONGEST_CONTAINER:
            return None, []
        if isinstance(value, tuple):
            return None, list(value)
        slot = _items(value)
    elif type(getattr(value, "__dict__", None)) is dict and not _is_plumbing(value):
        slot = _items(vars(value))
    else:
        return None, []
    return slot, [each for each in slot.read() if not isinstance(each, int | float | str)]


def _is_plumbing(value: Any) -> bool:
    """Such as a logger or a queue, which is meant to be shared."""
    module = getattr(type(value), "__module__", "builtins")
    return is_library(module) and not module.startswith(("gymnasium.wrappers", "types", "argparse"))


def _items(container: Any) -> _Slot:
    def write(version: list[Any]) -> None:
        container.clear()
        if isinstance(container, dict):
            for key, item in zip(version[::2], version[1::2], strict=True):
                container[key] = item
        else:
            (container.update if isinstance(container, set) else container.extend)(version)

    if isinstance(container, dict):
        return _Slot(
            id(container), lambda: [each for item in container.items() for each in item], write
        )
    return _Slot(id(container), lambda: list(container), write)


def _contents(held: Any) -> _Slot:
    def write(version: list[Any]) -> None:
        held[...] = np.frombuffer(version[0], held.dtype).reshape(held.shape)

    return _Slot(id(held), lambda: [held.tobytes()], write, by_value=True)


def _stream(generator: Any) -> _Slot:
    owner = getattr(generator, "bit_generator", generator)
    return _Slot(
        id(owner),
        lambda: [pickle.dumps(owner.__getstate__())],
        lambda version: owner.__setstate__(pickle.loads(version[0])),
        by_value=True,
    )
