"""Sends a policy to the shards, each of which gets random streams of its own."""

import contextvars
import io
import pickle
import random
import sys
from typing import Any

import cloudpickle
import numpy as np

from shmvec.backends.python.streams import Streams, digest
from shmvec.backends.ray.recipe import own_modules_by_value

_channel: contextvars.ContextVar[int] = contextvars.ContextVar("channel")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies of a generator would draw the same numbers on every shard and in every rollout. So
    each becomes a seed that is drawn from it, from which a shard makes its own."""

    def reducer_override(self, obj: Any) -> Any:
        kind, torch = type(obj), sys.modules.get("torch")
        if kind is np.random.Generator:
            return _numpy_generator, (type(obj.bit_generator), obj.bytes(16))
        if kind is np.random.RandomState:
            return _random_state, (obj.bytes(16),)
        if kind is random.Random:
            return _python_generator, (obj.randbytes(16),)
        if torch and kind is torch.Generator:
            drawn = torch.randint(2**62, (2,), generator=obj, device=obj.device)
            return _torch_generator, (b"%a" % drawn.tolist(),)
        return super().reducer_override(obj)


def _seed(drawn: bytes) -> int:
    return digest(b"%d " % _channel.get() + drawn)


def _numpy_generator(bits: Any, drawn: bytes) -> np.random.Generator:
    return np.random.Generator(bits(_seed(drawn)))


def _random_state(drawn: bytes) -> np.random.RandomState:
    return np.random.RandomState(divmod(_seed(drawn), 2**32))


def _python_generator(drawn: bytes) -> random.Random:
    return random.Random(_seed(drawn))


def _torch_generator(drawn: bytes) -> Any:
    import torch

    return torch.Generator().manual_seed(_seed(drawn))


def _dumps(policy: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(policy)
    return file.getvalue()


def packed(policy: Any) -> bytes:
    """The program's own code goes along, with the globals that it uses, unless that cannot be."""
    try:
        with own_modules_by_value():
            return _dumps(policy)
    except (pickle.PicklingError, TypeError):
        return _dumps(policy)


def unpacked(data: bytes, channel: int, streams: Streams) -> Any:
    _channel.set(channel)
    policy = pickle.loads(data)
    streams.branch(channel).install()  # only now, since the policy may have imported torch
    return policy
