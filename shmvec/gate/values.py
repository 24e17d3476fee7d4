"""Compares values strictly. What is of a type that is not known here is like nothing but itself."""

import operator
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from shmvec import internals

ATOMS = (type(None), bool, int, float, complex, str, bytes)
_CONTAINERS = (list, tuple, set, frozenset, dict)
_SEQUENCES = (list, tuple, deque)
_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.Tuple, spaces.Dict)
# A space makes these for itself when it is first asked to sample or to print itself.
_LAZY = (internals.GENERATOR, "low_repr", "high_repr")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def alike(model: Any, value: Any, libraries: tuple[str, ...] = ()) -> bool:
    """Whether `value` would act as `model` does, down to the types and signs of its numbers.

    Objects of the `libraries` are compared by their text, which must list every member.
    """
    kind = type(model)
    if model is value:
        return True
    if kind is not type(value):
        return False
    if kind in ATOMS:
        return bool(model == value) and (model != 0 or repr(model) == repr(value))
    if kind in _SEQUENCES:
        has_same_room = kind is not deque or model.maxlen == value.maxlen
        return has_same_room and _each_alike(model, value, libraries)
    if kind is dict:
        return _each_alike([*model, *model.values()], [*value, *value.values()], libraries)
    if _is_array(model):
        return _contents(model) == _contents(value)
    if kind in _SPACES:
        return _settings_alike(vars(model), vars(value), libraries)
    if kind.__module__.partition(".")[0] in libraries:
        return _ADDRESS.sub("", repr(model)) == _ADDRESS.sub("", repr(value))
    return isinstance(model, np.dtype) and model == value


def _each_alike(model: Sequence[Any], value: Sequence[Any], libraries: tuple[str, ...]) -> bool:
    if len(model) != len(value):
        return False
    if all(map(operator.is_, model, value)):
        return True
    pairs = zip(model, value, strict=True)
    return all(alike(a, b, libraries) for a, b in pairs if a is not b)


def is_seeded(value: Any) -> bool:
    """Whether it is a space with a generator, which `alike` overlooks."""
    if not isinstance(value, spaces.Space):
        return False
    parts = value.spaces if type(value) is spaces.Tuple else ()
    return getattr(value, internals.GENERATOR) is not None or any(map(is_seeded, parts))


def is_data(value: Any) -> bool:
    """Whether it is plain data, which can neither refer to an env nor act on one."""
    if type(value) not in _CONTAINERS:
        return type(value) in ATOMS or _is_array(value)
    return all(type(part) in _CONTAINERS or is_data(part) for part in _parts(value, set()))


def changeable(value: Any) -> Iterator[int]:
    """The identity of each part that can change in place, as often as the part occurs."""
    for part in _parts(value, set()):
        if isinstance(part, np.ndarray):
            yield id(part if part.base is None else part.base)
        elif isinstance(part, np.random.Generator):
            yield id(part.bit_generator)
        elif isinstance(part, list | set | dict):
            yield id(part)


def _parts(value: Any, opened: set[int]) -> Iterator[Any]:
    yield value
    if type(value) in _CONTAINERS and id(value) not in opened:
        opened.add(id(value))
        for part in (*value, *value.values()) if type(value) is dict else value:
            yield from _parts(part, opened)


def _is_array(value: Any) -> bool:
    exact = type(value) is np.ndarray or (
        isinstance(value, np.generic) and type(value) is value.dtype.type
    )
    return exact and not value.dtype.hasobject


def _contents(array: Any) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.flags.writeable, array.tobytes()


def _settings_alike(
    model: dict[str, Any], value: dict[str, Any], libraries: tuple[str, ...]
) -> bool:
    names = model.keys() - _LAZY
    return names == value.keys() - _LAZY and all(
        alike(model[name], value[name], libraries) for name in names
    )
