"""Batches per-env infos in Gymnasium's format: an array per key, and a mask under `_key`."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.batching.trees import Tree
from shmvec.transport.arena import Array

Info = dict[str, Any]
_PYTHON_TYPES = frozenset(map(np.dtype, (bool, int, float, object)))


def add_info(batch: Info, info: Info, env: int, count: int) -> Info:
    """Adds one env's info. A column has the first env's dtype until a value does not fit it."""
    for key, value in info.items():
        column = batch.get(key)
        if isinstance(value, dict) and key != "final_obs" and not isinstance(column, np.ndarray):
            batch[key] = add_info(column or {}, value, env, count)
        else:
            if column is None:
                column = _new_column(None if key == "final_obs" else value, count)
            elif isinstance(column, dict):
                column = _as_objects(column, batch[f"_{key}"])
            if not _store(column, env, value):
                column = _widened(column, batch.get(f"_{key}"), env, value)
            batch[key] = column
        mask = batch.get(f"_{key}")
        if mask is None:
            mask = batch[f"_{key}"] = np.zeros(count, np.bool_)
        mask[env] = True
    return batch


def merged_numbers(parts: Sequence[tuple[Array, Array]]) -> Array | None:
    """The column that `add_info` would make of these pairs of a column of numbers and its mask.

    None if some number is too large to be judged as a double, or is NaN.
    """
    dtypes = {values.dtype for values, _ in parts}
    exact = np.zeros(len(parts[0][0]), parts[0][0].dtype if len(dtypes) == 1 else np.float64)
    for values, mask in parts:
        np.copyto(exact, values, where=mask)
    if len(dtypes) == 1:
        return exact
    if not np.abs(exact).max() < 2**53:
        return None
    dtype = min(parts, key=lambda part: part[1].argmax())[0].dtype
    with np.errstate(invalid="ignore"):
        while True:
            column = exact.astype(dtype)
            if (fits := column == exact)[env := fits.argmin()]:
                return column
            exact[:env] = column[:env]  # where -0.0 has become 0
            dtype = np.result_type(dtype, next(values for values, mask in parts if mask[env]))


def _new_column(value: Any, count: int) -> Array:
    if type(value) in (int, float, bool) or isinstance(value, np.number):
        return np.zeros(count, type(value))
    if isinstance(value, np.ndarray):
        return np.zeros((count, *value.shape), value.dtype)
    return np.empty(count, object)


def _store(column: Array, env: int, value: Any) -> bool:
    """Returns whether the column now holds the value whole."""
    if column.ndim == 1 and (column.dtype == type(value) or column.dtype == object):
        try:
            column[env] = value
        except OverflowError:
            return False
        return True
    try:
        given = np.asarray(np.nan if value is None and column.dtype.kind == "f" else value)
    except (TypeError, ValueError):
        return False
    if given.shape not in (column.shape[1:], ()):
        return False
    if given.dtype == column.dtype:
        column[env] = given
        return True
    if (
        not np.can_cast(given.dtype, np.float64, "same_kind")
        and given.dtype.kind != column.dtype.kind
    ):
        return False
    with np.errstate(all="ignore"):
        column[env] = given
    return _equal(column[env, ...], given)


def _equal(a: Array, b: Array) -> bool:
    """As Python objects, since only those compare an int with a float exactly."""
    a, b = a.astype(object), b.astype(object)
    return bool(np.all((a == b) | ((a != a) & (b != b))))


def _widened(column: Array, mask: Array | None, env: int, value: Any) -> Array:
    if isinstance(value, int | float | complex | np.generic | np.ndarray):
        kinds = {column.dtype.kind, np.asarray(value).dtype.kind}
        if kinds <= set("biufc") or kinds in ({"U"}, {"S"}):
            column[env] = 0  # in place of what was left of the value
            wider = column.astype(np.result_type(column, np.asarray(value)))
            if _equal(wider, column) and _store(wider, env, value):
                return wider
    objects = np.empty(len(column), object) if mask is None else _as_objects(column, mask)
    objects[env] = value
    return objects


def _as_objects(column: Array | Info, mask: Array) -> Array:
    objects = np.empty(len(mask), object)
    for env in np.flatnonzero(mask).tolist():
        objects[env] = info_of(column, env) if isinstance(column, dict) else column[env]
    return objects


def info_of(batch: Info, env: int) -> Info:
    """One env's info, back out of a batch."""
    return {
        key: info_of(column, env) if isinstance(column, dict) else column[env]
        for key, column in batch.items()
        if (mask := batch.get(f"_{key}")) is not None and mask[env]
    }


def per_env(batch: Info, count: int) -> list[Info]:
    """A dict for each env. Nothing in them refers to the ring, since a trainer may keep them."""
    infos: list[Info] = [{} for _ in range(count)]
    for key, column in batch.items():
        if (mask := batch.get(f"_{key}")) is None:
            continue
        if isinstance(column, dict):
            values = per_env(column, count)
        elif column.ndim == 1 and column.dtype in _PYTHON_TYPES:
            values = column.tolist()
        else:
            values = column.copy()
        for env in mask.nonzero()[0].tolist():
            infos[env][key] = values[env]
    return infos


_MOST_SHARED = 4096
"""Bytes of final observations in one array, all of which stay in memory while any one is kept."""


def copied_rows(batch: Array, envs: Array, discrete: bool, ints: bool) -> Any:
    if batch.ndim == 1:
        rows = batch.take(envs, 0)
        return map(np.array, rows) if not discrete else rows.tolist() if ints else rows
    if batch.strides[0] * len(envs) <= _MOST_SHARED:
        return batch.take(envs, 0)
    step = max(1, _MOST_SHARED // batch.strides[0])
    parts = [batch.take(envs[at : at + step], 0) for at in range(0, len(envs), step)]
    return itertools.chain.from_iterable(parts)


def final_objects(
    tree: Tree, batches: Sequence[Array], envs: Array, objects: Array, ints: bool = True
) -> Array:
    """Puts a copy of each of these envs' observations into Gymnasium's `final_obs` array.

    With `ints`, a Discrete leaf is a Python int.
    """
    if tree.is_leaf:
        values = copied_rows(batches[0], envs, tree.discrete[0], ints)
    else:
        pairs = zip(batches, tree.discrete, strict=True)
        leaves = [copied_rows(batch, envs, discrete, ints) for batch, discrete in pairs]
        values = map(tree.build, zip(*leaves, strict=True))
    objects[envs] = np.fromiter(values, object, len(envs))
    return objects
