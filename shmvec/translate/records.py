"""C structs that the translator lays out, and Python values on their way in and out of them."""

import enum
import struct
import types
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shmvec.translate.code import Code, identifier
from shmvec.translate.errors import Unsupported
from shmvec.translate.merging import Copier, Store, unboxed
from shmvec.translate.values import (
    C_TYPES,
    MISSING,
    Array,
    Buffer,
    Compound,
    Const,
    Dtype,
    Entries,
    Items,
    Marker,
    Ref,
    Scalar,
    Union,
    Value,
    c_type,
    in_order,
    is_number,
    strides_of,
)

_CONSTANTS = (
    *(type(None), str, bytes, range, slice, frozenset, type(...), Marker, enum.Enum, np.dtype),
    *(type, types.ModuleType, types.CodeType, np.ufunc, np.iinfo, np.finfo),
    *(type(np.clip), type(np.random.default_rng)),
    *(types.MethodDescriptorType, types.WrapperDescriptorType),
    *(property, staticmethod, classmethod, types.MemberDescriptorType, types.GetSetDescriptorType),
)
LARGEST_SMALL = 256
"""The bytes of a member that is saved before each call. A larger one is saved when it changes."""


def is_constant(obj: Any) -> bool:
    if isinstance(obj, types.BuiltinFunctionType):
        return isinstance(obj.__self__, types.ModuleType | type | np.ufunc | None)
    return isinstance(obj, _CONSTANTS)


def is_array(obj: Any) -> bool:
    return type(obj) is np.ndarray and obj.dtype in C_TYPES


def is_tuple(obj: Any) -> bool:
    return type(obj) is tuple or (isinstance(obj, tuple) and hasattr(obj, "_fields"))


def is_data(obj: Any) -> bool:
    """Whether it has no identity but that of its arrays."""
    if is_tuple(obj):
        return all(map(is_data, obj))
    return is_number(obj) or is_array(obj) or is_constant(obj)


def alike(a: Any, b: Any) -> bool:
    """For data."""
    if type(a) is not type(b):
        return False
    if type(a) is np.ndarray:
        return (a.dtype, a.shape, a.strides) == (b.dtype, b.shape, b.strides) and (
            a is b or a.tobytes() == b.tobytes()
        )
    if a is b:
        return True
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(alike, a, b))
    return bool(a == b and a) or repr(a) == repr(b) if is_number(a) else bool(a == b)


def describe(obj: Any) -> Value:
    """A sample for `Holder.cover`, with the object's types and no C."""
    if is_number(obj):
        return Scalar(type(obj), "")
    if is_array(obj):
        return Array(obj.dtype, obj.shape, strides_of(obj), "", frozenset())
    if is_tuple(obj) or type(obj) is list:
        return Items(type(obj), tuple(map(describe, obj)), frozen=True)
    if type(obj) is dict and all(map(is_data, obj)):
        return Entries({key: describe(each) for key, each in obj.items()}, frozen=True)
    if is_constant(obj):
        return Const(obj)
    raise Unsupported(f"A {type(obj).__name__} cannot be kept in C.")


def detached(value: Value, store: Store) -> Value:
    """The value with copies of its lists and dicts, as a record would hold it."""
    if isinstance(value, Ref):
        return detached(unboxed(value, store), store)
    if isinstance(value, Union):
        return Union(value.tag, tuple(detached(each, store) for each in value.options))
    if isinstance(value, Items) and (value.kind is list or issubclass(value.kind, tuple)):
        return Items(value.kind, tuple(detached(each, store) for each in value.items), True)
    if isinstance(value, Entries):
        entries = {key: detached(each, store) for key, each in value.entries.items()}
        return replace(value, entries=entries, frozen=True)
    if isinstance(value, Scalar | Array):
        return value
    if isinstance(value, Const) and (is_number(value.value) or is_constant(value.value)):
        return value
    raise Unsupported(
        "Only numbers, arrays, constants, and tuples, lists and dicts of them can be kept in C."
    )


@dataclass
class Member:
    name: str
    dtype: Dtype
    count: int | None
    """Of one value's elements; None for a number."""
    rows: int | None
    """How many values it holds, in a queue."""
    offset: int = 0

    def __post_init__(self) -> None:
        self.width = (1 if self.count is None else self.count) * self.dtype.itemsize
        self.size = max(self.dtype.itemsize, self.width * (self.rows or 1))
        self.packing = struct.Struct(self.dtype.char)


