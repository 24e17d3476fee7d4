"""What the translator knows of a Python value: its type and structure, and the C that holds it."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate.errors import Unsupported

if TYPE_CHECKING:
    from shmvec.translate.context import Context
    from shmvec.translate.heap.pools import Pool
    from shmvec.translate.places import Node, Place
    from shmvec.translate.records import Record

Dtype = np.dtype[Any]
Shape = tuple[int, ...]
Origins = frozenset[Any] | None
"""The parameters and loops that a value follows from alone. Pinning them makes it a constant."""
Formula = Callable[[Sequence[str]], str]
"""Gives the C for the element of an array at an index."""

C_TYPES: dict[Dtype, str] = {
    np.dtype(np.bool_): "bool",
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
    **{np.dtype(f"{u}int{n}"): f"{u}int{n}_t" for u in ("", "u") for n in (8, 16, 32, 64)},
}
PYTHON_NUMBERS = (bool, int, float)
NUMBERS = frozenset({*PYTHON_NUMBERS, *(dtype.type for dtype in C_TYPES)})
serials = itertools.count()


class Value:
    """Values never change, but for notes that only make them better known."""

    origins: Origins = None


@dataclass(eq=False)
class Const(Value):
    """An immutable object, or a function, class or module, which is the same in every env."""

    value: Any


@dataclass(eq=False)
class Scalar(Value):
    kind: type
    """One of `NUMBERS`. An `int` has 64 bits; a larger one is Python's business."""
    text: str
    origins: Origins = None


@dataclass(eq=False)
class Buffer:
    """The memory behind an array and its views."""

    place: "Place | None" = None
    frozen: bool = False
    """C holds a copy where Python has a second name, so a write would not reach both."""
    pristine: bool = True
    item_of: "Place | None" = None
    """The queue that it is a copy from."""
    settled: bool = False
    """It is frozen, and is filled in one place only."""
    pool: "Pool | None" = None
    """It is on the heap."""
    site: Hashable = None
    """The expression that has made it."""
    shape: Shape | None = None
    """That of the array which the site gave."""
    sources: "frozenset[Buffer]" = frozenset()
    """What it is a copy of, where Python has no copy."""
    serial: int = field(default_factory=lambda: next(serials))


@dataclass(eq=False)
class Array(Value):
    dtype: Dtype
    shape: Shape
    strides: Shape
    """In elements."""
    text: str
    """A pointer to the element whose indices are all 0."""
    roots: frozenset[Buffer]
    """It lies in one of these."""
    contents: Any = None
    """An equal `ndarray`, for as long as the roots are pristine."""
    origins: Origins = None
    formula: tuple[int, Formula] | None = None
    """Computes an element afresh, for as long as the code's epoch is this one."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        return self.has_strides(c_strides(self.shape))

    def has_strides(self, strides: Shape) -> bool:
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, strides, strict=True)
        )


@dataclass(eq=False)
class Items(Value):
    """A tuple, or what a list holds. Only a list behind a `Ref` can change."""

    kind: type
    items: tuple[Value, ...]
    frozen: bool = False
    home: "Place | None" = None
    """The place in the state that it was read from."""
    maxlen: int | None = None


@dataclass(eq=False)
class Entries(Value):
    """What a dict holds. A key that may be missing has `ABSENT` among its options."""

    entries: dict[Any, Value]
    frozen: bool = False
    shuffled: bool = False
    """The order of the keys is not known."""
    kind: Any = dict
    home: "Place | None" = None


@dataclass(eq=False)
class Ref(Value):
    """A list or dict that this call has made. Once it changes, its contents are in the store."""

    initial: Value
    sites: frozenset[Hashable] = frozenset()
    """The expressions that may have made it."""
    merged: frozenset["Ref"] = frozenset()
    """Those that it may be, if it stands for several where paths have met."""
    serial: int = field(default_factory=lambda: next(serials))


@dataclass(eq=False)
class Union(Value):
    """One of several values of different types."""

    tag: str
    options: tuple[Value, ...]


@dataclass(eq=False)
class Live(Value):
    """An object that exists between calls, one in each env."""

    node: "Node"


@dataclass(eq=False)
class Queue(Value):
    """A list or deque in the state, whose length or items change."""

    place: "Place"
    generation: Buffer
    """Is frozen when the place is given another list."""


@dataclass(eq=False)
class Rng(Value):
    text: str
    """A `shmvec_rng *`."""
    home: "Place | None" = None


@dataclass(eq=False)
class Compound(Value):
    """A value that is held in a few others. Those of one family have parts of the same types."""

    parts: tuple[Value, ...]

    can_be_copied = True

    @property
    def kind(self) -> type:
        raise NotImplementedError

    @property
    def family(self) -> Hashable:
        raise NotImplementedError

    def meet(self, other: "Compound") -> None:
        """Comes before both are held in the same variables."""

    def settled(self, cx: "Context") -> Value:
        """In a form that can outlive the call."""
        return self

    def unpacked(self, cx: "Context", count: int | None) -> list[Value]:
        raise Unsupported(f"Going through this {self.kind.__name__} is not translated.")

    def read(self, record: "Record", memory: Any, row: int) -> Any:
        raise NotImplementedError

    def write(self, record: "Record", memory: Any, obj: Any, row: int) -> bool:
        raise NotImplementedError


@dataclass(eq=False)
class Bound(Value):
    function: Value
    receiver: Value


@dataclass(eq=False)
class Span(Value):
    """A `range` or `slice` with bounds that are not all constant."""

    kind: type
    bounds: tuple[Value, Value, Value]


@dataclass(eq=False)
class Native(Value):
    """A function of the translator's own, which takes the context and then values."""

    run: Callable[..., Value]


