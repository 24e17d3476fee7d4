"""Holds each env's action until its shard's message leaves, in the types that the caller gave."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.backends.base import as_array
from shmvec.batching.series import as_column
from shmvec.batching.trees import Space, Tree
from shmvec.transport.arena import Array

Format = tuple[tuple[np.dtype[Any], tuple[int, ...]], ...]
"""Each leaf's dtype and shape for one env. Lists are kept as objects."""


class ActionStore:
    def __init__(self, space: Space, num_envs: int) -> None:
        self._tree, self._num_envs = Tree(space), num_envs
        self._stores: dict[Format, list[Array]] = {}

    def write(self, actions: Any, envs: Array | slice, count: int) -> Format:
        tree = self._tree
        try:
            leaves = [as_array(leaf) for leaf in tree.split(actions)]
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"actions{tree.label(leaf)}" for leaf in range(len(tree.paths)))
            raise ValueError(f"The actions must have a batch at each of {parts}.") from error
        for leaf in leaves:
            if not (isinstance(leaf, Sequence) or np.ndim(leaf)):
                raise TypeError(f"The actions must be a batch for {count} envs, not {leaf!r}.")
            if len(leaf) != count:
                raise ValueError(
                    f"There are {len(leaf)} actions for {count} envs. No env was stepped."
                )
        columns = [
            leaf if isinstance(leaf, np.ndarray) else as_column(copy.deepcopy(leaf))
            for leaf in leaves
        ]
        format = tuple((column.dtype, column.shape[1:]) for column in columns)
        if format not in self._stores:
            self._stores[format] = [np.empty((self._num_envs, *row), kind) for kind, row in format]
        for store, column in zip(self._stores[format], columns, strict=True):
            store[envs] = column
        return format

    def read(self, format: Format, envs: Array | slice) -> Any:
        columns = (store[envs] for store in self._stores[format])
        return self._tree.build([list(each) if each.dtype == object else each for each in columns])
