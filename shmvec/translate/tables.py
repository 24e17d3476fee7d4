"""What a program needs beside its code: constant arrays, and NumPy's own loops."""

from typing import Any

from shmvec.kernels import numpy_loops
from shmvec.translate.errors import Unsupported
from shmvec.translate.records import is_array, is_tuple
from shmvec.translate.values import (
    Array,
    Buffer,
    Const,
    Dtype,
    Items,
    Value,
    c_type,
    literal,
    strides_of,
)

_LARGEST_IN_SOURCE = 64


class Tables:
    def __init__(self) -> None:
        self.declarations: list[str] = []
        self.headers: set[str] = set()
        """Those that only some programs need, since they take long to compile."""
        self.data = bytearray()
        """The arrays that are too large for the source."""
        self.loops: list[int] = []
        """The address of each `shmvec_loop`."""
        self._capsules: dict[Any, tuple[int, Any]] = {}
        self._pointers: dict[tuple[Dtype, bytes], str] = {}

    def pointer(self, elements: Any) -> str:
        """C for a pointer to the elements of a flat array, which must not be written."""
        key = elements.dtype, elements.tobytes()
        if key not in self._pointers:
            kind = c_type(elements.dtype)
            if elements.size <= _LARGEST_IN_SOURCE:
                name, listed = f"table_{len(self._pointers)}", ", ".join(map(literal, elements))
                self.declarations.append(f"static const {kind} {name}[] = {{{listed or 0}}};")
            else:
                self.data += bytes(-len(self.data) % 64)
                name = f"(call->tables + {len(self.data)})"
                self.data += key[1]
            self._pointers[key] = f"(({kind} *){name})"
        return self._pointers[key]

    def constant(self, obj: Any, root: Buffer) -> Value:
        """For data, whose arrays then lie in the root."""
        if is_tuple(obj):
            return Items(type(obj), tuple(self.constant(each, root) for each in obj))
        if not is_array(obj):
            return Const(obj)
        copy = obj.copy("K")
        if obj.ndim > 1 and obj.dtype.kind == "f" and strides_of(copy) != strides_of(obj):
            raise Unsupported("A slice with gaps cannot be kept.", "Keep a copy() of it.")
        copy.flags.writeable = False
        pointer = self.pointer(copy.ravel("K"))
        return Array(obj.dtype, obj.shape, strides_of(copy), pointer, frozenset({root}), copy)

    def function(self, address: int) -> str:
        """C for a pointer to a function that stays loaded."""
        if address not in self.loops:
            self.loops.append(address)
        return f"call->loops[{self.loops.index(address)}]"

    def loop(self, ufunc: Any, dtypes: tuple[Dtype, ...]) -> str:
        """C for the inner loop that NumPy itself runs for operands of these types."""
        if (ufunc, dtypes) not in self._capsules:
            if not (lent := numpy_loops.borrow(ufunc, dtypes)):
                raise Unsupported(f"This NumPy does not lend out its loop for {ufunc.__name__}.")
            self._capsules[ufunc, dtypes] = len(self.loops), lent.capsule
            self.loops.append(lent.address)
        return f"call->loops[{self._capsules[ufunc, dtypes][0]}]"
