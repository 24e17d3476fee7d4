"""The private names of Gymnasium that shmvec depends on, and that any release of it may change.

Those of a single env's class are with that env's twin.
"""

import copy
from typing import Any

from gymnasium.envs import registration
from gymnasium.vector import VectorEnv
from gymnasium.vector.async_vector_env import AsyncState
from gymnasium.vector.utils import concatenate

# Attributes of an `Env`, and the first also of a `Space`
GENERATOR = "_np_random"
SEED = "_np_random_seed"
EZPICKLE_ARGS = "_ezpickle_args"
EZPICKLE_KWARGS = "_ezpickle_kwargs"

# Attributes of wrappers
CACHED_SPEC = "_cached_spec"
SAVED_KWARGS = "_saved_kwargs"
HAS_RESET = "_has_reset"
ELAPSED_STEPS = "_elapsed_steps"
MAX_EPISODE_STEPS = "_max_episode_steps"
STATS_KEY = "_stats_key"
PREVIOUS_DATA = "_previous_data"

# Commands to a worker of `AsyncVectorEnv`
CALL = "_call"
SETATTR = "_setattr"
CHECK_SPACES = "_check_spaces"

# What `SyncVectorEnv` keeps between steps
_LOOP_STATE = (
    "_env_obs",
    "_observations",
    "_rewards",
    "_terminations",
    "_truncations",
    "_autoreset_envs",
)


def find_spec(id: str) -> registration.EnvSpec:
    """As `gymnasium.make` finds it: with latest versions, and suggestions in its errors."""
    return registration._find_spec(id)


def overrides_add_info(kind: type[VectorEnv[Any, Any, Any]]) -> bool:
    """Whether the class batches infos in a way of its own."""
    return kind._add_info is not VectorEnv._add_info


def uses_loop(kind: Any, base: type) -> bool:
    """Whether the subclass of `base` relies on the inner workings of `SyncVectorEnv`."""
    own = [each for each in kind.__mro__ if each not in base.__mro__]
    members = [getattr(each, "fget", each) for holder in own for each in vars(holder).values()]
    names = {
        name for each in members if hasattr(each, "__code__") for name in each.__code__.co_names
    }
    return overrides_add_info(kind) or not names.isdisjoint(_LOOP_STATE)


def resume(loop: Any, progress: dict[int, tuple[Any, bool]]) -> None:
    """Gives a `SyncVectorEnv` some envs' latest observations, and which it is to reset next."""
    for env, (observation, awaits_reset) in progress.items():
        loop._env_obs[env], loop._autoreset_envs[env] = observation, awaits_reset
    if len(progress) == loop.num_envs:
        space = loop.single_observation_space
        loop._observations = concatenate(space, loop._env_obs, loop._observations)


def progress_in(loop: Any, env: int) -> tuple[Any, bool]:
    """The reverse, for one env. Its observation is `None` until it has been reset."""
    return loop._env_obs[env], bool(loop._autoreset_envs[env])


def latest_observations(loop: Any) -> Any:
    return copy.deepcopy(loop._observations)


class OwnInfos:
    """Put before a vector env's class, it has `_batch_info` batch the infos."""

    _batch_info: Any

    def _add_info(self, vector_infos: Any, env_info: Any, env_num: int) -> Any:
        return self._batch_info(vector_infos, env_info, env_num)


class _ReadState:
    """A subclass that assigns to the attribute has its own from then on."""

    def __get__(self, envs: Any, owner: Any = None) -> Any:
        return self if envs is None else AsyncState(envs._pending() or "default")


class ShowsState:
    """Gives subclasses the `_state` of `AsyncVectorEnv` to read, from the class's `_pending`."""

    _state: Any = _ReadState()