@dataclass(eq=False)
class Namespace(Value):
    """An object of the translator's own, of which only attributes can be read."""

    attribute: Callable[[str], Value]


class Marker:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


MISSING = Marker("nothing")
ABSENT = Const(MISSING)
"""In place of a variable, attribute or key that does not exist."""
LOST = Const(Marker("a list or dict that was merged with another"))
UNSEEN = Const(Marker("a text that only Python has"))
"""In the state, in place of a text that the translation never met."""
NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


def c_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def c_type(kind: Any) -> str:
    try:
        return C_TYPES[np.dtype(kind)]
    except KeyError:
        raise Unsupported(f"Numbers of the type {np.dtype(kind)} are not translated.") from None


def is_number(obj: Any) -> bool:
    return type(obj) in NUMBERS and (type(obj) is not int or -(2**63) <= obj < 2**63)


def number_kind(value: Value) -> type | None:
    if isinstance(value, Const):
        return type(value.value) if is_number(value.value) else None
    return value.kind if isinstance(value, Scalar) else None


def literal(number: Any) -> str:
    if isinstance(number, bool | np.bool_):
        return "true" if number else "false"
    if isinstance(number, int | np.integer):
        whole = int(number)
        if whole == -(2**63):
            return "INT64_MIN"
        digits = f"{whole}{'u' if whole >= 2**63 else ''}"
        return f"({digits})" if whole < 0 else digits
    real = abs(float(number))
    digits = (
        repr(real) if math.isfinite(real) else "(double)INFINITY" if real > 0 else "(double)NAN"
    )
    signed = f"(-{digits})" if math.copysign(1, number) < 0 else digits
    return f"(float){signed}" if isinstance(number, np.float32) else signed


def text_of(value: Value) -> str:
    """The C for a number."""
    if isinstance(value, Scalar):
        return value.text
    if isinstance(value, Const) and is_number(value.value):
        return literal(value.value)
    raise Unsupported("A number is needed here.")


def identity(value: Value) -> object:
    """Equal for two values that are surely the same to Python."""
    if isinstance(value, Const):
        obj = value.value
        if isinstance(obj, int | float | str | bytes | np.generic | np.dtype | range):
            return type(obj), repr(obj)
        return id(obj)
    if isinstance(value, Live):
        return value.node
    if isinstance(value, Queue):
        return value.place, value.generation
    return value.text if isinstance(value, Rng) else value


def same(a: Value, b: Value) -> bool:
    return a is b or (type(a) is type(b) and identity(a) == identity(b))


def options_of(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Union):
        return tuple(each for option in value.options for each in options_of(option))
    return (value,)


def in_order(keys: Iterable[Any], among: Iterable[Any]) -> bool:
    rest = iter(among)
    return all(key in rest for key in keys)


def parts(value: Value, store: dict[Any, Value]) -> Iterator[Value]:
    """The value and all that it contains."""
    yield value
    inner: Any = ()
    if isinstance(value, Union):
        inner = value.options
    elif isinstance(value, Items):
        inner = value.items
    elif isinstance(value, Entries):
        inner = value.entries.values()
    elif isinstance(value, Ref):
        inner = (store.get(value, value.initial),)
    elif isinstance(value, Bound):
        inner = (value.receiver,)
    elif isinstance(value, Compound):
        inner = value.parts
    for each in inner:
        yield from parts(each, store)


def makers_of(roots: Iterable[Buffer]) -> tuple[list["Place"], set[Hashable]]:
    """The places and expressions that the arrays come from, unless they are on the heap."""
    places, sites = [], set()
    for root in (each for each in roots if not each.pool):
        further = makers_of(root.sources)
        places += [*further[0], *([root.place] if root.place else [])]
        sites |= further[1] | ({root.site} if root.site else set())
    return places, sites


def model(array: Array, fill: Any = 1) -> Any:
    """An `ndarray` with the same layout, to ask NumPy what it would do."""
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True) if n]
    below, above = -sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    memory, size = np.full(below + above + 1, fill, array.dtype), array.dtype.itemsize
    strides = [stride * size for stride in array.strides]
    return np.ndarray(array.shape, array.dtype, memory, below * size, strides)


def strides_of(array: Any) -> Shape:
    """In elements, and C's wherever that makes no difference."""
    if array.flags.c_contiguous:
        return c_strides(array.shape)
    return tuple(stride // array.itemsize for stride in array.strides)


def dense_strides(array: Array) -> Shape:
    """Those of a copy that keeps the order of the axes in memory."""
    if array.is_contiguous or len(array.shape) < 2:
        return c_strides(array.shape)
    return strides_of(np.empty_like(model(array)))
