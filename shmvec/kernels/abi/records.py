"""A kernel's description of its structs, read into Python: values in, values out, and spaces."""

import math
import numbers
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from shmvec._binding import ffi, lib
from shmvec.batching.trees import Path, Space
from shmvec.transport.arena import Array, address_of

_SCALARS = {"double": np.float64, "int64_t": np.int64}


def dtype_of(name: str) -> np.dtype[Any]:
    """A C struct of doubles, 64-bit integers and such structs, laid out as the compiler has it."""
    if name in _SCALARS:
        return np.dtype(_SCALARS[name])
    names, members = zip(*ffi.typeof(name).fields, strict=True)
    layout: Any = {
        "names": names,
        "formats": [dtype_of(member.type.cname) for member in members],
        "offsets": [member.offset for member in members],
        "itemsize": ffi.sizeof(name),
    }
    dtype: np.dtype[Any] = np.dtype(layout)
    return dtype


NUMBER = dtype_of("shmvec_number")
KINDS: dict[int, type] = {
    lib.SHMVEC_PY_FLOAT: float,
    lib.SHMVEC_NP_FLOAT32: np.float32,
    lib.SHMVEC_NP_FLOAT64: np.float64,
    lib.SHMVEC_PY_INT: int,
}
DTYPES: dict[int, np.dtype[Any]] = {
    getattr(lib, f"SHMVEC_{name.upper()}"): np.dtype(name)
    for name in "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64".split()  # noqa: SIM905
}


def _text(pointer: Any) -> str | None:
    return ffi.string(pointer).decode() if pointer else None


class Field:
    """One described member of a struct. `raw` is always a `(structs, size)` array of bytes."""

    def __init__(self, declared: Any) -> None:
        self.alias = _text(declared.name)
        self.name: str = self.alias or _text(declared.member) or ""
        self.offset: int = declared.offset
        self.size: int = declared.size
        self.is_number: bool = declared.type == lib.SHMVEC_NUMBER
        self.is_text: bool = declared.type == lib.SHMVEC_TEXT
        self.read_only = bool(declared.flags & lib.SHMVEC_READ_ONLY)
        self.hidden = bool(declared.flags & lib.SHMVEC_HIDDEN)
        self.is_numpy_scalar = bool(declared.flags & lib.SHMVEC_NUMPY_SCALAR)
        self.is_binary = bool(declared.flags & lib.SHMVEC_BINARY)
        text = _text(declared.text)
        self.lines = None if self.is_text or text is None else text.split("\n")
        """In an observation: the texts that an integer chooses from."""
        self.gives_text = self.is_text or text is not None
        self.holds_agents = bool(declared.flags & lib.SHMVEC_AGENT_RECORDS)
        self.dtype: np.dtype[Any] = DTYPES.get(declared.type) or (
            NUMBER if self.is_number else np.dtype(f"S{self.size}")
        )
        count = self.size // self.dtype.itemsize
        self.shape: tuple[int, ...] = tuple(axis for axis in declared.shape if axis) or (
            (count,) if declared.is_array else ()
        )
        if math.prod(self.shape) != count:
            raise ValueError(f"`{self.name}` has {count} elements, and the shape {self.shape}.")

        def per_element(pointer: Any, scalar: Any) -> Array:
            values = ffi.unpack(pointer, count) if pointer else [scalar] * count
            return np.array(values).reshape(self.shape)

        self.default: Any = (
            (text or "")
            if self.is_text
            else (per_element(declared.values, 0) if declared.values else declared.value)
        )
        bounded = declared.low or declared.high or declared.lows or declared.highs
        self.low: Any = per_element(declared.lows, 0) if declared.lows else declared.low
        self.high: Any = per_element(declared.highs, 0) if declared.highs else declared.high
        if not bounded:
            self.low, self.high = -math.inf, math.inf
        self.bounded = bool(bounded)
        self.choices = (
            per_element(declared.nvec, declared.n) if declared.n or declared.nvec else None
        )
        self.start: int = declared.start
        self.addresses = {
            setting: address_of(pointer)
            for setting in ("name", "values", "lows", "highs", "nvec")
            if (pointer := getattr(declared, setting))
        }

    def column(self, raw: Array) -> Array:
        """This member of every struct, as a view."""
        part = raw[:, self.offset : self.offset + self.size].view(self.dtype)
        return part.reshape((len(raw), *self.shape))

    def decode(self, stored: Any) -> Any:
        """One element of `column`, as its Python value."""
        if self.is_number:
            return KINDS[int(stored["kind"])](stored["value"])
        if self.is_text:
            return bytes(stored).partition(b"\0")[0].decode(errors="replace")
        return stored.copy() if self.shape or self.is_numpy_scalar else stored.item()

    def encode(self, value: Any) -> Any:
        """Checks a Python value, and gives what may be assigned to an element of `column`."""
        if self.is_text:
            if not isinstance(value, str):
                raise TypeError(f"`{self.name}` must be a string, not {value!r}.")
            if len(value.encode()) >= self.size or "\0" in value:
                raise ValueError(f"`{self.name}` holds {self.size - 1} bytes of text: {value!r}.")
            return value.encode()
        given = self._numeric(value)
        if self.bounded and not self._within_bounds(given):
            raise ValueError(
                f"`{self.name}` must be from {self.low} to {self.high}, not {value!r}."
            )
        if self.is_number:
            return float(given), _kind(value)
        if self.dtype.kind == "f":
            return given
        with np.errstate(all="ignore"):
            stored = given.astype(self.dtype)
        if not np.all(stored == given):
            raise ValueError(
                f"`{self.name}` has the type {self.dtype}, which cannot hold {value!r}."
            )
        return stored

    def encode_column(self, given: Array) -> Array | None:
        """`encode` for each row, where a scalar is a Python number. `None` if one does not fit."""
        if self.is_text or given.shape[1:] != self.shape:
            return None
        if self.bounded and not self._within_bounds(given.astype(np.float64, copy=False)):
            return None
        if self.is_number:
            numbers = np.empty(len(given), NUMBER)
            numbers["value"], numbers["kind"] = given, _kind(given.item(0))
            return numbers
        with np.errstate(all="ignore"):
            stored = given.astype(self.dtype)
        return stored if self.dtype.kind == "f" or np.array_equal(stored, given) else None

    def _within_bounds(self, given: Array) -> bool:
        values = [self.low, given, self.high]
        if self.dtype == np.float32:  # as stored, so that a value read back can be set again
            with np.errstate(over="ignore"):
                values = [np.asarray(each, np.float32) for each in values]
        low, value, high = values
        return bool(np.all((low <= value) & (value <= high)))

    def _numeric(self, value: Any) -> Array:
        wanted = f"numbers of shape {self.shape}" if self.shape else "a number"
        try:
            given = np.asarray(value)
        except ValueError:
            given = np.asarray(None)
        if given.dtype.kind not in "biuf":
            raise TypeError(f"`{self.name}` must be {wanted}, not {value!r}.")
        if given.shape != self.shape:
            raise ValueError(f"`{self.name}` must be {wanted}, not {value!r}.")
        return given

    def space(self, box_dtype: Any = None) -> Space:
        if self.is_text:
            charset = self.default or string.printable
            return spaces.Text(self.size - 1, min_length=0, charset=charset)
        if self.lines is not None:
            lengths, charset = [*map(len, self.lines)], "".join(sorted({*"".join(self.lines)}))
            return spaces.Text(max(lengths), min_length=min(lengths), charset=charset)
        if self.is_binary:
            return spaces.MultiBinary(self.shape if len(self.shape) > 1 else self.shape[0])
        if self.choices is not None and self.shape:
            return spaces.MultiDiscrete(self.choices, start=np.full(self.shape, self.start))
        if self.choices is not None:
            return spaces.Discrete(int(self.choices), start=self.start)
        dtype = np.dtype(box_dtype or self.dtype)
        low, high = (as_bound(np.full(self.shape, each), dtype) for each in (self.low, self.high))
        return spaces.Box(low, high, self.shape, dtype)


