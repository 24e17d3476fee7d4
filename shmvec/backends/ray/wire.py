"""The form in which messages and replies cross Ray."""

import pickle
from typing import Any

import cloudpickle


def pickled(value: Any, plain: bool) -> bytes:
    """A `plain` value holds none of the program's own classes, and so can go the quicker way."""
    data: bytes = (pickle if plain else cloudpickle).dumps(value, pickle.HIGHEST_PROTOCOL)
    return data


def parts_for(size: int) -> int:
    """Ray carries values of up to 100 KB inside a call or its reply, and larger ones through its
    object store, which takes further round trips. So a pickle of middling size goes in parts."""
    parts = 1 + size // 90_000
    return parts if parts <= 32 else 1


def cut(data: bytes, parts: int) -> list[bytes]:
    size = -(-len(data) // parts)
    return [data[part * size : (part + 1) * size] for part in range(parts)]
