"""What an operation is given: a flow, with the means to call, look into and fold values."""

import enum
import functools
import itertools
import math
import types
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate import attributes, calls, queues, records, texts
from shmvec.translate.errors import Exit, Unsupported
from shmvec.translate.flow import Flow
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import DICTS, Handle
from shmvec.translate.merging import copy_array
from shmvec.translate.operations.table import FUNCTIONS
from shmvec.translate.places import Place
from shmvec.translate.survey import Survey
from shmvec.translate.values import (
    ABSENT,
    UNSEEN,
    Array,
    Bound,
    Buffer,
    Compound,
    Const,
    Entries,
    Items,
    Live,
    Namespace,
    Native,
    Origins,
    Queue,
    Ref,
    Rng,
    Scalar,
    Span,
    Union,
    Value,
    c_strides,
    options_of,
    parts,
    same,
)

if TYPE_CHECKING:
    from shmvec.translate.core import Core

MOST_ITEMS = 4096
_MOST_COMBINATIONS = 32
_MOST_PLACES = 32  # in a list of the state that is off the heap
_LARGEST_ARRAY = 1 << 26


class Unknown(Exception):
    """A value is not a constant."""


class Context(Flow):
    def __init__(self, survey: Survey, exits: dict[Exit, int], core: "Core | None") -> None:
        super().__init__(survey, exits)
        self.core = core
        self.depth = 0
        self.blames_user = False
        self.site: Hashable = None
        """The expression that is being translated, with the calls that have led to it."""
        self.made: set[str] = set()
        """The variables with objects that this call has put on the heap."""
        self.sums: dict[str, dict[Any, int]] = {}
        """For an integer's variable, what it is the sum of."""

    def demand(self, value: Value) -> None:
        access.demand(self, value)

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Value:
        """As `function(*args, **kwargs)`. Each of them is a value, or a constant object."""
        named = {name: self.lift(each) for name, each in kwargs.items()}
        return calls.call(self, self.lift(function), [self.lift(each) for each in args], named)

    def truth(self, value: Value) -> Value:
        """A `bool`."""
        return value if isinstance(value, Scalar) and value.kind is bool else self.call(bool, value)

    def load(self, place: Place) -> Value:
        value = self.read(place)
        if not self.has_left:
            self.survey.read_in_c.update((place, place.node))
        if isinstance(value, Queue) and self.survey.use(place).may_be_missing:
            length = self.survey.use(place).length
            self.leave_if(f"{length} < 0", f"`{place.name}` is not a list yet.", "rare")
        if any(same(each, UNSEEN) for each in options_of(value)):
            return self.split(value, functools.partial(_seen, place))
        return access.opened(self, value) if place.is_heap else value

    def present(self, value: Value, otherwise: Callable[[], Value]) -> Value:
        """The value, unless it is absent."""
        if not any(option is ABSENT or _is_absent(option) for option in options_of(value)):
            return value
        return self.split(value, lambda each: otherwise() if _is_absent(each) else each)

    # Constants

    def known(self, value: Value) -> Any:
        """The object that the value surely is. Raises `Unknown`."""
        value = self.contents(value)
        if isinstance(value, Const):
            return value.value
        if isinstance(value, Array) and value.contents is not None:
            if all(root.pristine for root in value.roots):
                return value.contents
        elif isinstance(value, Items) and issubclass(value.kind, tuple | list):
            items = [self.known(each) for each in value.items]
            return value.kind(*items) if hasattr(value.kind, "_fields") else value.kind(items)
        raise Unknown

    def is_known(self, value: Value) -> bool:
        try:
            self.known(value)
        except Unknown:
            return False
        return True

    def origins_of(self, values: Sequence[Value]) -> Origins:
        found: frozenset[Any] = frozenset()
        for part in (part for value in values for part in parts(value, self.store)):
            if part.origins is not None:
                found |= part.origins
            elif isinstance(part, Span):
                if (own := self.origins_of(part.bounds)) is None:
                    return None
                found |= own
            elif (
                not isinstance(part, Const | Items | Ref)
                and getattr(part, "contents", None) is None
            ):
                return None
        return found

    def static(self, value: Value, what: str = "This argument") -> Any:
        """The object, where C needs to know it. A parameter becomes a constant for that."""
        if isinstance(value, Live) and issubclass(value.node.kind, tuple | list):
            return value.node.kind(self.static(each, what) for each in self.items(value))
        try:
            return self.known(value)
        except Unknown:
            self.pin(self.origins_of([value]))
            if isinstance(value, Items) and value.kind is tuple:
                return tuple(self.static(each, what) for each in value.items)
            if isinstance(value, Scalar) and (guess := self.survey.guesses.get(value.text)):
                self.leave_if(f"{value.text} != {guess}", f"{what} has changed.", "rare")
                return value.kind(guess)
            raise Unsupported(f"{what} must be the same in every step and every env.") from None

    def lift(self, obj: Any) -> Value:
        """The value for an object that is made anew each time."""
        if isinstance(obj, Value):
            return obj
        if records.is_array(obj):
            table = self.survey.tables.constant(obj, Buffer())
            assert isinstance(table, Array)
            fresh = self.allocate(obj.dtype, obj.shape, table.strides)
            with self.code.into(self.code.reserve(only_for=fresh.text)):
                copy_array(self.code, fresh, table)
            fresh.contents = table.contents
            return fresh
        if texts.is_text(obj):
            return texts.constant(self.survey.tables, obj)
        if records.is_tuple(obj) or type(obj) is list:
            items = Items(type(obj), tuple(map(self.lift, obj)))
            return Ref(items) if type(obj) is list else items
        if (
            records.is_data(obj)
            or type(obj) is int
            or isinstance(obj, types.FunctionType)
            or id(obj) in FUNCTIONS
        ):
            return Const(obj)
        raise Unsupported(f"A {type(obj).__name__} is not translated.")

    def fold(self, function: Any, args: Sequence[Value], kwargs: dict[str, Value]) -> Value | None:
        """The result of a pure function, if the arguments are constants and it is a new object."""
        try:
            objects = [self.known(each) for each in args]
            named = {name: self.known(each) for name, each in kwargs.items()}
        except Unknown:
            return None
        try:
            with warnings.catch_warnings(), np.errstate(all="raise", under="ignore"):
                warnings.simplefilter("error")
                result = function(*objects, **named)
        except Exception:
            return None
        given = [p for v in (*args, *kwargs.values()) for p in parts(v, self.store)]
        if not _is_new(result, any(isinstance(part, Ref | Array) for part in given)):
            return None
        return self.lift(result)

    # Arrays

    def allocate(self, dtype: Any, shape: Sequence[int], strides: Any = None) -> Array:
        shape, dtype = tuple(map(int, shape)), np.dtype(dtype)
        if math.prod(shape) * dtype.itemsize > _LARGEST_ARRAY:
            raise Unsupported("An array has more than 64 MiB.", kind="limit")
        variable = self.code.variable(dtype, math.prod(shape))
        return Array(dtype, shape, strides or c_strides(shape), variable, frozenset({Buffer()}))

    def remember(self, pointer: str, count: int | str) -> None:
        """Must come before a write that may be to the state, so that it can be undone."""
        self.code.emit(f"shmvec_remember(call, {pointer}, {count} * sizeof *{pointer});")

    # Containers

    def kind_of(self, value: Value) -> type:
        """The Python type of a value that is not a `Union`."""
        value = options_of(self.contents(value))[0]
        if isinstance(value, Scalar | Items | Entries | Span | Compound):
            return value.kind
        if isinstance(value, Const):
            return type(value.value)
        if isinstance(value, Live):
            return value.node.kind
        if isinstance(value, Namespace):
            raise Unsupported("Of this object, only calls of its methods are translated.")
        if isinstance(value, Queue) and value.place.container:
            return value.place.container[0]
        return _KINDS.get(type(value), object)

    def items(self, value: Value, count: int | None = None) -> list[Value]:
        """What iterating over it gives, where their number is fixed, or expected to be `count`."""
        inner = self.contents(value)
        if isinstance(inner, Live) and inner.node.kind in (list, set, deque, *DICTS):
            lengths = set(map(len, inner.node.objects))
            if inner.node.kind is set or len(lengths) > 1 or max(lengths) > _MOST_PLACES:
                self.demand(inner)
        if isinstance(inner, Handle) and not access.is_instance(inner):
            return access.items(self, inner, count)
        if isinstance(inner, Compound) and not isinstance(inner, Handle):
            return inner.unpacked(self, count)
        if isinstance(inner, Items):
            return list(inner.items)
        if isinstance(inner, Queue):
            return queues.items(self, inner)
        if isinstance(inner, Array) and inner.shape and inner.shape[0] <= MOST_ITEMS:
            return [self.call(np.ndarray.__getitem__, inner, at) for at in range(inner.shape[0])]
        if isinstance(inner, Live) and inner.node.kind in (list, tuple, deque):
            count = self.static(self.load(inner.node.place("length")), "The length of a list")
            if count <= MOST_ITEMS:
                return [self.load(inner.node.place("item", at)) for at in range(count)]
        if isinstance(inner, Live | Handle) and attributes.has_special(self, inner, "__iter__"):
            return self.items(self.call(attributes.special(self, inner, "__iter__")))
        if issubclass(self.kind_of(value), dict):
            return [self.lift(key) for key in self.entries(value)]
        if isinstance(inner, Span) and inner.kind is range:
            inner = Const(range(*(self.static(each, "A range") for each in inner.bounds)))
        if isinstance(inner, Const) and isinstance(
            inner.value, range | str | frozenset | enum.EnumMeta
        ):
            found = list(itertools.islice(inner.value, MOST_ITEMS + 1))
            if len(found) <= MOST_ITEMS:
                return [self.lift(each) for each in found]
        raise Unsupported(f"Going through this {self.kind_of(value).__name__} is not translated.")

    def entries(self, value: Value, exact: bool = True) -> dict[Any, Value]:
        """What a dict holds. Unless it must be `exact`, a value may be absent, or out of order."""
        inner = self.contents(value)
        if isinstance(inner, Live) and issubclass(inner.node.kind, dict):
            keys = self.static(self.load(inner.node.place("keys")), "The keys of a dict")
            return {key: self.load(inner.node.place("item", key)) for key in keys}
        if isinstance(inner, Handle) and inner.kind in DICTS:
            return access.entries(self, inner, exact)
        if not isinstance(inner, Entries):
            raise Unsupported(f"A dict is needed here, not a {self.kind_of(value).__name__}.")
        entries = {key: each for key, each in inner.entries.items() if not _is_absent(each)}
        optional = any(_is_absent(o) for each in entries.values() for o in options_of(each))
        if exact and (optional or inner.shuffled):
            raise Unsupported("The keys of this dict vary, and are needed here.")
        return entries

    def resolve(self, values: Sequence[Value], use: Callable[[list[Value]], Value | None]) -> Value:
        """As `split`, for several values.

        Where that would take too many arms, only values that are all of one type stay in C.
        """
        unions = list({v: None for v in values if isinstance(self.contents(v), Union)})
        if not unions:
            return use(list(values)) or Const(None)
        first = unions[0]
        sizes = [len(options_of(self.contents(each))) for each in unions]
        is_crowded = math.prod(sizes) > _MOST_COMBINATIONS and len(unions) > 2

        def chosen(option: Value) -> Value:
            replaced = {first: option}
            for other in unions[1:] if is_crowded else ():
                if isinstance(other, Union):
                    replaced[other] = self._like(other, option)
            return self.resolve([replaced.get(each, each) for each in values], use)

        return self.split(first, chosen)

    def _like(self, union: Union, wanted: Value) -> Value:
        for at, option in enumerate(union.options):
            if all(getattr(option, n, None) == getattr(wanted, n, None) for n in ("kind", "dtype")):
                self.leave_if(f"{union.tag} != {at}", "Many values of mixed types meet.", "rare")
                return option
        return union


_KINDS: dict[type, type] = {
    Array: np.ndarray,
    Rng: np.random.Generator,
    Bound: types.MethodType,
    Native: types.FunctionType,
}


def _seen(place: Place, value: Value) -> Value:
    if same(value, UNSEEN):
        raise Unsupported(f"`{place.name}` has a text that is new to C.", kind="rare")
    return value


def _is_absent(value: Value) -> bool:
    return isinstance(value, Const) and value.value is ABSENT.value


def _is_new(result: Any, could_alias: bool) -> bool:
    """The arrays that a folded function is given are read-only, and so are their views."""
    if isinstance(result, tuple | list):
        return (
            len(result) <= MOST_ITEMS and not could_alias and all(_is_new(e, False) for e in result)
        )
    if isinstance(result, np.ndarray):
        return bool(result.flags.writeable) and (records.is_array(result) or texts.is_text(result))
    return records.is_data(result) or type(result) is int
