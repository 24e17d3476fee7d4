"""Writes a Python env's observations into the ring, or says what is wrong with them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shmvec.backends.python.arrangement import (
    FINAL_REPORTED,
    FINAL_WITH_INTS,
    FINAL_WITH_SCALARS,
    Arrangement,
)
from shmvec.batching.trees import Space, Tree
from shmvec.transport.arena import Array


class ObservationWriter:
    def __init__(self, arrangement: Arrangement, warn: Callable[[str], None]) -> None:
        """`warn` is told of the first floats that are cast into an integer space."""
        self._warn = warn
        self.tree = Tree(arrangement.observation_space)
        self._fixed, self._loose = arrangement.fixed, arrangement.loose
        self._shapes = [self.tree.spaces[leaf].shape for leaf in arrangement.fixed]
        self.plain_shape = self._shapes[0] if self.tree.is_leaf and arrangement.fixed else None
        """An ndarray of this shape may be assigned straight to the only column."""
        self.wary = any(
            np.dtype(self.tree.spaces[leaf].dtype).kind in "biu" for leaf in arrangement.fixed
        )
        """While this is true, floats must go through `write`."""

    def write(self, columns: Sequence[Array], env: int, obs: Any) -> list[Any]:
        """Gives the leaves that have no column."""
        try:
            leaves = self.tree.split(obs)
        except (KeyError, IndexError, TypeError) as error:
            parts = ", ".join(f"obs{self.tree.label(i)}" for i in range(len(self.tree.paths)))
            raise ValueError(f"The observation of env {env} must have each of {parts}.") from error
        for column, leaf, shape in zip(columns, self._fixed, self._shapes, strict=True):
            value = leaves[leaf]
            if type(value) is not np.ndarray or value.shape != shape:
                value = self._converted(env, leaf, value, column)
            elif self.wary and value.dtype.kind == "f":
                self._note_floats(env, leaf, value, column)
            column[env] = value
        return [leaves[leaf] for leaf in self._loose]

    def _converted(self, env: int, leaf: int, value: Any, column: Array) -> Array:
        """It may be flat, or differ in axes of length 1. Nothing is broadcast or transposed."""
        shape = column.shape[1:]
        if value is None:
            space = self.tree.spaces[leaf]
            raise TypeError(f"{self._name(env, leaf)} is None, and its space is {space}.")
        array = np.asarray(value, column.dtype)
        if self.wary and type(value) is not int and column.dtype.kind in "biu":
            self._note_floats(env, leaf, np.asarray(value), column)
        if array.shape == shape:
            return array
        if array.squeeze().shape not in (tuple(n for n in shape if n != 1), (math.prod(shape),)):
            raise ValueError(
                f"{self._name(env, leaf)} has the shape {array.shape}, and its space has {shape}."
            )
        return array.reshape(shape)

    def _note_floats(self, env: int, leaf: int, value: Array, column: Array) -> None:
        if column.dtype.kind in "biu" and value.dtype.kind == "f":
            self.wary = False
            self._warn(
                f"{self._name(env, leaf)} is {value.dtype}, and its space is {column.dtype}. It is "
                "cast as in Gymnasium's AsyncVectorEnv, so fractions are cut off and values out of "
                "range wrap around. Give the space a float dtype, or return integers."
            )

    def _name(self, env: int, leaf: int) -> str:
        return f"The observation{self.tree.label(leaf)} of env {env}"

    def form(self, obs: Any) -> int:
        """Whether a final observation would come back from the ring just as it is."""
        if self._loose or not self.tree.has_plain_containers(obs):
            return FINAL_REPORTED
        forms = set()
        for value, space, discrete in zip(
            self.tree.split(obs), self.tree.spaces, self.tree.discrete, strict=True
        ):
            if discrete and type(value) is int:
                forms.add(FINAL_WITH_INTS)
            elif discrete and isinstance(value, np.generic) and value.dtype == space.dtype:
                forms.add(FINAL_WITH_SCALARS)
            elif discrete or not _is_sample(value, space):
                return FINAL_REPORTED
        return FINAL_REPORTED if len(forms) > 1 else max(forms, default=FINAL_WITH_INTS)


def _is_sample(value: Any, space: Space) -> bool:
    return type(value) is np.ndarray and (value.dtype, value.shape) == (space.dtype, space.shape)
