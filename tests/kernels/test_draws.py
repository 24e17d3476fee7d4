"""The public header's draws equal NumPy's, and leave the generator in the same state."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from shmvec.kernels.user import compiler

LOW_BITS = 2**64 - 1


@pytest.fixture(scope="module")
def library():
    sources = compiler.read_sources([Path(__file__).with_name("draws.c")])
    return ctypes.CDLL(str(compiler.build(sources)))


def packed(generator):
    state = generator.bit_generator.state
    value, increment = state["state"]["state"], state["state"]["inc"]
    spare = state["has_uint32"] | state["uinteger"] << 32
    words = [value & LOW_BITS, value >> 64, increment & LOW_BITS, increment >> 64, spare]
    return np.array(words, np.uint64)


def assert_same_draws(library, generator, method, arguments, count, p=None):
    rng = packed(generator)
    extra = {} if p is None else {"p": p}
    if count == 1:
        expected = np.array([getattr(generator, method)(*arguments, **extra)])
    else:
        expected = getattr(generator, method)(*arguments, size=count, **extra)

    drawn = np.empty_like(expected)
    arrays = [rng, np.array(arguments, drawn.dtype), np.array(p, np.float64), drawn]
    function = getattr(library, f"draw_{method}" if p is None else "draw_weighted_choice")
    function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), count)

    np.testing.assert_array_equal(drawn.view(np.uint64), expected.view(np.uint64))
    np.testing.assert_array_equal(rng, packed(generator))
    return drawn


DRAWS = [
    ("random", (), None),
    ("uniform", (-0.05, 0.05), None),
    ("uniform", (1e-3, 7e9), None),
    ("standard_normal", (), None),
    ("normal", (-3.3, 0.1), None),
    ("integers", (5, 6), None),
    ("integers", (-3, 10), None),
    ("integers", (0, 2**31 + 1), None),  # rejects half of its draws
    ("integers", (0, 2**32 - 1), None),
    ("integers", (0, 2**32), None),
    ("integers", (0, 2**32 + 1), None),
    ("integers", (-(2**62) - 1, 2**62), None),
    ("integers", (-(2**63), 2**63 - 1), None),
    ("choice", (1,), None),
    ("choice", (13,), None),
    ("choice", (1,), [1.0]),
    ("choice", (5,), [0.0, 0.3, 0.0, 0.7, 0.0]),
    ("choice", (10,), [0.1] * 10),
]


@pytest.mark.parametrize(("method", "arguments", "p"), DRAWS)
def test_a_draw_equals_numpys(library, method, arguments, p):
    assert_same_draws(library, np.random.default_rng(1), method, arguments, 20_001, p)


def test_single_draws_of_all_kinds_can_be_mixed(library):
    generator = np.random.default_rng(2)
    for index in np.random.default_rng(3).integers(len(DRAWS), size=600):
        method, arguments, p = DRAWS[index]
        assert_same_draws(library, generator, method, arguments, 1, p)


def test_normal_draws_agree_in_both_tails(library):
    drawn = assert_same_draws(library, np.random.default_rng(4), "standard_normal", (), 2_000_000)
    assert (drawn > 3.66).sum() > 100
    assert (drawn < -3.66).sum() > 100


def test_weights_are_scaled_to_sum_to_one(library):
    """With this seed's draw just past the first weight, only the scaling makes the choice 0."""
    draw = np.random.default_rng(5).random()
    p = [draw * (1 - 1e-9), (1 - draw) * (1 - 5e-9)]
    assert assert_same_draws(library, np.random.default_rng(5), "choice", (2,), 1, p) == [0]


@pytest.mark.parametrize("count", [1, 2, 52, 10_000, 10_001])
@pytest.mark.parametrize("share", [None, 0, 0.01, 0.03, 1])
def test_shuffles_and_choices_without_replacement_equal_numpys(library, count, share):
    generator, size = np.random.default_rng(count), -1 if share is None else int(count * share)
    rng, drawn = packed(generator), np.empty(count, np.int64)
    expected = generator.permutation(count) if size < 0 else generator.choice(count, size, False)
    library.draw_order(*(ctypes.c_void_p(each.ctypes.data) for each in (rng, drawn)), count, size)
    np.testing.assert_array_equal(drawn[: len(expected)], expected)
    np.testing.assert_array_equal(rng, packed(generator))
