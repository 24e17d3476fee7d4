"""Tells whether some code has changed anything that a factory can reach."""

import contextlib
import hashlib
import pickle
import types
from collections.abc import Iterator
from typing import Any

from shmvec.backends.python import reach

_BOOKKEEPING = {"_abc_impl", "__slotnames__"}  # caches, the second of them pickle's


def footprint(roots: Any) -> bytes:
    """A digest of the state of all that the roots refer to. It holds only within this process."""
    digest = hashlib.blake2b()
    file: Any = types.SimpleNamespace(write=digest.update)
    _Walker(file, pickle.HIGHEST_PROTOCOL).dump(roots)
    return digest.digest()


class _Walker(pickle.Pickler):
    """Unlike a pickle that is to be loaded, it looks inside functions and classes."""

    def reducer_override(self, value: Any) -> Any:
        if value is int:  # which stands for every other callable here
            return NotImplemented
        # As the state of a reduction, the parts may refer back to the value.
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            return int, (id(value),), list(_parts(value))
        if isinstance(value, types.GeneratorType):
            frame = value.gi_frame
            return int, (id(value),), frame and (frame.f_lasti, dict(frame.f_locals))
        if isinstance(value, types.MethodType):
            return int, (), (value.__self__, value.__func__)
        if isinstance(value, classmethod | staticmethod):
            return int, (), [value.__func__]
        try:
            reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:  # such as a lock or a file
            return int, (id(value),), getattr(value, "__dict__", None)
        if isinstance(reduced, str):
            return int, (id(value),)
        lazy = [list(each or ()) for each in reduced[3:5]]
        return int, (), (type(value), reduced[1:3], lazy)


def _parts(definition: Any) -> Iterator[Any]:
    if isinstance(definition, types.FunctionType):
        for cell in definition.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                yield cell.cell_contents
        if _is_users(definition.__module__):
            yield definition.__defaults__, definition.__kwdefaults__, vars(definition)
            names = sorted(set(reach.names_in(definition.__code__)))
            yield from _members(definition.__globals__, names, set())
    elif isinstance(definition, type) and _is_users(definition.__module__):
        yield definition.__bases__
        yield from (item for item in vars(definition).items() if item[0] not in _BOOKKEEPING)


def _members(scope: dict[str, Any], names: list[str], seen: set[int]) -> Iterator[Any]:
    """What the names mean in a scope, and in the user's modules that they lead to."""
    seen.add(id(scope))
    for name in filter(scope.__contains__, names):
        yield name, (found := scope[name])
        is_module = isinstance(found, types.ModuleType)
        if is_module and _is_users(found.__name__) and id(vars(found)) not in seen:
            yield from _members(vars(found), names, seen)


def _is_users(module: str | None) -> bool:
    return reach.is_users(module or "builtins")
