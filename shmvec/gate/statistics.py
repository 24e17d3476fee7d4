"""Recognises `RecordEpisodeStatistics`, whose work the runtime does itself."""

import dataclasses
import functools
import inspect
from typing import Any

from gymnasium.envs.registration import WrapperSpec
from gymnasium.wrappers import common

from shmvec import internals
from shmvec.errors import NoKernelError
from shmvec.kernels import sources
from shmvec.kernels.blueprint import Statistics

_NAME = "RecordEpisodeStatistics"
_LONGEST_QUEUE = 10**5


def recognise(wrapper: Any) -> Statistics | None:
    """Reads the class, a `functools.partial` of it, or an instance. Anything else gives `None`."""
    stock, keywords = sources.stock_wrapper(_NAME), {}
    if type(wrapper) is stock:
        if wrapper.episode_count or wrapper.episode_lengths:
            raise NoKernelError(f"{_NAME} has already counted steps.")
        return _checked(
            Statistics(wrapper.return_queue.maxlen, getattr(wrapper, internals.STATS_KEY))
        )
    if type(wrapper) is functools.partial and not wrapper.args:
        wrapper, keywords = wrapper.func, wrapper.keywords
    if wrapper is not stock:
        return None
    inspect.signature(stock).bind(None, **keywords)
    return _checked(Statistics(**keywords))


def wrapper_spec(statistics: Statistics) -> WrapperSpec:
    return WrapperSpec(_NAME, f"{common.__name__}:{_NAME}", dataclasses.asdict(statistics))


def _checked(statistics: Statistics) -> Statistics:
    length = statistics.buffer_length
    if type(length) is not int or not 0 <= length <= _LONGEST_QUEUE:
        raise NoKernelError(f"A kernel keeps no queue of {length} episodes.")
    if type(statistics.stats_key) is not str:
        raise NoKernelError(f"A kernel's `stats_key` is a string, not {statistics.stats_key!r}.")
    return statistics
