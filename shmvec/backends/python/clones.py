"""Notices workers that draw the same random numbers, as they do from a generator that each has a
copy of.

A worker watches the global generators, and those within a few references of its first factory or
its first env's classes. Once one has been drawn from, the worker reports which stream it is on, and
the caller compares the reports. An env that reseeds such a generator is then no false alarm.
"""

import contextlib
import functools
import random
import sys
import types
from collections import deque
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from shmvec.backends.python import reach
from shmvec.backends.python.streams import digest, flat_state

_MOST_OBJECTS = 500
_LONGEST_CONTAINER = 32
_FIRST_LOOKS = 16
_DATA = (type(None), bool, int, float, str, bytes, np.ndarray, types.ModuleType)

Named = tuple[str, Any]


class Watch:
    """A worker's side."""

    def __init__(self) -> None:
        self._unused: dict[int, tuple[str, Any, Any]] = {}
        """By id: a name, the generator, and its state when it was found."""
        self._looks = 0

    def add(self, root: Any) -> None:
        for name, generator in (*_global_generators(), *_generators_near(root)):
            if id(generator) not in self._unused:
                self._unused[id(generator)] = (name, generator, _read(generator)[1])

    def look(self) -> tuple[dict[int, str], int]:
        """The names of the generators newly drawn from, by stream, and the jobs until the next
        look. Looks soon become so rare that they cost nothing."""
        streams = {}
        for key, (name, generator, first) in list(self._unused.items()):
            stream, state = _read(generator)
            if state != first:
                streams[digest(stream)] = name
                del self._unused[key]
        self._looks += 1
        return streams, 1 << max(0, self._looks - _FIRST_LOOKS)


class Comparison:
    """The caller's side."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def complaint(self, streams: dict[int, str]) -> str | None:
        """Takes one worker's report."""
        shared = [name for stream, name in streams.items() if stream in self._seen]
        self._seen.update(streams)
        if not shared:
            return None
        return (
            f"Envs in different workers draw the same random numbers from `{shared[0]}`, since "
            "each worker has a copy of that generator. Draw from the env's `np_random`, which "
            "`reset` seeds, or give each env a generator with a seed of its own."
        )


def _read(generator: Any) -> tuple[bytes, Any]:
    """What stays the same over at least a few hundred draws, and what changes with each."""
    if isinstance(generator, random.Random):
        words = random.Random.getstate(generator)[1]
        return np.array(words[:-1], np.uint32).tobytes(), words
    if hasattr(generator, "initial_seed"):  # torch's
        return b"%d" % generator.initial_seed(), generator.get_state().numpy().tobytes()
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
    else:
        state = generator.bit_generator.state
    inner, whole = state.get("state", {}), flat_state(state)
    return flat_state(inner.get("inc", inner.get("key", whole))), whole


def _global_generators() -> Iterator[Named]:
    yield "np.random", np.random.random.__self__  # type: ignore[attr-defined]
    yield "random", random.random.__self__  # type: ignore[attr-defined]
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        yield "torch.default_generator", generator


def _generators_near(root: Any) -> Iterator[Named]:
    """Searches breadth first, and runs none of the objects' own code."""
    kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    kinds += (getattr(sys.modules.get("torch"), "Generator", random.Random),)
    queue, seen = deque([("", root)]), {id(root)}
    while queue:
        for name, value in _parts(*queue.popleft()):
            if type(value) in _DATA or id(value) in seen:
                continue
            if type(value) in kinds:
                yield name, value
            elif len(seen) < _MOST_OBJECTS:
                seen.add(id(value))
                queue.append((name, value))


def _parts(name: str, value: Any) -> Iterator[Named]:
    kind = type(value)
    if kind is functools.partial:
        yield from ((name or "an argument", each) for each in (value.func, *value.args))
        yield from value.keywords.items()
    elif kind is types.MethodType:
        yield from ((name, value.__self__), (name, value.__func__))
    elif kind is types.FunctionType:
        yield from _function_parts(value)
    elif kind in (list, tuple, dict) and len(value) <= _LONGEST_CONTAINER:
        items = value.items() if kind is dict else enumerate(value)
        yield from ((f"{name}[{key!r}]", item) for key, item in items if type(key) in _DATA)
    elif issubclass(kind, type):
        for base in filter(_is_searched, value.__mro__):
            yield from ((f"{base.__name__}.{key}", item) for key, item in vars(base).items())
    elif _is_searched(kind) or issubclass(kind, gymnasium.Wrapper | gymnasium.Space | EnvSpec):
        yield name, kind
        with contextlib.suppress(AttributeError):
            own = object.__getattribute__(value, "__dict__")
            owner = name if issubclass(kind, gymnasium.Space) else kind.__name__
            yield from ((f"{owner}.{key}", item) for key, item in own.items())


def _function_parts(function: types.FunctionType) -> Iterator[Named]:
    code, scope = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # an empty cell
            yield name, cell.cell_contents
    if _is_searched(function):
        yield from (("a default argument", each) for each in function.__defaults__ or ())
        names = dict.fromkeys(reach.names_in(code))
        for name in filter(scope.__contains__, names):
            yield name, scope[name]
            if (
                type(scope[name]) is types.ModuleType
                and scope[name].__name__ not in reach.LIBRARIES
            ):
                members = vars(scope[name])
                yield from ((f"{name}.{n}", members[n]) for n in names if n in members)


def _is_searched(definition: Any) -> bool:
    return reach.is_users(getattr(definition, "__module__", "builtins"))
