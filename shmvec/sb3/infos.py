"""Gets each env's own info, which is what SB3 wants, from a vector env's results."""

from collections.abc import Callable
from typing import Any, TypeVar

from gymnasium.vector import VectorEnv

from shmvec.backends.base import InfoForm
from shmvec.batching.infos import Info, per_env
from shmvec.drop_in.async_env import AsyncVectorEnv
from shmvec.front import access
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.sb3 import factories

T = TypeVar("T")
Ends = tuple[Any, Any]
"""The final observations, and something that gives a final info by env."""


class FromBatches:
    """Takes Gymnasium's batches apart. It is the only way past a vector wrapper, or from Ray."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._count, self._wrapped = envs.num_envs, envs is not envs.unwrapped

    def call(self, method: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Steps or resets, in such a way that the other methods can read the info."""
        return method(*args, **kwargs)

    def take_ends(self, info: Info) -> Ends:
        final_info = info.pop("final_info", {})
        if self._wrapped and _has_vector_statistics(info):
            final_info = {**final_info, **_take_statistics(info)}
        return info.pop("final_obs"), per_env(final_info, self._count)

    def each(self, info: Info) -> list[Info]:
        return per_env(info, self._count)


class Unbatched(FromBatches):
    """Has Python envs' infos handed over as they were given. A batch would change their values'
    types, and lose keys that look like its own masks and final values."""

    def __init__(self, envs: SharedVectorEnv, form: InfoForm) -> None:
        super().__init__(envs)
        self._form = form

    def call(self, method: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        try:
            self._form.batched = False
            return method(*args, **kwargs)
        finally:
            self._form.batched = True

    def take_ends(self, info: Info) -> Ends:
        return info["final_obs"], info["final_infos"]

    def each(self, info: Info) -> list[Info]:
        return info.get("infos") or [{} for _ in range(self._count)]


def reader_for(envs: VectorEnv[Any, Any, Any]) -> FromBatches:
    """A wrapper or a subclass may read the infos on their way, and so needs them batched."""
    own: Any = envs
    plain = type(own) in (SharedVectorEnv, AsyncVectorEnv, factories.AsyncVectorEnv)
    if plain and (form := access.info_form(own)):
        return Unbatched(own, form)
    return FromBatches(envs)


def _has_vector_statistics(info: Info) -> bool:
    """The vector `RecordEpisodeStatistics` puts them beside the next episode's info, unmasked."""
    columns = info.get("episode")
    return isinstance(columns, dict) and not any(f"_{key}" in columns for key in columns)


def _take_statistics(info: Info) -> Info:
    columns, mask = info.pop("episode"), info.pop("_episode")
    return {"episode": {**{f"_{key}": mask for key in columns}, **columns}, "_episode": mask}
