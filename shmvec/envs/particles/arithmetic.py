"""Lends the particle kernels the arithmetic in which NumPy differs from one machine to another."""

import functools
import math

import numpy as np

from shmvec.errors import NoKernelError
from shmvec.kernels import numpy_loops
from shmvec.kernels.abi.engine import Link


def links() -> dict[str, Link]:
    loops = {name: loop.address for name, loop in _loops().items()}
    return {**loops, "norm_is_fused": np.array([_norm_is_fused()])}


@functools.cache
def _loops() -> dict[str, numpy_loops.Loop]:
    loops: dict[str, numpy_loops.Loop] = {}
    for ufunc in (np.exp, np.sin, np.cos, np.arctan2):
        if not (loop := numpy_loops.borrow(ufunc, (np.dtype(np.float64),) * ufunc.nargs)):
            raise NoKernelError(f"This NumPy does not lend out its loop for {ufunc.__name__}.")
        loops[ufunc.__name__] = loop
    return loops


@functools.cache
def _norm_is_fused() -> bool:
    """BLAS may add the second square with a fused multiply-add, which shows in one norm of 12."""
    points = np.random.default_rng(0).uniform(-1, 1, (256, 2))
    return any(np.linalg.norm(p) != math.sqrt(p[0] * p[0] + p[1] * p[1]) for p in points)
