"""Writes batches into time-major arrays: a step at a time, or some envs' steps all at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shmvec.batching.infos import Info, add_info, info_of
from shmvec.batching.trees import Tree
from shmvec.transport.arena import Array

Where = int | tuple[slice, slice]
"""One step of every env, or every step of some."""
Shape = tuple[int, int]
"""How many steps, and how many envs."""


def as_column(batch: Any) -> Array:
    """A leaf's batch as an array. A space without a fixed size has a tuple of values."""
    return batch if isinstance(batch, np.ndarray) else np.fromiter(batch, object, len(batch))


def _axes(where: Where) -> int:
    return 1 if isinstance(where, int) else 2


class Series:
    """One quantity. Its first values give it a dtype, which is widened if later ones need that."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.array: Any = None
        self._usual: tuple[Any, ...] = ()
        """What a step's values are like if they fit the array as they are."""

    def put(self, where: Where, values: Any) -> None:
        if type(values) is np.ndarray and (type(where), values.dtype, values.shape) == self._usual:
            self.array[where] = values
            return
        values = as_column(values)
        each = values.shape[_axes(where) :]
        if self.array is None:
            self.array = np.empty(self._shape + each, values.dtype)
        elif self.array.dtype != values.dtype:
            with np.errstate(all="ignore"):  # the rows to come hold anything
                self.array = self.array.astype(np.result_type(self.array, values), copy=False)
        if self.array.shape[2:] != each:
            # Where rewards are vectors, a step in which every env was reset still has scalars.
            if self.array.ndim == 2:
                self.array = np.tile(self.array.reshape(self._shape + (1,) * len(each)), each)
            elif each:
                raise ValueError(f"A value's shape changed from {self.array.shape[2:]} to {each}.")
            else:
                values = values.reshape(values.shape + (1,) * (self.array.ndim - 2))
        self.array[where] = values
        self._usual = int, self.array.dtype, self.array.shape[1:]


class TreeSeries:
    """A series for each leaf of a space."""

    def __init__(self, tree: Tree, shape: Shape) -> None:
        self._tree, self.leaves = tree, [Series(shape) for _ in tree.paths]

    def put(self, where: Where, values: Any) -> None:
        if self._tree.is_leaf:
            return self.leaves[0].put(where, values)
        for series, leaf in zip(self.leaves, self._tree.split(values), strict=True):
            series.put(where, leaf)

    def whole(self) -> Any:
        return self._tree.build([series.array for series in self.leaves])


class InfoSeries:
    """Infos in Gymnasium's format, as if all steps' envs were one batch, in the order of time."""

    def __init__(self, shape: Shape, dense: Tree | None) -> None:
        """`dense` is the observations' tree, if `final_obs` is a batch of them."""
        self._shape, self._dense = shape, dense
        self.info: Info = {}

    def put(self, parts: Sequence[tuple[Where, Info]]) -> None:
        """Takes one step's info, or those of all envs' rollouts from the first env on."""
        self._put(self.info, parts, self._dense)

    def _put(self, into: Info, parts: Sequence[tuple[Where, Info]], dense: Tree | None) -> None:
        keys = {key: None for _, info in parts for key in info}
        masks = {f"_{key}" for key in keys}
        for key in keys:
            if key in masks:
                continue
            mask, owners = f"_{key}", [(where, info) for where, info in parts if key in info]
            if len(owners) > 1 and mask in keys:  # the first value gives the dtype
                owners.sort(key=lambda part: part[1][mask].any(1).argmax())
            nested = all(isinstance(info[key], dict) for _, info in owners)
            nested &= not (dense and key == "final_obs") and isinstance(into.get(key, {}), dict)
            if nested:
                self._put(into.setdefault(key, {}), [(at, info[key]) for at, info in owners], None)
            for where, info in owners:
                if dense and key == "final_obs":
                    self._put_final(into, where, info, dense)
                elif not (nested or self._put_column(into, key, where, info[key])):
                    self._put_one_by_one(into, key, where, info)
                if mask in info:
                    self._put_column(into, mask, where, info[mask])

    def _blank(self, where: Where, like: Array) -> Array:
        make = np.empty if like.dtype == object else np.zeros
        return make(self._shape + like.shape[_axes(where) :], like.dtype)

    def _put_final(self, into: Info, where: Where, info: Info, tree: Tree) -> None:
        """Rows without an episode's end hold anything in a step, and zeros here."""
        leaves, ended = [*map(as_column, tree.split(info["final_obs"]))], info["_final_obs"]
        if "final_obs" not in into:
            into["final_obs"] = tree.build([self._blank(where, leaf) for leaf in leaves])
        for column, leaf in zip(tree.split(into["final_obs"]), leaves, strict=True):
            column[where][ended] = leaf[ended]

    def _put_column(self, into: Info, key: Any, where: Where, values: Any) -> bool:
        if not isinstance(values, np.ndarray):
            return False
        if (column := into.get(key)) is None:
            column = into[key] = self._blank(where, values)
        if isinstance(column, dict) or column.shape[2:] != values.shape[_axes(where) :]:
            return False
        if column.dtype != values.dtype:
            if not {column.dtype.kind, values.dtype.kind} <= set("biuf"):
                return False
            if not _fits(values, column.dtype):
                wider = np.result_type(column, values)
                if not (_fits(column, wider) and _fits(values, wider)):
                    return False
                column = into[key] = column.astype(wider)
        column[where] = values
        return True

    def _put_one_by_one(self, into: Info, key: Any, where: Where, info: Info) -> None:
        """For values of unlike kinds, which end up as objects."""
        total, names = self._shape[0] * self._shape[1], (key, f"_{key}")
        if names[1] not in info:
            raise ValueError(f"The info's {key!r} is not an array with a mask {names[1]!r}.")
        places = np.arange(total).reshape(self._shape)[where].ravel()
        given = reshaped({name: info[name] for name in names}, _axes(where), (len(places),))
        flat = reshaped({name: into[name] for name in names if name in into}, 2, (total,))
        for row in given[names[1]].nonzero()[0].tolist():
            add_info(flat, info_of(given, row), places[row], total)
        into.update(reshaped(flat, 1, self._shape))


def _fits(values: Array, dtype: np.dtype[Any]) -> bool:
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        back = cast.astype(values.dtype)
    return all(np.array_equal(each, values, equal_nan=True) for each in (cast, back))


def mapped(function: Callable[[Array], Any], value: Any) -> Any:
    """Applies a function to each array in nested dicts and tuples."""
    if isinstance(value, dict):
        return {key: mapped(function, each) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(mapped(function, each) for each in value)
    return function(value) if isinstance(value, np.ndarray) else value


def reshaped(value: Any, axes: int, shape: tuple[int, ...]) -> Any:
    """Gives the first `axes` axes of each array another shape."""
    return mapped(lambda array: array.reshape(shape + array.shape[axes:]), value)
