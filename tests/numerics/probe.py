"""Compiles csrc/numerics with probe.c, to call the lane maths on arrays."""

import ctypes
from pathlib import Path

import numpy as np

from shmvec.kernels.abi.library import follow_numpy
from tests.native.toolchain import CSRC, ISA_FLAGS, load

# Each function that promises libm's bits, and the probe of libm that it is held to.
EXACT = {
    "sin": "libm_sin",
    "cos": "libm_cos",
    "pair_sin": "libm_sin",
    "pair_cos": "libm_cos",
    "small_sin": "libm_sin",
    "small_cos": "libm_cos",
    "square": "libm_square",
}


class Probe:
    def __init__(self, isa, folder):
        path = Path(folder) / f"probe_{isa}.so"
        sources = [Path(__file__).with_suffix(".c"), *CSRC.glob("numerics/*.c")]
        counted = "-Wl,--wrap=sin,--wrap=cos,--wrap=pow,--wrap=powf"
        self._library = load(path, sources, "-O2", counted, *ISA_FLAGS[isa])
        follow_numpy(self._library)
        self.in_lanes = bool(ctypes.c_int.in_dll(self._library, "exact_in_lanes").value)

    @property
    def libm_calls(self):
        return ctypes.c_long.in_dll(self._library, "libm_calls").value

    def __call__(self, name, x):
        padded = np.zeros(-(-len(x) // 8) * 8)
        padded[: len(x)] = x
        results = np.empty_like(padded)
        function = getattr(self._library, f"probe_{name}")
        function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
        function(results.ctypes.data, padded.ctypes.data, len(padded))
        return results[: len(x)]


def differ(a, b):
    """Where the bits differ. All NaNs count as one."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return (a.view(np.int64) != b.view(np.int64)) & ~(np.isnan(a) & np.isnan(b))


def samples(rng, count):
    """Arrays of `count` inputs, from ranges that cover each branch of ours and of glibc's."""
    for limit in (0.126, 0.25, 0.27, 1.0, np.pi, 100.0, 1e5):
        yield rng.uniform(-limit, limit, count)
    signs = rng.choice([-1, 1], count)
    yield signs * rng.uniform(0.12, 0.14, count)  # glibc's largest errors
    yield signs * rng.uniform(0.7, 0.87, count)  # where it changes from one method to another
    for ticks in (3, 128, 2_600_000):  # our largest errors, midway between entries of the table
        between = rng.integers(-ticks, ticks, count) + rng.uniform(0.49, 0.51, count)
        yield between * (np.pi / 128)
    yield signs * 2 ** rng.uniform(-70, 70, count)
    for turns in (4, 40_000):  # near a zero of the sine or the cosine
        offset = signs * 2 ** rng.uniform(-55, -2, count)
        yield rng.integers(-turns, turns, count) * (np.pi / 2) + offset
