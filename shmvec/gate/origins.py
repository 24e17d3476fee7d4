"""Tells a library's own function, class or constant from one that a program put in its place."""

import enum
import functools
import math
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any

from shmvec.gate import values

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_CONSTANTS = {"pi": 3.141592653589793, "e": 2.718281828459045, "inf": math.inf}
_OTHER_NAMES = {"abs": "absolute", "bool_": "bool"}
_FOUNDATIONS = ("builtins", "typing", "abc", "collections.abc", "enum", "pybind11_builtins")
_SLOTS = (types.GetSetDescriptorType, types.MemberDescriptorType, types.WrapperDescriptorType)
BOOKKEEPING = frozenset(
    "__abstractmethods__ __annotate__ __annotate_func__ __annotations__ __annotations_cache__ "  # noqa: SIM905
    "__class_getitem__ __dataclass_fields__ __dataclass_params__ __dict__ __doc__ __firstlineno__ "
    "__entries "
    "__orig_bases__ __parameters__ __repr__ __slotnames__ __static_attributes__ "
    "__type_params__ __weakref__ _abc_impl".split()
)
"""Members that Python adds to a class, some of them late, and that have no part in a result."""
_vouched_for: dict[type, list[Any]] = {}
"""What a class held when it was last found to be its library's own."""


def replaced(dotted: str) -> str | None:
    """The name of what is not the original, at or within `dotted`, such as `numpy.cos`."""
    package, *names = dotted.split(".")
    value: Any = sys.modules.get(package)
    path = package
    for name in names:
        # What was never imported was never patched.
        if not isinstance(value, types.ModuleType) or name not in vars(value):
            break
        # A namespace may offer a class without the prefix that is its own name.
        prefixed = path.rpartition(".")[2] + name[:1].upper() + name[1:]
        value, path = vars(value)[name], f"{path}.{name}"
        if not _is_own(value, (name, prefixed, _OTHER_NAMES.get(name, name)), package):
            return path
        if isinstance(value, type):
            return next((f"{path}.{member}" for member in _foreign_members(value, package)), None)
    return None


def classes_of(package: str) -> Iterator[str]:
    """The dotted names of a package's classes, less its named tuples, if it has been imported."""
    for name, value in list(vars(sys.modules.get(package) or object).items()):
        if isinstance(value, type) and name == value.__name__ and not issubclass(value, tuple):
            yield f"{package}.{name}"


def _is_own(value: Any, names: tuple[str, ...], package: str) -> bool:
    if isinstance(value, types.ModuleType):
        return _lies_in(value.__name__, package)
    if values.is_data(value):
        return values.alike(_CONSTANTS.get(names[0], value), value)
    if type(value).__module__ == "typing":  # a type variable or an alias
        return True
    if getattr(value, "__name__", None) not in names:
        return False
    if isinstance(value, type):
        return all(_is_own_class(each, package) for each in _lineage(value))
    return _is_own_function(value, package)


def _lies_in(module: Any, package: str) -> bool:
    """A module of C that stands behind one of Python has its name, after an underscore."""
    return isinstance(module, str) and module.partition(".")[0].lstrip("_") == package


def _lineage(kind: type) -> list[type]:
    return [kind, *(base for base in kind.__mro__[1:] if base.__module__ not in _FOUNDATIONS)]


def _is_own_class(kind: type, package: str) -> bool:
    home = sys.modules.get(kind.__module__)
    if kind.__flags__ & _IMMUTABLE_TYPE:
        return _lies_in(kind.__module__, package)
    return _lies_in(kind.__module__, package) and getattr(home, kind.__name__, None) is kind


def _is_own_function(function: Any, package: str) -> bool:
    """A decorator can copy a function's names, but neither its globals nor its code's file."""
    if type(function) is types.FunctionType:
        home, file = function.__globals__, function.__code__.co_filename
        return _lies_in(home.get("__name__"), package) and (
            file == home.get("__file__") or file.startswith("<frozen ")
        )
    if type(function) in (functools.partial, types.MethodType):
        return False
    compiled = bool(type(function).__flags__ & _IMMUTABLE_TYPE)
    return compiled and (
        _lies_in(getattr(function, "__module__", None), package)
        or _lies_in(type(function).__module__, package)
    )


def _foreign_members(kind: type, package: str) -> Iterator[str]:
    for each in _lineage(kind):
        if each.__flags__ & _IMMUTABLE_TYPE:
            continue
        members = dict(vars(each))
        if isinstance(each, enum.EnumMeta):  # the rest is what `enum` notes about it
            members = {n: f for n, f in members.items() if type(f) is types.FunctionType}
        codes = [f.__code__ for f in members.values() if type(f) is types.FunctionType]
        parts, known = [*members, *members.values(), *codes], _vouched_for.get(each, ())
        if len(parts) == len(known) and all(map(operator.is_, parts, known)):
            continue
        foreign = [
            name
            for name, member in members.items()
            if name not in BOOKKEEPING
            and type(member) is not each  # a value of an enum
            and not _is_own_member(member, package)
        ]
        yield from foreign
        if not foreign:
            _vouched_for[each] = parts


def _is_own_member(member: Any, package: str) -> bool:
    kind = type(member)
    if kind is types.FunctionType:
        return _is_own_function(member, package) or _is_own_function(member, "enum")
    if kind is types.BuiltinFunctionType and _is_generated(member):
        return True
    if kind is property or (kind.__base__ is property and kind.__module__ in _FOUNDATIONS):
        parts = (member.fget, member.fset, member.fdel)
        return all(_is_own_member(part, package) for part in parts if part is not None)
    if kind in (staticmethod, classmethod) or kind.__name__ == "instancemethod":
        return _is_own_member(member.__func__, package)
    return kind in _SLOTS or values.is_data(member) or _is_own_function(member, package)


def _is_generated(function: types.BuiltinFunctionType) -> bool:
    """pybind11 names no module for an accessor, and binds it to a record of its own.

    Nor does Python for the `__new__` of a class that is written in C.
    """
    record = type(function.__self__)
    return function.__module__ is None and (
        function.__name__ == "__new__"
        or record.__name__ == "PyCapsule"
        or record.__name__.startswith("pybind11")
    )
