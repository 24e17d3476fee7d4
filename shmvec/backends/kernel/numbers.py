"""Columns of `shmvec_number`, whose values have Python types of their own."""

import numpy as np

from shmvec._binding import lib
from shmvec.kernels.abi.records import KINDS
from shmvec.transport.arena import Array

NARROW: int = lib.SHMVEC_SAW_NARROW_NUMBER
"""The bit of a job's summary without which no column needs narrowing."""


def narrowed(values: Array, kinds: Array, mask: Array) -> Array:
    """Gives a column the type of its first value, as Gymnasium does, unless that loses a value."""
    first = KINDS[kinds.item(mask.argmax())]
    if first is float or first is np.float64:
        return values
    with np.errstate(all="ignore"):
        narrow: Array = values.astype(first)
    return values if np.count_nonzero(narrow != values) else narrow
