"""The form in which messages and replies cross Ray."""

import os
import pickle
from typing import Any

import cloudpickle
import ray

_LONGEST_IN_A_CALL = 90_000
_MOST_PARTS = 32
_LONGEST_IN_A_REPLY = 64 << 20

SHARDS_VARIABLES = {
    "RAY_max_direct_call_object_size": str(_LONGEST_IN_A_REPLY),
    "RAY_task_rpc_inlined_bytes_limit": str(_LONGEST_IN_A_REPLY),
}
"""Ray carries values of up to 100 KB inside a call or its reply, and larger ones through its object
store, which takes further round trips and twice the CPU. These raise the limit for a shard's
replies. The caller's own limit is the program's to set."""


def shards_environment() -> dict[str, Any] | None:
    """Where the program has set a limit, the nodes keep their own. An actor also starts sooner."""
    return None if SHARDS_VARIABLES.keys() & os.environ.keys() else {"env_vars": SHARDS_VARIABLES}


def pickled(value: Any, plain: bool) -> bytes:
    """A `plain` value holds none of the program's own classes, and so can go the quicker way."""
    data: bytes = (pickle if plain else cloudpickle).dumps(value, pickle.HIGHEST_PROTOCOL)
    return data


def cut(data: bytes) -> list[bytes]:
    """A message of middling size goes in parts, each of which fits inside the call."""
    if not _LONGEST_IN_A_CALL < len(data) <= _MOST_PARTS * _LONGEST_IN_A_CALL:
        return [data]
    return [data[at : at + _LONGEST_IN_A_CALL] for at in range(0, len(data), _LONGEST_IN_A_CALL)]


def for_every_shard(data: bytes) -> Any:
    """An argument that leaves this process only once, unless it fits inside the calls."""
    return data if len(data) <= _LONGEST_IN_A_CALL else ray.put(data)
