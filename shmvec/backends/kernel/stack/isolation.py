"""Gives each env's Python objects the view that a process of their own would have.

Under `AsyncVectorEnv`, an env never sees the caller change a global or a captured object, and what
it changes there nobody else sees. Translated wrappers live in the caller, so each env's version of
such values is put in place while its Python code runs.
"""

import contextlib
import functools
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
from shmvec.translate.translation import layers_of

_LONGEST_CONTAINER = 1024
_LARGEST_ARRAY = 1 << 16  # bytes
_MOST_OBJECTS = 4096
_ABSENT = object()
_INERT = (type(None), bool, int, float, str, bytes, np.generic, np.dtype, types.ModuleType)
_SETTLED = (gymnasium.Env, gymnasium.Space, gymnasium.envs.registration.EnvSpec)
_GLOBAL_STREAMS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]
_TORCH_DRAWS = ("rand", "normal", "bernoulli", "multinomial")


@dataclass(frozen=True)
class _Slot:
    """Something that can change. A version of it is a list, whose items count by identity."""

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
        for env, origin in zip(envs, origins, strict=True):
            wrappers = layers_of(env)[: None if is_whole else -1]
            parts = [part for each in wrappers for part in (type(each), *_own_values(each))]
            slots = _Walk(outside[id(origin)], not is_whole).over(parts).slots
            self._versions.append([(slot, slot.read()) for slot in slots])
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
            own[:] = [(slot, slot.read()) for slot, _ in own]
            for (slot, version), theirs in zip(own, callers, strict=True):
                if slot.differs(version, theirs):
                    slot.write(theirs)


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
                if slot and is_outside:
                    self.slots.append(slot)
                queue += ((each, is_outside) for each in (*parts, type(value)))
        return self

    def _is_new(self, key: Any, is_outside: bool) -> bool:
        if key in self.seen and self.seen[key] >= is_outside:
            return False
        self.seen[key] = is_outside
        return True

    def _of_class(self, kind: type) -> Iterator[Any]:
        for base in kind.__mro__:
            if is_library(base.__module__):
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

    return _Slot(lambda: [scope.get(name, _ABSENT)], write)


def _attribute(owner: Any, name: str) -> _Slot:
    def write(version: list[Any]) -> None:
        delattr(owner, name) if version[0] is _ABSENT else setattr(owner, name, version[0])

    def read() -> list[Any]:
        try:
            return [getattr(owner, name)]
        except (AttributeError, ValueError):  # the latter from an empty cell
            return [_ABSENT]

    return _Slot(read, write)


def _open(value: Any) -> tuple[_Slot | None, list[Any]]:
    """The slot that an object is, if any, and what it holds."""
    if isinstance(value, types.CellType):
        slot = _attribute(value, "cell_contents")
    elif isinstance(value, types.MethodType):
        return None, [value.__self__, value.__func__]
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
    return slot, slot.read()


def _is_plumbing(value: Any) -> bool:
    """Such as a logger or a queue, which is meant to be shared."""
    module = type(value).__module__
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
        return _Slot(lambda: [each for item in container.items() for each in item], write)
    return _Slot(lambda: list(container), write)


def _contents(array: Any) -> _Slot:
    def write(version: list[Any]) -> None:
        array[...] = np.frombuffer(version[0], array.dtype).reshape(array.shape)

    return _Slot(lambda: [array.tobytes()], write, by_value=True)


def _stream(generator: Any) -> _Slot:
    owner = getattr(generator, "bit_generator", generator)
    return _Slot(
        lambda: [pickle.dumps(owner.__getstate__())],
        lambda version: owner.__setstate__(pickle.loads(version[0])),
        by_value=True,
    )
