"""Cuts and joins the results of steps, so that they read as if one vector env had given them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.backends.base import Step
from shmvec.batching.infos import Info, add_info, info_of
from shmvec.batching.series import as_column
from shmvec.batching.trees import Tree
from shmvec.transport.arena import Array


def as_step(obs: Any, info: Info, count: int) -> Step:
    """A reset's results, in the form of a step's."""
    return obs, np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.bool_), info


def as_batch(column: Array) -> Any:
    return tuple(column) if column.dtype == object else column


def take(tree: Tree, step: Step, rows: Array) -> Step:
    """A copy of some rows."""
    obs, rewards, terminated, truncated, info = step
    obs = tree.build([as_batch(as_column(leaf).take(rows, 0)) for leaf in tree.split(obs)])
    return obs, rewards[rows], terminated[rows], truncated[rows], _take_info(info, rows, tree)


def _take_info(info: Info, rows: Array, tree: Tree | None = None) -> Info:
    taken: Info = {}
    for key, column in info.items():
        if (mask := info.get(f"_{key}")) is None or not (mask := mask[rows]).any():
            continue
        if isinstance(column, np.ndarray):
            taken[key] = column[rows]
        elif tree and key == "final_obs":
            taken[key] = tree.build([leaf[rows] for leaf in tree.split(column)])
        else:
            taken[key] = _take_info(column, rows)
        taken[f"_{key}"] = mask
    return taken


def join(tree: Tree, steps: Sequence[Step]) -> Step:
    if len(steps) == 1:
        return steps[0]
    obs, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    leaves = zip(*map(tree.split, obs), strict=True)
    return (
        tree.build([as_batch(np.concatenate([*map(as_column, parts)])) for parts in leaves]),
        _join_rewards(rewards),
        np.concatenate(terminated),
        np.concatenate(truncated),
        _join_infos(infos, [len(each) for each in rewards], tree),
    )


def _join_rewards(parts: Sequence[Array]) -> Array:
    """Where rewards are vectors, a part in which every env was reset still has scalars."""
    shape = max((part.shape[1:] for part in parts), key=len)
    if not shape:
        return np.concatenate(parts)
    return np.array([np.broadcast_to(reward, shape) for part in parts for reward in part])


def _join_infos(infos: Sequence[Info], sizes: list[int], tree: Tree | None = None) -> Info:
    joined: Info = {}
    for key in dict.fromkeys(key for info in infos for key in info if f"_{key}" in info):
        columns = [info.get(key) for info in infos]
        given = [column for column in columns if column is not None]
        mask = _padded([info.get(f"_{key}") for info in infos], sizes)
        if tree and key == "final_obs" and not isinstance(given[0], np.ndarray):
            blank = [None] * len(tree.paths)
            split = (blank if column is None else tree.split(column) for column in columns)
            joined[key] = tree.build([_padded(parts, sizes) for parts in zip(*split, strict=True)])
        elif all(isinstance(column, dict) for column in given):
            joined[key] = _join_infos([column or {} for column in columns], sizes)
        elif _are_alike(given):
            joined[key] = _narrowed(_padded(columns, sizes), given[0].dtype)
        else:
            joined[key] = _join_env_by_env(key, infos, sizes)
        joined[f"_{key}"] = mask
    return joined


def _are_alike(columns: list[Any]) -> bool:
    """Whether NumPy can concatenate them without changing what their values are."""
    if not all(isinstance(column, np.ndarray) for column in columns):
        return False
    dtypes = {column.dtype for column in columns}
    numeric = all(dtype.kind in "biuf" for dtype in dtypes)
    return len({column.shape[1:] for column in columns}) == 1 and (len(dtypes) == 1 or numeric)


def _padded(columns: Sequence[Any], sizes: list[int]) -> Array:
    """Concatenates, with Gymnasium's filler in place of each `None`."""
    model = next(column for column in columns if column is not None)
    blank = np.empty if model.dtype == object else np.zeros
    return np.concatenate(
        [
            blank((size, *model.shape[1:]), model.dtype) if column is None else column
            for column, size in zip(columns, sizes, strict=True)
        ]
    )


def _narrowed(column: Array, first: np.dtype[Any]) -> Array:
    """As in `add_info`, a column has the first env's dtype unless a value does not fit it."""
    if column.dtype == first:
        return column
    with np.errstate(all="ignore"):
        narrow = column.astype(first)
    return narrow if np.array_equal(narrow, column, equal_nan=True) else column


def _join_env_by_env(key: str, infos: Sequence[Info], sizes: list[int]) -> Any:
    batch: Info = {}
    for part, info in enumerate(infos):
        if key in info:
            entry = {key: info[key], f"_{key}": info[f"_{key}"]}
            for row in info[f"_{key}"].nonzero()[0].tolist():
                add_info(batch, info_of(entry, row), sum(sizes[:part]) + row, sum(sizes))
    return batch[key]
