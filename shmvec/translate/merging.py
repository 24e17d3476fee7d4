"""Finds variables that can hold any of several values, and assigns to them.

It serves where paths meet, at the head of a loop, and for the state that outlives a call.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shmvec.translate.code import Code
from shmvec.translate.errors import Unsupported
from shmvec.translate.values import (
    ABSENT,
    Array,
    Buffer,
    Compound,
    Const,
    Dtype,
    Entries,
    Items,
    Origins,
    Ref,
    Scalar,
    Union,
    Value,
    dense_strides,
    identity,
    in_order,
    number_kind,
    options_of,
    parts,
    same,
    text_of,
)

Store = dict[Any, Value]
Sample = tuple[Value, Store]
"""A value, and the store in which its lists and dicts are to be looked up."""
MOST_OPTIONS = 64


def unboxed(value: Value, store: Store) -> Value:
    return store.get(value, value.initial) if isinstance(value, Ref) else value


class Holder:
    """Makes variables. This one, for paths that meet, points to arrays where they lie."""

    copies = False

    def __init__(self, code: Code, origins: Origins = None) -> None:
        self.code, self._origins = code, origins
        self.boxes: dict[tuple[Ref, ...], Ref] = {}
        """The lists and dicts that have been merged, and what each group has become."""

    def scalar(self, kind: type, samples: Sequence[Value] = ()) -> Scalar:
        origins = self._origins
        for each in samples:
            if origins is not None and not isinstance(each, Const):
                origins = None if each.origins is None else origins | each.origins
        return Scalar(kind, self.code.variable(kind), origins)

    def array(self, samples: Sequence[Array]) -> Array:
        first, roots = samples[0], frozenset[Buffer]().union(*(each.roots for each in samples))
        pointer = self.code.variable(first.dtype, is_pointer=True)
        return Array(first.dtype, first.shape, first.strides, pointer, roots)

    def opaque(self, value: Value) -> Value:
        return value

    def copies_array(self, array: Array) -> bool:
        return self.copies

    def family(self, value: Value, store: Store) -> object:
        """Values of one family can share variables without a tag."""
        if isinstance(value, Compound):
            return value.family
        if kind := number_kind(value):
            return kind
        if isinstance(value, Array):
            is_copied = self.copies_array(value)
            strides = dense_strides(value) if is_copied else value.strides
            moving = tuple(s for s, n in zip(strides, value.shape, strict=True) if n > 1)
            return value.dtype, value.shape, moving, self.copies and (is_copied or value.roots)
        if isinstance(value, Ref):
            return Ref, getattr(self._contents(value, store), "kind", None)
        if isinstance(value, Items):
            return value.kind, len(value.items), value.maxlen
        return value.kind if isinstance(value, Entries) else (identity(value),)

    def _contents(self, ref: Ref, store: Store) -> Value:
        return options_of(unboxed(ref, store))[0]

    def cover(self, samples: Sequence[Sample], may_keep: bool = True) -> Value:
        """A value that `assign` can make equal to any of the samples."""
        first = samples[0][0]
        if may_keep and all(same(first, value) for value, _ in samples):
            return first
        groups: dict[object, list[Sample]] = {}
        for value, store in samples:
            for option in options_of(value):
                groups.setdefault(self.family(option, store), []).append((option, store))
        if len(groups) > MOST_OPTIONS:
            raise Unsupported(f"A value takes more than {MOST_OPTIONS} forms.", kind="limit")
        may_keep &= len(groups) == 1 or not self.copies
        options = tuple(self._cover_family(group, may_keep) for group in groups.values())
        return options[0] if len(options) == 1 else Union(self.scalar(np.uint8).text, options)

    def _cover_family(self, samples: Sequence[Sample], may_keep: bool) -> Value:
        values: list[Any] = [value for value, _ in samples]
        first = values[0]
        if may_keep and all(same(first, value) for value in values):
            return samples[0][0]
        if kind := number_kind(first):
            return self.scalar(kind, values)
        if isinstance(first, Array):
            return self.array(values)
        if isinstance(first, Ref):
            if (key := tuple(values)) not in self.boxes:
                contents = [(unboxed(value, store), store) for value, store in samples]
                sites = frozenset[Any]().union(*(each.sites for each in values))
                merged = frozenset(ref for each in values for ref in each.merged or (each,))
                self.boxes[key] = Ref(self.cover(contents, may_keep), sites, merged)
            return self.boxes[key]
        if isinstance(first, Compound):
            if self.copies and not first.can_be_copied:
                raise Unsupported("An array whose shape varies is kept from one round to the next.")
            for each in values:
                first.meet(each)
            own = [
                [(e.parts[at], s) for e, (_, s) in zip(values, samples, strict=True)]
                for at in range(len(first.parts))
            ]
            return replace(first, parts=tuple(self.cover(each, may_keep) for each in own))
        if isinstance(first, Items):
            items = tuple(
                self.cover(
                    [(each.items[at], s) for each, (_, s) in zip(values, samples, strict=True)],
                    may_keep,
                )
                for at in range(len(first.items))
            )
            return replace(first, items=items, frozen=any(each.frozen for each in values))
        if isinstance(first, Entries):
            entries = {
                key: self.cover(
                    [
                        (each.entries.get(key, ABSENT), s)
                        for each, (_, s) in zip(values, samples, strict=True)
                    ],
                    may_keep,
                )
                for key in {key: None for each in values for key in each.entries}
            }
            shuffled = any(each.shuffled or not in_order(each.entries, entries) for each in values)
            return replace(
                first, entries=entries, frozen=any(e.frozen for e in values), shuffled=shuffled
            )
        return self.opaque(first)

    def _position(self, target: Value, option: Value, store: Store) -> int | None:
        family = self.family(option, store)
        found = (
            at for at, each in enumerate(options_of(target)) if self.family(each, {}) == family
        )
        return next(found, None)

    def _pairs(self, target: Any, value: Any, store: Store) -> list[tuple[Value, Value]]:
        """The parts of two values of one family."""
        if isinstance(target, Ref):
            return [(target.initial, unboxed(value, store))]
        if isinstance(target, Compound):
            target.meet(value)
            return list(zip(target.parts, value.parts, strict=True))
        if isinstance(target, Items):
            return list(zip(target.items, value.items, strict=True))
        if isinstance(target, Entries):
            keys = {**target.entries, **value.entries}
            return [(target.entries.get(k, ABSENT), value.entries.get(k, ABSENT)) for k in keys]
        return []

    def _is_kept(self, target: Value, value: Value) -> bool:
        """Whether the target is the value itself, with no variables of its own."""
        return same(target, value) and target not in self.boxes.values()

    def owns(self, target: Value) -> bool:
        """Whether this holder has made the number or array, and so may assign to it."""
        return True

    def fits(self, target: Value, value: Value, store: Store) -> bool:
        if self._is_kept(target, value):
            return True
        for option in options_of(value):
            if (at := self._position(target, option, store)) is None:
                return False
            own = options_of(target)[at]
            if self._is_kept(own, option):
                continue
            if isinstance(own, Const) or not self.owns(own):
                return False
            if getattr(option, "frozen", False) and not getattr(own, "frozen", False):
                return False
            if (
                isinstance(own, Entries)
                and isinstance(option, Entries)
                and not own.shuffled
                and (option.shuffled or not in_order(option.entries, own.entries))
            ):
                return False
            if not all(self.fits(a, b, store) for a, b in self._pairs(own, option, store)):
                return False
        return not isinstance(target, Union) or self.owns(target)

    def assign(self, target: Value, value: Value, store: Store) -> None:
        """The value must fit."""
        code = self.code
        if self._is_kept(target, value) or not self.owns(target):
            return
        if isinstance(value, Union):
            for at, option in enumerate(value.options):
                with code.braces(f"if ({value.tag} == {at})"):
                    self.assign(target, option, store)
            return
        if isinstance(target, Union):
            position = self._position(target, value, store)
            assert position is not None
            code.emit(f"{target.tag} = {position};")
            self.assign(target.options[position], value, store)
        elif isinstance(target, Scalar):
            code.emit(f"{target.text} = {text_of(value)};")
        elif isinstance(target, Array):
            assert isinstance(value, Array)
            variable = target.text if target.text in code.variables else None
            with code.into(code.reserve(only_for=variable)):
                self._assign_array(target, value)
        else:
            for own, part in self._pairs(target, value, store):
                self.assign(own, part, store)

    def _assign_array(self, target: Array, value: Array) -> None:
        self.code.emit(f"{target.text} = {value.text};")


class Copier(Holder):
    """Holds copies of arrays, since a loop's next round overwrites those that this one made."""

    copies = True
    is_read_again = True

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.made: set[str] = set()

    def variable(self, dtype: Dtype, count: int | None) -> str:
        token = self.code.variable(dtype, count)
        self.code.variables[token].is_carried = True
        return token

    def buffer(self, samples: Sequence[Array]) -> Buffer:
        return Buffer(frozen=True, sources=frozenset(r for each in samples for r in each.roots))

    def copies_array(self, array: Array) -> bool:
        """What is on the heap stays where it is."""
        return not (array.roots and all(root.pool for root in array.roots))

    def scalar(self, kind: type, samples: Sequence[Value] = ()) -> Scalar:
        self.made.add(text := self.variable(np.dtype(kind), None))
        return Scalar(kind, text)

    def array(self, samples: Sequence[Array]) -> Array:
        first = samples[0]
        if not self.copies_array(first):
            self.made.add((pointer := super().array(samples)).text)
            self.code.variables[pointer.text].is_carried = True
            return pointer
        self.made.add(text := self.variable(first.dtype, first.size))
        return Array(
            first.dtype, first.shape, dense_strides(first), text, frozenset({self.buffer(samples)})
        )

    def owns(self, target: Value) -> bool:
        if isinstance(target, Scalar | Array | Union):
            return (target.tag if isinstance(target, Union) else target.text) in self.made
        return not isinstance(target, Ref) or target in self.boxes.values()

    def _assign_array(self, target: Array, value: Array) -> None:
        if not self.copies_array(target):
            super()._assign_array(target, value)
            return
        is_grid = sum(length > 1 for length in value.shape) > 1 and value.dtype.kind == "f"
        if self.is_read_again and is_grid and not value.has_strides(target.strides):
            # A dense copy of it would be summed in another order.
            raise Unsupported("A slice with gaps cannot be kept.", "Keep a copy() of it.")
        copy_array(self.code, target, value)

    def assign_at_once(self, pairs: Sequence[tuple[Value, Value]], store: Store) -> None:
        """A value that lies in one of the targets is moved aside first."""
        pairs = [(target, value) for target, value in pairs if not self._is_kept(target, value)]
        written = {m for t, _ in pairs for p in parts(t, {}) if self.owns(p) for m in _marks(p)}
        staged = []
        for target, value in pairs:
            if any(mark in written for part in parts(value, store) for mark in _marks(part)):
                aside = Copier(self.code)
                copy = aside.cover([(value, store)], may_keep=False)
                aside.assign(copy, value, store)
                value = copy
            staged.append((target, value))
        for target, value in staged:
            self.assign(target, value, store)