class Record:
    """A struct that grows until `close`. A member is known by the C that names it."""

    def __init__(
        self, name: str, head: tuple[str, int] | None = None, is_tight: bool = False
    ) -> None:
        """`head` declares a first member, and gives its size."""
        self.name, self._head, self._is_tight = name, head, is_tight
        self.members: dict[str, Member] = {}
        self.size = self.small_size = 0

    def add(self, name: str, dtype: Dtype, count: int | None, rows: int | None = None) -> str:
        c_type(dtype)
        own = f"{identifier(name)}_{len(self.members)}"
        self.members[f"{self.name}->{own}"] = Member(own, dtype, count, rows)
        return f"{self.name}->{own}"

    def close(self) -> list[str]:
        """Gives the declaration, in which the small members come first."""
        lines, at = ([self._head[0]], self._head[1]) if self._head else ([], 0)
        members = list(self.members.values())
        members.sort(key=lambda each: (each.size > LARGEST_SMALL, -each.dtype.itemsize))
        for member in members:
            member.offset = at = at + -at % member.dtype.itemsize
            at += member.size
            if member.size <= LARGEST_SMALL:
                self.small_size = at
            is_plain = member.count is None and member.rows is None
            length = "" if is_plain else f"[{member.size // member.dtype.itemsize}]"
            lines.append(f"{c_type(member.dtype)} {member.name}{length};")
        self.size = max(8, at + -at % 8) if self._is_tight else at + 16 - at % 16
        return [
            "typedef struct {",
            *lines,
            f"char padding[{self.size - at}];",
            f"}} {self.name}_record;",
            f'_Static_assert(sizeof({self.name}_record) == {self.size}, "as Python reads it");',
            "",
        ]

    def _array(self, form: Array, memory: Any, row: int) -> Any:
        member = self.members[form.text]
        strides = [stride * form.dtype.itemsize for stride in form.strides]
        return np.ndarray(
            form.shape, form.dtype, memory, member.offset + row * member.width, strides
        )

    def rows(self, form: Scalar, memory: Any) -> Any:
        """A view of all of a queue's numbers."""
        member = self.members[form.text]
        return np.ndarray(member.rows or 1, member.dtype, memory, member.offset)

    def number(self, text: str, memory: Any, row: int = 0) -> Any:
        member = self.members[text]
        return member.packing.unpack_from(memory, member.offset + row * member.width)[0]

    def set_number(self, text: str, memory: Any, number: Any, row: int = 0) -> None:
        member = self.members[text]
        member.packing.pack_into(memory, member.offset + row * member.width, number)

    def read(self, form: Value, memory: Any, row: int = 0) -> Any:
        """`form` is made of this record's members, and `memory` is one struct."""
        if isinstance(form, Scalar):
            return form.kind(self.number(form.text, memory, row))
        if isinstance(form, Union):
            return self.read(form.options[self.number(form.tag, memory, row)], memory, row)
        if isinstance(form, Array):
            return self._array(form, memory, row).copy("K")
        if isinstance(form, Items):
            items = [self.read(each, memory, row) for each in form.items]
            return form.kind(*items) if hasattr(form.kind, "_fields") else form.kind(items)
        if isinstance(form, Entries):
            pairs = ((key, self.read(each, memory, row)) for key, each in form.entries.items())
            return form.kind((key, each) for key, each in pairs if each is not MISSING)
        if isinstance(form, Compound):
            return form.read(self, memory, row)
        assert isinstance(form, Const)
        return form.value

    def read_each(self, form: Value, structs: Any) -> list[Any]:
        """As `read`, for each row of a contiguous array of bytes."""
        if isinstance(form, Const) or not len(structs):
            return [getattr(form, "value", None)] * len(structs)
        if isinstance(form, Scalar):
            numbers = self._numbers(form.text, structs).astype(form.kind, copy=False)
            return list(numbers if issubclass(form.kind, np.generic) else numbers.tolist())
        if isinstance(form, Union):
            tags = self._numbers(form.tag, structs)
            options = {
                tag: iter(self.read_each(form.options[tag], structs[tags == tag]))
                for tag in set(tags.tolist())
            }
            return [next(options[tag]) for tag in tags.tolist()]
        if isinstance(form, Items) and form.items:
            items = [self.read_each(each, structs) for each in form.items]
            if hasattr(form.kind, "_fields"):
                return list(map(form.kind, *items))
            return list(map(form.kind, zip(*items, strict=True)))
        return [self.read(form, each.data) for each in structs]

    def _numbers(self, text: str, structs: Any) -> Any:
        member = self.members[text]
        return np.ndarray(len(structs), member.dtype, structs, member.offset, structs.strides[:1])

    def write(self, form: Value, memory: Any, obj: Any, row: int = 0) -> bool:
        """Gives whether the object fits the form. If not, the memory may have changed anyway."""
        if isinstance(form, Scalar):
            if type(obj) is not form.kind or not is_number(obj):
                return False
            self.set_number(form.text, memory, obj, row)
            return True
        if isinstance(form, Union):
            for position, option in enumerate(form.options):
                if self.write(option, memory, obj, row):
                    self.set_number(form.tag, memory, position, row)
                    return True
            return False
        if isinstance(form, Array):
            if type(obj) is not np.ndarray or (obj.dtype, obj.shape) != (form.dtype, form.shape):
                return False
            self._array(form, memory, row)[...] = obj
            return obj.ndim < 2 or obj.dtype.kind != "f" or form.has_strides(strides_of(obj))
        if isinstance(form, Items):
            is_kind = type(obj) is form.kind
            return (is_kind and len(obj) == len(form.items)) and all(
                self.write(each, memory, item, row)
                for each, item in zip(form.items, obj, strict=True)
            )
        if isinstance(form, Entries):
            keys = form.entries.keys()
            if type(obj) is not form.kind or not (
                keys >= obj.keys() if form.shuffled else in_order(obj, keys)
            ):
                return False
            return all(self.write(form.entries[k], memory, obj.get(k, MISSING), row) for k in keys)
        if isinstance(form, Compound):
            return form.write(self, memory, obj, row)
        assert isinstance(form, Const)
        return alike(form.value, obj)


class Keeper(Copier):
    """Holds values in a record's members."""

    def __init__(
        self,
        code: Code,
        record: Record,
        name: str,
        rows: int | None = None,
        root: Buffer | None = None,
    ) -> None:
        super().__init__(code)
        self._record, self._name, self._rows, self._root = record, name, rows, root or Buffer()

    def variable(self, dtype: Dtype, count: int | None) -> str:
        return self._record.add(self._name, dtype, count, self._rows)

    def buffer(self, samples: Sequence[Array]) -> Buffer:
        return self._root

    def copies_array(self, array: Array) -> bool:
        return True

    def owns(self, target: Value) -> bool:
        return True

    def form(self, samples: list[Value]) -> Value:
        return self.cover([(each, {}) for each in samples], may_keep=False)
