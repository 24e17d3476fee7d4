"""Stores the actions for translated wrappers. They are not checked: that is for the core."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space, iterate

from shmvec.backends.base import as_array
from shmvec.backends.kernel.stack.memory import StackMemory
from shmvec.batching.trees import Space
from shmvec.kernels.abi.records import DTYPES
from shmvec.translate.edges import Actions
from shmvec.transport.arena import Array


class StackActions:
    def __init__(self, actions: Actions, memory: StackMemory, space: Space) -> None:
        self._tree, self._space, self._forms = actions.tree, space, actions.forms
        offsets = actions.record.members
        self._columns = [
            {
                kind: memory.column("action", offsets[m.text].offset, m.dtype, m.shape)
                for kind, m in own.items()
            }
            for own in actions.members
        ]
        codes = {dtype: code for code, dtype in DTYPES.items()}
        for form, (kind, *_) in enumerate(self._forms if self._tree.is_leaf else ()):
            if kind is not int:
                member, usual = offsets[actions.members[0][kind].text], memory.stack.usual_actions
                usual[codes[np.dtype(kind)]] = [form, member.offset, member.width]
        self.odd: dict[int, Any] = {}
        """The actions of a type that C does not take, by env. Python steps those envs."""

    def load(self, actions: Any, envs: Array | None = None) -> int:
        """Stores the actions of these envs, or of all. Gives their form."""
        count = len(next(iter(self._columns[0].values())))
        listed = range(count) if envs is None else envs.tolist()
        actions = as_array(actions)
        try:
            leaves = [as_array(each) for each in self._tree.split(actions)]
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"actions{self._tree.label(i)}" for i in range(len(self._columns)))
            raise ValueError(f"The actions must have a batch at each of {parts}.") from error
        for at, leaf in enumerate(leaves):
            if not hasattr(leaf, "__len__") or getattr(leaf, "ndim", 1) == 0:
                raise TypeError(f"The actions{self._tree.label(at)} must be a batch, not {leaf!r}.")
            if len(leaf) != len(listed):
                raise ValueError(
                    f"There are {len(leaf)} actions{self._tree.label(at)} for {len(listed)} envs. "
                    "No env was stepped."
                )
        shapes = [space.shape for space in self._tree.spaces]
        kinds = tuple(map(_kind_of, leaves, shapes))
        if kinds not in self._forms:
            batches = self._tree.build(copy.deepcopy(leaves))
            self.odd.update(
                zip(listed, iterate(batch_space(self._space, len(listed)), batches), strict=True)
            )
            return 0
        for env in listed if self.odd else ():
            self.odd.pop(env, None)
        for columns, kind, leaf in zip(self._columns, kinds, leaves, strict=True):
            columns[kind][slice(None) if envs is None else envs] = leaf
        return self._forms.index(kinds)

    def take(self, env: int, form: int) -> Any:
        """One env's action, as Gymnasium would pass it."""
        if env in self.odd:
            return self.odd.pop(env)
        rows = [
            columns[kind][env]
            for columns, kind in zip(self._columns, self._forms[form], strict=True)
        ]
        pairs = zip(rows, self._forms[form], strict=True)
        return self._tree.build([int(row) if kind is int else row.copy() for row, kind in pairs])


def _kind_of(batch: Any, shape: Any) -> Any:
    """The type of the numbers in every env's action, or None if there is no one type."""
    if type(batch) is np.ndarray:
        return batch.dtype.type if batch.shape[1:] == shape else None
    kinds = {
        each.dtype.type
        if isinstance(each, np.ndarray if shape else np.generic) and each.shape == shape
        else (int if type(each) is int and not shape and abs(each) < 2**63 else None)
        for each in batch
    }
    return kinds.pop() if len(kinds) == 1 else None
