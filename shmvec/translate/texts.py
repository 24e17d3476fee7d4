"""An array of strings, which C holds as an array of their numbers and never changes."""

import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate.records import Record
from shmvec.translate.tables import Tables
from shmvec.translate.values import Array, Buffer, Compound, Value, c_strides

if TYPE_CHECKING:
    from shmvec.translate.context import Context


def is_text(obj: Any) -> bool:
    return type(obj) is np.ndarray and obj.dtype.kind in "SU" and obj.size > 0


@dataclass(eq=False)
class Coded(Compound):
    """Its one part has the position of each element among the words."""

    words: Any
    """An array of them, sorted."""

    @property
    def kind(self) -> type:
        return np.ndarray

    @property
    def family(self) -> Hashable:
        return Coded, self.words.dtype, self.words.tobytes()

    def unpacked(self, cx: "Context", count: int | None) -> list[Value]:
        count = len(cx.items(self.parts[0], count))
        return [cx.call(operator.getitem, self, at) for at in range(count)]

    def write(self, record: Record, memory: Any, obj: Any, row: int) -> bool:
        if not is_text(obj) or obj.dtype != self.words.dtype:
            return False
        codes = np.searchsorted(self.words, obj).clip(max=len(self.words) - 1).astype(np.int32)
        return bool(np.all(self.words[codes] == obj)) and record.write(self.parts[0], memory, codes)


def sample_of(objects: list[Any]) -> Coded:
    words, shape = np.unique(np.concatenate([e.ravel() for e in objects])), objects[0].shape
    return Coded((Array(np.dtype(np.int32), shape, c_strides(shape), "", frozenset()),), words)


def constant(tables: Tables, obj: Any) -> Coded:
    words = np.unique(obj)
    codes = np.asarray(np.searchsorted(words, obj), np.int32, order="C")
    return Coded((tables.constant(codes, Buffer(frozen=True)),), words)
