"""What operations on arrays share: making them, reading their elements, and writing into them."""

import enum
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate.errors import Mixed, Raises, Unsupported
from shmvec.translate.merging import address, copy_array, loops
from shmvec.translate.values import (
    PYTHON_NUMBERS,
    Array,
    Compound,
    Const,
    Dtype,
    Formula,
    Items,
    Scalar,
    Shape,
    Union,
    Value,
    c_type,
    dense_strides,
    literal,
    model,
    number_kind,
    strides_of,
    text_of,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_WORTH_FUSING = 256  # elements


def ask(question: Callable[[], Any]) -> Any:
    """What NumPy answers for models of the operands. What it raises, it would raise for them."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error")
            return question()
    except Exception as error:
        raise Raises(f"{type(error).__name__} ({error})") from None


def sample(value: Value) -> Any:
    """An object of the same type and layout as a number or an array."""
    if isinstance(value, Array):
        return model(value)
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Scalar):
        return value.kind(1)
    raise Unsupported("A number or an array is needed here.")


def dtype_of(value: Value) -> Dtype:
    if isinstance(value, Array):
        return value.dtype
    if kind := number_kind(value):
        return np.dtype(kind)
    raise Unsupported("A number or an array is needed here.")


def shape_of(value: Value) -> Shape:
    return value.shape if isinstance(value, Array) else ()


def static_dtype(cx: "Context", dtype: Value) -> Dtype | None:
    given = cx.static(dtype, "A dtype")
    found: Dtype | None = None if given is None else ask(lambda: np.dtype(given))
    c_type(found)
    return found


def convert(text: str, source: Any, target: Dtype, checked: bool = False) -> str:
    """C for `astype`. A `checked` integer must fit, as it must where Python's is stored."""
    own, name = np.dtype(source), c_type(target)
    if own == target:
        return f"({name}){text}" if text.lstrip("(-")[0].isdigit() and own.kind in "iu" else text
    if target.kind == "b":
        return f"({text} != 0)"
    if target.kind in "iu":
        info = np.iinfo(target)
        if own.kind == "f":
            below = (
                np.nextafter(float(info.min), -np.inf) if info.min < -(2**53) else info.min - 1.0
            )
            return f"({name})shmvec_between({text}, {literal(below)}, {literal(info.max + 1.0)})"
        if checked and not np.can_cast(own, target):
            least = 0 if own.kind == "u" else info.min
            bounds = f"{literal(least)}, {literal(min(info.max, 2**63 - 1))}"
            return f"({name})shmvec_within((int64_t){text}, {bounds})"
    through = "(double)" if source is int and target == np.float32 else ""
    return f"({name}){through}{text}"


def reader(cx: "Context", value: Value, dtype: Dtype | None = None, fuse: bool = True) -> Formula:
    """Gives the elements of a number or an array, broadcast, and converted to the dtype."""
    target = dtype or dtype_of(value)
    if not isinstance(value, Array):
        text = convert(text_of(value), number_kind(value), target, checked=True)
        if "shmvec_" in text:
            text = cx.scalar(target.type, text).text
        return lambda index: text
    array, formula = value, None
    if fuse and array.formula and array.formula[0] == cx.code.epoch:
        formula, array.formula = array.formula[1], None  # a second reader finds it in memory

    def element(index: Sequence[str]) -> str:
        own = index[len(index) - len(array.shape) :]
        own = ["0" if length == 1 else at for at, length in zip(own, array.shape, strict=True)]
        return convert(formula(own) if formula else address(array, own), array.dtype, target)

    return element


def generate(
    cx: "Context", dtype: Dtype, shape: Shape, formula: Formula, strides: Shape | None = None
) -> Array:
    """A new array. If its only reader computes the elements itself, it is never filled."""
    made = cx.allocate(dtype, shape, strides)
    head, index = loops(shape)
    with cx.code.into(cx.code.reserve(only_for=made.text)):
        cx.code.emit(f"{head}{address(made, index)} = {formula(index)};")
    if made.size >= _WORTH_FUSING:
        made.formula = cx.code.epoch, lambda index: f"({c_type(dtype)})({formula(index)})"
    return made


def like(cx: "Context", answer: Any, formula: Formula) -> Value:
    """A new value of the type and layout of NumPy's answer."""
    if isinstance(answer, np.ndarray):
        return generate(cx, answer.dtype, answer.shape, formula, strides_of(answer))
    return cx.scalar(type(answer), formula([]))


def number(cx: "Context", value: Value) -> Value:
    """The element of an array that has no axes. Anything else is left as it is."""
    if isinstance(value, Array) and not value.shape:
        return cx.scalar(value.dtype.type, address(value, []))
    return value


def copy(cx: "Context", array: Array, strides: Shape | None = None) -> Array:
    made = cx.allocate(array.dtype, array.shape, strides or dense_strides(array))
    with cx.code.into(cx.code.reserve(only_for=made.text)):
        copy_array(cx.code, made, array)
    return made


def view(cx: "Context", array: Array, take: Callable[[Any], Any]) -> Array | None:
    """What `take` makes of the array, if NumPy makes that a view."""
    whole = model(array)
    part = ask(lambda: take(whole))
    if not isinstance(part, np.ndarray) or (part.size and not np.may_share_memory(whole, part)):
        return None
    offset = (part.ctypes.data - whole.ctypes.data) // whole.itemsize if part.size else 0
    return replace(
        array,
        shape=part.shape,
        strides=strides_of(part),
        text=f"({array.text} + {offset})" if offset else array.text,
        contents=None if array.contents is None else take(array.contents),
        origins=None,
        formula=None,
    )


def put(cx: "Context", target: Array, value: Value) -> None:
    """Fills an array that nothing else refers to yet, or one that `store` has made ready."""
    if isinstance(value, Array) and (value.dtype, value.shape) == (target.dtype, target.shape):
        copy_array(cx.code, target, value)
        return
    element = reader(cx, value, target.dtype, fuse=False)
    head, index = loops(target.shape)
    padded = ["0"] * len(shape_of(value)) + index
    cx.code.emit(f"{head}{address(target, index)} = {element(padded)};")


def will_write(cx: "Context", target: Array) -> None:
    cx.touch(target.roots)
    if target.size and any(root.place for root in target.roots):
        reaches = [(n - 1) * stride for n, stride in zip(target.shape, target.strides, strict=True)]
        below = sum(min(reach, 0) for reach in reaches)
        first = f"({target.text} - {-below})" if below else target.text
        cx.remember(first, sum(map(abs, reaches)) + 1)


def store(cx: "Context", target: Array, value: Value) -> None:
    """`target[...] = value`"""
    if isinstance(value, Array):
        if (value.text, value.shape, value.strides) == (target.text, target.shape, target.strides):
            return
        value = copy(cx, value) if value.roots & target.roots else value
    ask(lambda: model(target).__setitem__(..., sample(value)))
    stays_known = _write_known(cx, target, value)
    will_write(cx, target)
    put(cx, target, value)
    for root in target.roots:
        root.pristine = stays_known


def _write_known(cx: "Context", target: Array, value: Value) -> bool:
    """An array stays a constant if every path since it was made writes this constant into it."""
    if target.contents is None or not cx.is_known(target) or not cx.is_known(value):
        return False
    if any(root.serial < cx.last_fork or root.place or root.frozen for root in target.roots):
        return False
    views = [each for each in (target.contents.base, target.contents) if each is not None]
    for each in views:
        each.flags.writeable = True
    try:
        ask(lambda: target.contents.__setitem__(..., cx.known(value)))
    finally:
        for each in views:
            each.flags.writeable = False
    return True


def operand(cx: "Context", value: Value) -> Value:
    """A number or an array. A list becomes an array."""
    return value if isinstance(value, Array) or number_kind(value) else as_array(cx, value)


def is_weak(value: Value) -> bool:
    return number_kind(value) in PYTHON_NUMBERS


def nested(cx: "Context", value: Value) -> Any:
    """Python lists, down to numbers, arrays and unions."""
    if isinstance(value, Array | Union | Scalar) or number_kind(value):
        return value
    if isinstance(value, Const) and isinstance(value.value, enum.IntEnum):
        return Const(int(value.value))
    if isinstance(value, Compound) and value.kind is np.ndarray:
        if isinstance(fixed := value.settled(cx), Compound):
            raise Unsupported("This is not translated for an array of text.")
        return fixed
    if issubclass(cx.kind_of(value), set | str | dict | frozenset | type | type(None)):
        raise Unsupported(f"An array of a {cx.kind_of(value).__name__} is not translated.")
    return [nested(cx, item) for item in cx.items(value)]


def leaves(tree: Any) -> list[Value]:
    return [leaf for each in tree for leaf in leaves(each)] if isinstance(tree, list) else [tree]


def mapped(tree: Any, change: Callable[[Value], Any]) -> Any:
    return [mapped(each, change) for each in tree] if isinstance(tree, list) else change(tree)


def assemble(cx: "Context", tree: Any, dtype: Dtype | None) -> Array:
    """`np.array` of what `nested` gave. Unless the dtype is given, it has no unions."""

    def example(leaf: Value) -> Any:
        return example(leaf.options[-1]) if isinstance(leaf, Union) else sample(leaf)

    answer = ask(lambda: np.array(mapped(tree, example), dtype))
    made = cx.allocate(answer.dtype, answer.shape)

    def fill(part: Any, index: tuple[int, ...]) -> None:
        if isinstance(part, list):
            for at, each in enumerate(part):
                fill(each, (*index, at))
            return
        offset = sum(at * stride for at, stride in zip(index, made.strides, strict=False))
        rank = len(index)
        text = f"({made.text} + {offset})" if offset else made.text
        cell = replace(made, shape=made.shape[rank:], strides=made.strides[rank:], text=text)

        def place(leaf: Value) -> None:
            if shape_of(leaf) != cell.shape:
                raise Unsupported("The rows of an array differ in their shapes.")
            put(cx, cell, leaf)

        cx.split(part, place)

    fill(tree, ())
    return made


def as_array(cx: "Context", value: Value) -> Array:
    """`np.asarray`. For an argument of an operation, which `Mixed` has run again with an array."""
    if isinstance(value, Array):
        return value
    if folded := cx.fold(np.array, [value], {}):
        assert isinstance(folded, Array)
        return folded
    tree = nested(cx, value)
    if any(isinstance(leaf, Union) for leaf in leaves(tree)):
        raise Mixed(value)
    return assemble(cx, tree, None)


def is_sequence(cx: "Context", value: Value) -> bool:
    return isinstance(value, Items) or issubclass(cx.kind_of(value), list | tuple)