def as_bound(bound: Array, dtype: np.dtype[Any]) -> Array:
    """For a type with no infinity, an infinite bound is the end of its range."""
    if dtype.kind == "f":
        return bound.astype(dtype)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    below, above = bound <= least, bound >= most  # as a double, INT64_MAX lies beyond the range
    held: Array = np.where(below | above, 0, bound).astype(dtype)
    held[below], held[above] = least, most
    return held


def _kind(value: Any) -> int:
    if isinstance(value, np.generic | np.ndarray):  # NumPy's integers promote as float64 does
        return int(lib.SHMVEC_NP_FLOAT32 if value.dtype == np.float32 else lib.SHMVEC_NP_FLOAT64)
    return int(lib.SHMVEC_PY_INT if isinstance(value, numbers.Integral) else lib.SHMVEC_PY_FLOAT)


class Record:
    """One of a kernel's structs."""

    def __init__(self, declared: Any, fields: Any = None) -> None:
        """`fields` stand in for the declared ones, once `configure` has had its say."""
        self.size: int = declared.size
        source = declared.fields if fields is None else fields
        self.fields = [Field(source[index]) for index in range(declared.count)]
        self.by_name = {field.name: field for field in self.fields}
        self.agents = next((field for field in self.fields if field.holds_agents), None)
        """The agents' records, in the observation of a kernel that has several."""

    def defaults(self) -> Array:
        """One struct of zeros and the fields' defaults."""
        raw = np.zeros((1, self.size), np.uint8)
        for field in self.fields:
            column = field.column(raw)
            (column["value"] if field.is_number else column)[0] = field.default
        return raw

    def filled(self, values: Mapping[str, Any]) -> Array:
        """The defaults, and then those of the values that are this struct's."""
        raw = self.defaults()
        for name, value in values.items():
            if field := self.by_name.get(name):
                field.column(raw)[0] = field.encode(value)
        return raw

    def paths(self) -> list[Path]:
        """Where each field lies in the record's space."""
        if len(self.fields) == 1 and self.fields[0].alias is None:
            return [()]
        return [
            tuple(int(key) if key.isdigit() else key for key in field.name.split("."))
            for field in self.fields
        ]

    def space(self, box_dtype: Any = None, for_text: Space | None = None) -> Space:
        """`for_text` stands in for each `Text` space."""
        leaves = [
            for_text if field.gives_text and for_text is not None else field.space(box_dtype)
            for field in self.fields
        ]
        return _nest(list(zip(self.paths(), leaves, strict=True)))


def _nest(leaves: Sequence[tuple[Path, Space]]) -> Space:
    if len(leaves) == 1 and not leaves[0][0]:
        return leaves[0][1]
    groups: dict[Any, list[tuple[Path, Space]]] = {}
    for path, leaf in leaves:
        if not path:
            raise ValueError("Two fields of a space have the same name, or one lies in another.")
        groups.setdefault(path[0], []).append((path[1:], leaf))
    if all(isinstance(key, str) for key in groups):
        return spaces.Dict({key: _nest(group) for key, group in groups.items()})
    if set(groups) != set(range(len(groups))):
        raise ValueError(f"A Tuple's fields must be numbered from 0, not named {list(groups)}.")
    return spaces.Tuple([_nest(groups[position]) for position in range(len(groups))])
