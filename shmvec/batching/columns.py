"""One value for each of many envs, held as one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shmvec.transport.arena import Array


class Column(Sequence[Any]):
    """Its items are Python numbers, or copies of rows. A backend may take `array` whole instead."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        item = self.array[index]
        return item.copy() if item.ndim else item.item()


def checked(name: str, values: Any, count: int) -> Column:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The array for `{name}` must hold numbers, not {array.dtype}.")
    if array.shape[:1] != (count,):
        raise ValueError(
            f"The array for `{name}` has the shape {array.shape}, and needs a row for each of "
            f"{count} envs."
        )
    return Column(array)


def stacked(name: str, values: Sequence[Any]) -> Array:
    try:
        array = np.array(values)
    except ValueError:  # ragged
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The envs' `{name}` are not numbers of one shape. Use get_attr.")
    return array


def rows_of(envs: Sequence[int]) -> slice | Array:
    """An index into per-env arrays, which needs no copy where the envs are consecutive."""
    if isinstance(envs, range) and envs.step == 1:
        return slice(envs.start, envs.stop)
    return np.array(envs, np.intp)
