"""What a program takes and gives: the action, and the observation, reward, flags and info."""

import functools
import operator
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from shmvec._binding import ffi, lib
from shmvec.batching.trees import FIXED_SIZE, Path, Space, Tree, in_batch_order
from shmvec.translate import arrays
from shmvec.translate.code import Code
from shmvec.translate.context import Context
from shmvec.translate.errors import Raises, Refusal, Unsupported
from shmvec.translate.ragged import Ragged
from shmvec.translate.records import Keeper, Record, detached
from shmvec.translate.values import (
    ABSENT,
    Array,
    Compound,
    Const,
    Entries,
    Items,
    Live,
    Ref,
    Scalar,
    Union,
    Value,
    c_strides,
    number_kind,
    parts,
    same,
    text_of,
)


def _tree(space: Space) -> Tree:
    tree = Tree(space)
    for leaf in tree.spaces:
        if type(leaf) not in FIXED_SIZE:
            raise Refusal(f"A {type(leaf).__name__} space is not translated.")
    return tree


def require_fixed_size(*both: Space) -> None:
    for space in both:
        _tree(space)


def _member(record: Record, name: str, dtype: Any, shape: Any) -> Array:
    text = record.add(name, np.dtype(dtype), int(np.prod(shape)))
    return Array(np.dtype(dtype), tuple(shape), c_strides(shape), text, frozenset())


class Actions:
    """The forms of action that C takes. Each gives every leaf of the space one type."""

    def __init__(self, space: Space) -> None:
        self.tree, self.record = _tree(in_batch_order(space)), Record("action")
        choices = [self._kinds(leaf) for leaf in self.tree.spaces]
        count = max(map(len, choices))
        self.forms = [tuple(own[min(at, len(own) - 1)] for own in choices) for at in range(count)]
        """For each leaf, a NumPy type, or `int`."""
        self.members = [
            {kind: _member(self.record, "leaf", kind, leaf.shape) for kind in own}
            for leaf, own in zip(self.tree.spaces, choices, strict=True)
        ]
        self.declaration = self.record.close()

    @staticmethod
    def _kinds(leaf: Any) -> list[type]:
        usual: list[type] = (
            [np.float64, np.float32] if leaf.dtype.kind == "f" else [np.int64, np.int32]
        )
        usual += [int] if isinstance(leaf, spaces.Discrete) else []
        return list(dict.fromkeys([leaf.dtype.type, *usual]))

    def value(self, cx: Context) -> Value:
        """As Gymnasium's `iterate` gives it."""

        def boxed(part: Any) -> Value:
            if isinstance(part, dict):
                return Ref(Entries({key: boxed(each) for key, each in part.items()}))
            return cx.lift(tuple(map(boxed, part)) if isinstance(part, tuple) else part)

        def in_form(kinds: tuple[type, ...]) -> Value:
            leaves = []
            for members, kind in zip(self.members, kinds, strict=True):
                member = members[kind]
                is_array = bool(member.shape)
                leaves.append(
                    arrays.copy(cx, member) if is_array else cx.scalar(kind, f"{member.text}[0]")
                )
            return boxed(self.tree.build(leaves))

        arms = [functools.partial(in_form, kinds) for kinds in self.forms]
        return cx.switch([(f"call->action_form == {at}", arm) for at, arm in enumerate(arms)])


@dataclass
class Column:
    """A value that reaches the caller in the info. One key has a column for each of its types."""

    path: Path
    form: Value | None
    """None marks a dict, whose entries have columns of their own."""
    record: Record
    offset: int = 0
    """In the result struct."""

    @property
    def layout(self) -> tuple[Any, tuple[int, ...]] | None:
        """The dtype and shape, if it is a plain number or array."""
        if isinstance(self.form, Scalar):
            return np.dtype(self.form.kind), ()
        if isinstance(self.form, Array) and self.form.is_contiguous:
            return self.form.dtype, self.form.shape
        return None


class _Giver(Keeper):
    is_read_again = False


