"""What the front end offers to shmvec's own adapters, beyond a vector env's public methods."""

import dataclasses
from typing import Any

from shmvec.backends.base import InfoForm, Rollout, RolloutRequest, Step
from shmvec.backends.rollouts import Shapes
from shmvec.front.rows import FlatVectorEnv
from shmvec.front.vector_env import ResetWatcher, SharedVectorEnv
from shmvec.options import Options


def options_of(envs: SharedVectorEnv | FlatVectorEnv) -> Options:
    if isinstance(envs, FlatVectorEnv):
        form = "dense" if envs._agents.dense else "object"
        joint = options_of(envs._agents.core)
        return dataclasses.replace(joint, num_envs=envs.num_envs, final_obs=form)
    return envs._backend.options


def wrappers_of(envs: SharedVectorEnv | FlatVectorEnv, env: int) -> frozenset[str]:
    """The `class_names` of the wrappers that an env has, or that a kernel stands for."""
    return frozenset() if isinstance(envs, FlatVectorEnv) else envs._backend.wrappers_of(env)


def info_form(envs: SharedVectorEnv) -> InfoForm | None:
    """The switch for unbatched infos, where the backend has each env's own to give."""
    return envs._backend.info_form


def watch_resets(envs: SharedVectorEnv | FlatVectorEnv, *watchers: ResetWatcher) -> None:
    """The vector env keeps the watchers alive."""
    envs._reset_watchers.extend(watchers)


def receive(envs: SharedVectorEnv, count: int) -> Step:
    """`recv`, for any number of the envs that are on their way."""
    return envs._receive(count, None)


def translated(envs: SharedVectorEnv) -> Any:
    """The backend if it runs translated code, and else `None`."""
    return envs._backend if hasattr(envs._backend, "translation") else None
def rollout(envs: SharedVectorEnv, request: RolloutRequest) -> Rollout:
    """For the thread that alone uses the envs, with a request that has been checked."""
    envs._enter(True)
    return envs._rollouts.run(envs, request)


def shapes_of(envs: SharedVectorEnv) -> Shapes:
    return envs._rollouts.shapes


def check_state(envs: SharedVectorEnv, state: bytes, indices: list[int]) -> None:
    """Raises what `set_state` would raise for a snapshot that does not fit."""
    envs._backend.prepare_state(state, indices, None)
