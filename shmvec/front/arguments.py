"""Checks the arguments of the front end's methods, in Gymnasium's words where it has any."""

import math
import multiprocessing
import numbers
import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from shmvec.backends.base import Deadline, ResetRequest
from shmvec.transport.arena import Array

Seed = int | np.integer[Any] | Sequence[int | np.integer[Any] | None] | Array | None
Indices = int | np.integer[Any] | Sequence[int] | Array | slice | None


class _NegativeSeedError(gymnasium.error.Error, ValueError):
    """Gymnasium's exception for a bad seed, and Python's."""


class _SeedTypeError(gymnasium.error.Error, TypeError):
    """Gymnasium's exception for a bad seed, and Python's."""


class OnlyMask(dict[str, Any]):
    """Options with just a `reset_mask`, for envs that are to get `None` rather than `{}`."""


def _seed(seed: Any) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, numbers.Integral):
        raise _SeedTypeError(f"Seed must be a python integer, actual type: {type(seed)}")
    if seed < 0:
        raise _NegativeSeedError(f"Seed must be greater or equal to zero, actual value: {seed}")
    return int(seed)


def seeds(count: int, seed: Seed) -> int | list[int | None] | None:
    given: Any = seed.tolist() if isinstance(seed, np.ndarray) else seed
    if isinstance(given, str) or not isinstance(given, Sequence):
        return _seed(given)
    if len(given) != count:
        raise ValueError(
            f"If seeds are passed as a list the length must match num_envs={count} "
            f"but got length={len(given)}."
        )
    return [_seed(each) for each in given]


def reset_request(count: int, seed: Seed, options: dict[str, Any] | None) -> ResetRequest:
    checked = seeds(count, seed)
    if options is None or "reset_mask" not in options:
        return ResetRequest(checked, options, None)
    others = dict(options)
    mask = others.pop("reset_mask")
    must = "`options['reset_mask']` must"
    if not isinstance(mask, np.ndarray):
        raise TypeError(f"{must} be a numpy array, got {type(mask)}")
    if mask.shape != (count,):
        raise ValueError(f"{must} have shape `({count},)`, got {mask.shape}")
    if mask.dtype != np.bool_:
        raise TypeError(f"{must} have `dtype=np.bool_`, got {mask.dtype}")
    if not mask.any():
        raise ValueError(
            f"{must} contain a boolean array with at least one True value, got reset_mask={mask}"
        )
    return ResetRequest(checked, None if isinstance(options, OnlyMask) else others, mask != 0)


def env_indices(count: int, indices: Indices) -> Sequence[int]:
    """As NumPy would index the envs: by an int, ints, a slice or a mask."""
    if indices is None or isinstance(indices, slice):
        return range(count)[indices or slice(None)]
    given = np.atleast_1d(indices)
    if given.dtype == np.bool_ and given.shape == (count,):
        given = np.flatnonzero(given)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError(f"`indices` must be integers, or a mask of {count} envs, not {indices!r}.")
    listed: list[int] = given.tolist()
    for index in listed:
        if not -count <= index < count:
            raise IndexError(f"There is no env {index}: the envs are 0 to {count - 1}.")
    return [index % count for index in listed]


def snapshot_indices(count: int, indices: Indices, *, distinct: bool) -> Sequence[int]:
    envs = env_indices(count, indices)
    if not envs:
        raise ValueError("`indices` names no env.")
    if distinct and not isinstance(envs, range) and len(set(envs)) < len(envs):
        raise ValueError(f"Env {np.bincount(envs).argmax()} is in `indices` more than once.")
    return envs


def attribute_name(name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"An attribute's name must be a string, not {name!r}.")


def one_per_env(count: int, values: Any) -> Sequence[Any]:
    if not isinstance(values, list | tuple):
        return [values] * count
    if len(values) != count:
        raise ValueError(
            "Values must be a list or tuple with length equal to the number of environments. "
            f"Got `{len(values)}` values for {count} environments."
        )
    return values


def deadline(timeout: float | None) -> Deadline:
    if timeout is not None and math.isnan(timeout):
        raise ValueError("`timeout` must be a number of seconds or None, not NaN.")
    return None if timeout is None else time.monotonic() + timeout


def timed_out(caller: str, timeout: float | None) -> Exception:
    return multiprocessing.TimeoutError(
        f"The call to `{caller}` has timed out after {timeout} second(s)."
    )
