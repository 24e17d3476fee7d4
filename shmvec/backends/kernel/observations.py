"""Gives a kernel's observations the form that they have in Gymnasium."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shmvec.batching.infos import copied_rows
from shmvec.batching.trees import Tree
from shmvec.kernels.abi.records import Field, Record
from shmvec.transport.arena import Array


class _Texts:
    """Reads a text field's column. A batch that is like the last is not read again."""

    def __init__(self, field: Field) -> None:
        self._field = field
        self._lines = None if field.lines is None else np.array(field.lines, object)
        self._latest: tuple[bytes, tuple[str, ...]] = (b"", ())

    def batch(self, column: Array) -> tuple[str, ...]:
        if (raw := column.tobytes()) != self._latest[0]:
            self._latest = raw, tuple(self.each(column))
        return self._latest[1]

    def each(self, column: Array) -> list[str]:
        if self._lines is None:
            distinct, places = np.unique(column, return_inverse=True)
            texts = np.array([self._field.decode(text) for text in distinct], object)[places]
        elif (wrong := (column < 0) | (column >= len(self._lines))).any():
            raise RuntimeError(
                f"The kernel gave line {column[wrong][0]} of `{self._field.name}`, whose .text has "
                f"{len(self._lines)} lines."
            )
        else:
            texts = self._lines.take(column)
        return list(texts.tolist())


class ObservationReader:
    """`columns` has one for each leaf of the tree, with a row for each env."""

    def __init__(self, record: Record, tree: Tree) -> None:
        by_path = dict(zip(record.paths(), record.fields, strict=True))
        self.fields = [by_path[path] for path in tree.paths]
        self._tree = tree
        self._texts = [_Texts(field) if field.gives_text else None for field in self.fields]
        self.is_one_array = tree.is_leaf and not self._texts[0]

    def batch(self, columns: Sequence[Array], hand: Callable[[Array], Array]) -> Any:
        """`hand` makes a column the caller's. Text is a tuple of strings."""
        leaves = [
            texts.batch(column) if texts else hand(column)
            for texts, column in zip(self._texts, columns, strict=False)
        ]
        return self._tree.build(leaves)

    def reader_of_one(self, structs: Array) -> Callable[[int], Any]:
        """Gives a function that copies an env's observation, in its Python env's types."""

        def reader(field: Field, texts: _Texts | None, discrete: bool) -> Callable[[int], Any]:
            column = field.column(structs)
            if texts:
                return lambda env: texts.batch(column[env : env + 1])[0]
            if discrete:
                return column.__getitem__ if field.is_numpy_scalar else column.item
            return lambda env: np.array(column[env])

        readers = list(map(reader, self.fields, self._texts, self._tree.discrete))
        build = self._tree.build
        return readers[0] if self._tree.is_leaf else lambda env: build([r(env) for r in readers])

    def objects(self, columns: Sequence[Array], envs: Array) -> Array:
        """Gymnasium's `final_obs`: a copy of each of these envs' observations, among `None`s."""
        leaves = [
            texts.each(column.take(envs))
            if texts
            else copied_rows(column, envs, discrete, not field.is_numpy_scalar)
            for texts, column, discrete, field in zip(
                self._texts, columns, self._tree.discrete, self.fields, strict=True
            )
        ]
        tree = self._tree
        values = leaves[0] if tree.is_leaf else map(tree.build, zip(*leaves, strict=True))
        objects = np.empty(len(columns[0]), object)
        objects[envs] = np.fromiter(values, object, len(envs))
        return objects
