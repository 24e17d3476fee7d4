"""Runs small functions in C and in Python on the same operands, and compares what they give.

Each env of a vector env has operands of its own, and the action picks the function.
"""

import copy
import functools
import warnings
from unittest import mock

import gymnasium
import numpy as np

from shmvec._binding import lib
from shmvec.backends.kernel.stack.backend import StackBackend
from shmvec.options import Options
from shmvec.oracle import assert_same
from shmvec.translate import calls
from tests.translate.harness import translated

TAME, WILD = 16, 48
"""The first envs have ordinary operands, with which C may leave only if Python complains."""
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 2.0, 0.1, 2.675, 255.5, 1e-320, 1e-40, 1e16]
REALS += [3e38, 1e308, -1e308, 2.0**63, -(2.0**63), np.inf, -np.inf, np.nan]
WHOLES = [
    0,
    1,
    -1,
    2,
    -2,
    3,
    63,
    64,
    127,
    128,
    255,
    256,
    2**31,
    2**53 + 1,
    2**62,
    2**63 - 1,
    -(2**63),
]
KINDS = {
    **{"x": float, "y": float, "i": int, "j": int, "b": bool, "c": bool},
    **{"f": np.float32, "g": np.float32, "d": np.float64, "e": np.float64, "t": np.bool_},
    **{"n": np.int64, "m": np.int64, "s": np.int8, "h": np.int32, "u": np.uint8, "z": np.uint64},
}
ARRAYS = {
    **{"v": ("f4", 5), "w": ("f4", 5), "p": ("f8", 5), "q": ("f8", 5), "k": ("i8", 5)},
    **{"M": ("f8", (3, 4)), "F": ("f4", (9, 10)), "L": ("f4", 300), "D": ("f8", 37)},
    **{"U": ("u1", (6, 8, 3)), "S": ("i1", 5), "B": ("?", 5), "O": ("f4", 1), "Z": ("f8", ())},
}
operations_run = set()


def numbers(rng, dtype, shape, is_wild):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        usual, edges = rng.normal(size=shape) * 2, rng.choice(REALS, shape)
    else:
        high = {"b": 2, "u": 12, "i": 5}[dtype.kind] if np.size(np.empty(shape)) < 99 else 256
        usual, edges = (
            rng.integers(-4 * (dtype.kind == "i"), high, shape),
            rng.choice(WHOLES, shape),
        )
    share = is_wild * min(0.7, 3 / np.size(usual))
    with np.errstate(all="ignore"):
        return np.where(rng.random(shape) < share, edges, usual).astype(dtype)


class Probe(gymnasium.Wrapper):
    def __init__(self, functions, index):
        super().__init__(gymnasium.make("CartPole-v1").unwrapped)
        self.functions, self.action_space = functions, gymnasium.spaces.Discrete(len(functions))
        self.rng = rng = np.random.default_rng(index)
        for name, kind in KINDS.items():
            setattr(self, name, kind(numbers(rng, kind, (), index >= TAME)))
        for name, (dtype, shape) in ARRAYS.items():
            setattr(self, name, numbers(rng, dtype, shape, index >= TAME))
        self.blank = np.zeros(4, np.float32)

    def step(self, action):
        return self.blank, 0.0, False, False, {"out": self.functions[action](self)}


@functools.cache
def translation_of(functions):
    def noting(cx, operation, *rest, operate=calls._operate):
        operations_run.add(id(operation.function))
        return operate(cx, operation, *rest)

    with mock.patch.object(calls, "_operate", noting):
        return translated([functools.partial(Probe, functions, i) for i in range(TAME + WILD)])


def in_python(function, probe):
    """The result, and whether there was a warning or an exception."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(probe), bool(caught)
        except Exception as error:
            return error, True


def differences(functions, may_leave=False):
    """A sentence for each function that C gets wrong, or leaves to Python without need."""
    blueprint, translation = translation_of(functions)
    found = [str(each) for each in translation.exits if each.is_gap and not may_leave]
    backend = StackBackend(blueprint, translation, Options(TAME + WILD, num_workers=0))
    for env in range(backend.num_envs):
        backend.state_in(env)
    left, results = backend.residence.left, backend._stack.arrays["result"]
    for action, function in enumerate(functions):
        backend._pool.job.action_kind = backend._given.load(np.full(backend.num_envs, action))
        backend._start(lib.SHMVEC_OP_STEP, False, backend._free_slots(), True)
        backend.settle(None)
        faults = []
        for env, probe in enumerate(backend.envs):
            before = copy.deepcopy(probe.rng) if "rng" in function.__code__.co_names else probe.rng
            expected, complains = in_python(function, probe)
            if left[env]:
                probe.rng = before
                if env < TAME and not (complains or may_leave):
                    faults.append(f"env {env} left with code {left[env]} for {expected!r:.60}")
            elif isinstance(expected, Exception):
                faults.append(f"env {env} misses {expected!r}")
            else:
                try:
                    assert_same(backend._told.latest(results[env])["out"], expected)
                except AssertionError as mismatch:
                    faults.append(f"env {env}: {mismatch}")
        if left.all() and not may_leave:
            faults.append("no env stays in C")
        left[:] = 0
        found += [f"line {function.__code__.co_firstlineno}: {each}" for each in faults[:1]]
    backend.close(0)
    return found