def _marks(value: Value) -> Iterable[object]:
    if isinstance(value, Array):
        return value.roots
    if isinstance(value, Scalar | Union):
        return (value.tag if isinstance(value, Union) else value.text,)
    return ()


def address(array: Array, index: Sequence[str]) -> str:
    """An element. As in broadcasting, the index may have more axes, and longer ones."""
    own = index[len(index) - len(array.shape) :]
    terms = [
        at if stride == 1 else f"{at} * {stride}"
        for at, stride, length in zip(own, array.strides, array.shape, strict=True)
        if length > 1 and stride and at != "0"
    ]
    return f"{array.text}[{' + '.join(terms) or 0}]"


def loops(shape: Sequence[int], letter: str = "i") -> tuple[str, list[str]]:
    """The head of a statement that runs once for each index of a shape, and that index."""
    index = ["0" if length == 1 else f"{letter}{axis}" for axis, length in enumerate(shape)]
    heads = [
        f"for (int64_t {at} = 0; {at} < {length}; {at}++) "
        for at, length in zip(index, shape, strict=True)
        if length != 1
    ]
    return "".join(heads), index


def copy_array(code: Code, target: Array, value: Array) -> None:
    """Both have one shape and dtype, and do not overlap."""
    dense = dense_strides(target)
    if target.has_strides(dense) and value.has_strides(dense):
        code.emit(f"memcpy({target.text}, {value.text}, {value.size * value.dtype.itemsize});")
    else:
        head, index = loops(value.shape)
        code.emit(f"{head}{address(target, index)} = {address(value, index)};")
