"""Which numbers a kernel may hold as a float64, because Python and NumPy compute so with them."""

from typing import Any

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.twin import Twin

_NUMBERS = (int, float, np.number, np.bool_, np.ndarray)


def acts_as_float64(value: Any) -> bool:
    """A subclass can bring its own arithmetic, and a narrow integer can wrap around."""
    if type(value) in (np.int32, np.int64):  # no env multiplies more than three of its numbers
        return bool(abs(int(value)) ** 3 <= np.iinfo(value.dtype).max)
    return abs(value) <= 2**53 if type(value) is int else type(value) in (bool, float, np.float64)


def require_exact(kernel: Kernel, twin: Twin, name: str, value: Any) -> None:
    """Raises `NoKernelError` for a number that the twin and its kernel would treat differently.

    What is no single number is left for the field to refuse.
    """
    field = kernel.params.by_name.get(name) or kernel.state.by_name[name]
    # An env changes no parameter in place, as it might if such an array were its state.
    if type(value) is np.ndarray and value.ndim == 0 and name in kernel.params.by_name:
        value = value[()]
    if field.shape or field.dtype.kind in "bS" or not isinstance(value, _NUMBERS):
        return
    if np.ndim(value) or (type(value) is np.float32 and name in twin.float32_safe):
        return
    if not acts_as_float64(value):
        raise NoKernelError(
            f"With `{name}` a {type(value).__name__}, Gymnasium computes in that precision and the "
            'kernel does not: convert it with float(), or pass backend="python".'
        )
    if name in twin.negated and value == 0 and not isinstance(value, float):
        raise NoKernelError(
            f"With `{name}` the integer 0, Gymnasium gives 0.0 where the kernel gives -0.0: "
            'convert it with float(), or pass backend="python".'
        )
