"""Names the objects that are no env's own, so that a snapshot can say which one an env has picked.

Such an object lies in a table that the envs' code names, or that all the envs have as an attribute.
Its address is the table's name, and then the way to it.
"""

import argparse
import contextlib
import dis
import functools
import inspect
import itertools
import types
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from shmvec.translate.heap.pools import is_helper
from shmvec.translate.sources import is_library, nested_code
from shmvec.wrapping import layers_of

Address = tuple[Any, ...]
_CONTAINERS = (list, dict, set, deque, np.ndarray, types.FunctionType)


def addresses(envs: Sequence[Any]) -> dict[int, Address]:
    """By the object's identity. An attribute that is a whole table has the empty address."""
    found: dict[int, Address] = {}
    for name, table in reversed(_named_in_code(envs[0]).items()):  # so the first name counts
        found |= _within(name, table)
    first, *others = map(_attributes, envs)
    tables = [
        (_within(name, table), id(table))
        for name, table in first.items()
        if others and all(each.get(name) is table for each in others)
    ]
    # The envs may all have picked the same part of a table, which is smaller than the table.
    for inside, table in sorted(tables, key=lambda each: -len(each[0])):
        if inside and table not in found:
            found = inside | {table: ()} | found
    return found


def tables_of(env: Any) -> dict[str, Any]:
    return _attributes(env) | _named_in_code(env)


def find(tables: dict[str, Any], address: Sequence[Any]) -> Any:
    name, *way = address
    try:
        found = tables[name]
        for step in way:
            found = _parts(found)[step]
    except LookupError:
        text = f"The snapshot refers to an object in `{name}`, which these envs lack."
        raise ValueError(text) from None
    return found


def _parts(obj: Any) -> dict[Any, Any]:
    if isinstance(obj, dict | list | tuple | deque):
        return dict(enumerate(obj.values() if isinstance(obj, dict) else obj))
    return getattr(obj, "__dict__", {}) if _is_helper(obj) else {}


def _is_helper(obj: Any) -> bool:
    if isinstance(obj, types.SimpleNamespace | argparse.Namespace):
        return True
    return not isinstance(obj, gymnasium.Env | type) and _is_helper_class(type(obj))


_is_helper_class: Callable[[type], bool] = functools.lru_cache(256)(is_helper)


def _within(name: str, table: Any) -> dict[int, Address]:
    return {id(obj): address for obj, address in walk(table, (name,))}


def walk(table: Any, start: Address = ()) -> Iterator[tuple[Any, Address]]:
    """All in it that has an identity, each with the shortest way to it."""
    seen, waiting = set[int](), deque[tuple[Any, Address]]([(table, start)])
    while waiting:
        obj, address = waiting.popleft()
        if id(obj) in seen:
            continue
        seen.add(id(obj))
        if isinstance(obj, _CONTAINERS) or _is_helper(obj):
            yield obj, address
        for step, part in _parts(obj).items():
            if type(part) not in (int, float, str):
                waiting.append((part, (*address, step)))


def _attributes(env: Any) -> dict[str, Any]:
    layers = enumerate(layers_of(env))
    return {f"{at}.{name}": each for at, layer in layers for name, each in vars(layer).items()}


def _named_in_code(env: Any) -> dict[str, Any]:
    """The class attributes, globals and closure variables that the user's code can reach."""
    found: dict[str, Any] = {}
    waiting: list[Any] = [type(layer) for layer in layers_of(env)]
    seen = set[int]()
    while waiting:
        obj = waiting.pop()
        obj = obj.fget if isinstance(obj, property) else obj
        obj = obj.__func__ if isinstance(obj, staticmethod | classmethod) else obj
        if isinstance(obj, type | types.FunctionType) and id(obj) not in seen:
            seen.add(id(obj))
            named = dict(_variables(obj))
            found |= named
            waiting += [*named.values(), *(obj.__bases__ if isinstance(obj, type) else ())]
    return found


def _variables(obj: Any) -> Iterator[tuple[str, Any]]:
    if is_library(obj.__module__):
        return
    owner = f"{obj.__module__}.{obj.__qualname__}"
    if isinstance(obj, type):
        yield from ((f"{owner}.{name}", each) for name, each in vars(obj).items())
        return
    for name, cell in zip(obj.__code__.co_freevars, obj.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is empty
            yield f"{owner}.{name}", cell.cell_contents
    for name, member in _globals_in(obj.__code__):
        if name not in obj.__globals__:
            continue
        value = obj.__globals__[name]
        if not inspect.ismodule(value):
            yield f"{obj.__module__}.{name}", value
        elif member in vars(value) and not is_library(value.__name__):
            yield f"{value.__name__}.{member}", vars(value)[member]


@functools.lru_cache(1024)
def _globals_in(code: types.CodeType) -> list[tuple[str, Any]]:
    """Each with the operand that follows, which for a module is the name of its attribute."""
    return [
        (load.argval, str(after.argval))
        for each in nested_code(code)
        for load, after in itertools.pairwise(dis.get_instructions(each))
        if load.opname == "LOAD_GLOBAL"
    ]