class Results:
    """The result struct of one pass."""

    def __init__(self, space: Space) -> None:
        self.tree, self._space = _tree(space), space
        self.record = Record("result", ("shmvec_outcome outcome;", ffi.sizeof("shmvec_outcome")))
        self.leaves = [
            _member(self.record, "obs", each.dtype, each.shape) for each in self.tree.spaces
        ]
        self.columns: list[Column] = []
        self.final: Column | None = None
        """The observation that ends an episode, with the types that the wrappers gave it."""

    def give_step(self, cx: Context, items: list[Value]) -> None:
        if len(items) != 5:
            raise Raises("ValueError")
        obs, reward, terminated, truncated, info = items
        obs = _plain(cx, obs, self._space)
        flags = [
            text_of(cx.split(each, functools.partial(_flag, cx)))
            for each in (terminated, truncated)
        ]
        cx.code.emit(
            f"result->outcome.reward = {text_of(cx.call(float, reward))};",
            f"result->outcome.terminated = {flags[0]};",
            f"result->outcome.truncated = {flags[1]};",
        )
        final = detached(obs, cx.store)
        self.final = self._column(cx.code, ("final_obs",), final, "final")
        with cx.code.braces(f"if ({flags[0]} || {flags[1]})"):
            assert self.final.form
            _Giver(cx.code, self.final.record, "").assign(self.final.form, final, {})
        self.give_reset(cx, [obs, info])

    def give_reset(self, cx: Context, items: list[Value]) -> None:
        if len(items) != 2:
            raise Raises("ValueError")
        obs, info = _plain(cx, items[0], self._space), items[1]
        for path, target in zip(self.tree.paths, self.leaves, strict=True):
            leaf = functools.reduce(functools.partial(cx.call, operator.getitem), path, obs)
            cx.split(cx.call(np.asarray, leaf), functools.partial(_give_leaf, cx, target))
        cx.code.emit("memset(result->outcome.present, 0, sizeof result->outcome.present);")
        cx.split(info, lambda each: self._give_entries(cx, (), each))

    def _give_entries(self, cx: Context, path: Path, info: Value) -> None:
        for key, value in cx.entries(info, exact=False).items():
            if key in ("final_obs", "final_info") or not isinstance(key, str) or key[:1] == "_":
                raise Unsupported(f"The info's key {key!r} is not translated.")
            cx.split(value, functools.partial(self._give_entry, cx, (*path, key)))

    def _give_entry(self, cx: Context, path: Path, value: Value) -> None:
        if same(value, ABSENT):
            return
        if not issubclass(cx.kind_of(value), dict) and (plain := _plain(cx, value)) is not value:
            cx.split(plain, functools.partial(self._give_entry, cx, path))
            return
        kept = None if issubclass(cx.kind_of(value), dict) else detached(value, cx.store)
        for column in self.columns:
            if column.path == path and (column.form is None) == (kept is None):
                keeper = _Giver(cx.code, column.record, "")
                if not (column.form and kept) or keeper.fits(column.form, kept, {}):
                    break
        else:
            if len(self.columns) == lib.SHMVEC_MAX_COLUMNS:
                raise Unsupported(f"The info has more than {len(self.columns)} keys.", kind="limit")
            column = self._column(cx.code, path, kept, f"column_{len(self.columns)}")
            self.columns.append(column)
        word, bit = divmod(next(at for at, each in enumerate(self.columns) if each is column), 64)
        cx.code.emit(f"result->outcome.present[{word}] |= 1ull << {bit};")
        if column.form and kept:
            _Giver(cx.code, column.record, "").assign(column.form, kept, {})
        else:
            self._give_entries(cx, path, value)

    @staticmethod
    def _column(code: Code, path: Path, value: Value | None, name: str) -> Column:
        record = Record(name)
        return Column(path, value and _Giver(code, record, path[-1]).form([value]), record)

    def close(self) -> tuple[list[str], list[str]]:
        """Gives the declarations, and the lines with which a function finds the columns."""
        declarations, prologue, homes = [], [], []
        for column in (*self.columns, *([self.final] if self.final else [])):
            if column.record.members:
                name = column.record.name
                declarations += column.record.close()
                home = self.record.add(name, np.dtype(np.uint64), column.record.size // 8)
                prologue.append(f"{name}_record *{name} = (void *){home};")
                homes.append((column, home))
        declarations += self.record.close()
        for column, home in homes:
            column.offset = self.record.members[home].offset
        return declarations, prologue


def _flag(cx: Context, value: Value) -> Value:
    """A batch takes the element of a list, and not its truth."""
    if not (number_kind(value) or isinstance(value, Array) or same(value, Const(None))):
        raise Unsupported(f"A {cx.kind_of(value).__name__} as a flag is not translated.")
    return cx.truth(value)


def _plain(cx: Context, value: Value, space: Any = None) -> Value:
    """A copy that has fixed lengths, and is neither on the heap nor one of the env's containers."""
    if not any(isinstance(part, Compound | Live) for part in parts(value, cx.store)):
        return value
    if isinstance(cx.contents(value), Union):
        return cx.split(value, lambda each: _plain(cx, each, space))
    kind, shape, inner = (
        cx.kind_of(value),
        getattr(space, "shape", None),
        getattr(space, "spaces", None),
    )
    if isinstance(value, Ragged):
        return value.settled(cx, shape)
    if kind in (dict, OrderedDict):
        entries = cx.entries(value, exact=False).items()
        own = inner if isinstance(inner, dict) else {}
        return Entries({key: _plain(cx, each, own.get(key)) for key, each in entries}, kind=kind)
    if kind is list or issubclass(kind, tuple):
        items = cx.items(value, shape[0] if shape else None)
        subspaces = (
            inner if isinstance(inner, tuple) and len(inner) == len(items) else [None] * len(items)
        )
        return Items(kind, tuple(map(functools.partial(_plain, cx), items, subspaces)))
    raise Unsupported(f"A result with this {kind.__name__} in it is not translated.")


def _give_leaf(cx: Context, target: Array, leaf: Value) -> None:
    assert isinstance(leaf, Array)
    if leaf.shape != target.shape or not np.can_cast(leaf.dtype, target.dtype, "same_kind"):
        raise Raises(
            f"an error, as an observation of {leaf.dtype} {leaf.shape} is not of its space"
        )
    arrays.put(cx, target, leaf)
