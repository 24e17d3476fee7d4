"""Attributes of a Python env, where a dotted name such as "model.body_mass" leads inside."""

import functools
from typing import Any

import numpy as np


def is_path(env: Any, name: str) -> bool:
    first, dot, _ = name.partition(".")
    return bool(dot) and not env.has_wrapper_attr(name) and env.has_wrapper_attr(first)


def read(env: Any, name: str) -> Any:
    if not is_path(env, name):
        return env.get_wrapper_attr(name)
    first, *rest = name.split(".")
    return functools.reduce(getattr, rest, env.get_wrapper_attr(first))


def write(env: Any, name: str, value: Any) -> None:
    """An array at the end of a path is filled, since it may be a view of an engine's memory."""
    if not is_path(env, name):
        env.set_wrapper_attr(name, value)
    elif isinstance(old := read(env, name), np.ndarray):
        if np.shape(value) != old.shape:
            raise ValueError(f"`{name}` must be numbers of shape {old.shape}, not {value!r}.")
        old[...] = value
    else:
        owner, _, member = name.rpartition(".")
        setattr(read(env, owner), member, value)
