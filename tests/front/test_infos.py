"""Infos are batched as Gymnasium batches them, except that no value is lost."""

import numpy as np
import pytest
from gymnasium.vector import VectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

from shmvec.batching.infos import add_info, info_of, merged_numbers
from shmvec.oracle import Mismatch, assert_same


def batched(values, add=add_info):
    batch = {}
    for env, value in enumerate(values):
        if value is not ...:
            batch = add(batch, {"key": value}, env, len(values))
    return batch


def gymnasiums(batch, info, env, count):
    base = VectorEnv()
    base.num_envs = count
    return base._add_info(batch, info, env)


@pytest.mark.parametrize(
    "values",
    [
        [1, ..., 3],
        [..., 1.5, 2],
        [1, 1.0, True],
        [True, False, ...],
        [np.float32(0.1), 0.5, float("nan")],
        [np.bool_(True), ..., np.bool_(False)],
        ["a", 2, None],
        [np.arange(3), ..., np.ones(3)],
        [np.array(2.0), np.array(3.0)],
        [(1, 2), [3]],
        [1.5, None],
        [np.arange(2), 5],
        [{"a": 1, "b": {"c": 2.0}}, ..., {"b": {"d": "x"}}, {}],
    ],
    ids=str,
)
def test_a_batch_is_gymnasiums_wherever_that_loses_nothing(values):
    assert_same(batched(values), batched(values, gymnasiums))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 1 / 3], np.float64),
        ([True, 2], np.int64),
        ([np.float32(1), 0.1], np.float64),
        ([np.uint8(1), -1], np.int64),
        ([np.int8(1), 300], np.int64),
        ([1, float("inf")], np.float64),
        ([np.arange(2), np.array([0.5, 1])], np.float64),
        ([1, 2**70], object),
        ([2**70, 1], object),
        ([0.5, 2**60 + 1], object),
        ([2**60 + 1, 0.5], object),
        ([1, None], object),
        ([1, "7"], object),
        ([np.arange(2), np.arange(3)], object),
        ([5, np.arange(2)], object),
        ([1, {"a": 2}], object),
        ([{"a": 2}, 1], object),
    ],
    ids=str,
)
def test_a_column_widens_to_keep_every_value(values, dtype):
    batch = batched(values)
    assert batch["key"].dtype == dtype
    for env, value in enumerate(values):
        kept = info_of(batch, env)["key"]
        assert np.asarray(kept).tolist() == np.asarray(value).tolist()


@pytest.mark.parametrize(
    "pair",
    [
        (np.zeros(2), -np.zeros(2)),
        (np.zeros(2), np.zeros(2, np.float32)),
        (np.zeros(2), np.zeros((2, 1))),
        (1.0, float(np.nextafter(1, 2))),
        (1, 1.0),
        ({"a": 1}, {"a": 1, "b": 2}),
        ([1], [1, 2]),
        (np.random.default_rng(0), np.random.default_rng(1)),
    ],
)
def test_the_comparison_sees_the_smallest_differences(pair):
    with pytest.raises(Mismatch):
        assert_same(*pair)


NUMBERS = [..., 0, 1, -3, 300, 2**40, 2**53 + 1, 0.0, -0.0, 1.0, 0.1, 1e30, True, False]
NUMBERS += [np.float32(0.1), np.float32(2), np.float64(0.5), np.uint8(200), np.int8(-1)]
NUMBERS += [np.int32(7), np.uint64(9), np.nan]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=5).filter(lambda v: {*v} != {...}))
def test_columns_of_numbers_merge_as_they_would_env_by_env(values):
    parts = [
        (
            np.array([each if type(each) is kind else 0 for each in values], kind),
            np.array([type(each) is kind for each in values]),
        )
        for kind in dict.fromkeys(type(each) for each in values[::-1] if each is not ...)
    ]
    if (merged := merged_numbers(parts)) is None:
        assert not all(abs(each) < 2**53 for each in values if each is not ...)
    else:
        assert_same(merged, batched(values)["key"])
