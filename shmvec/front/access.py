"""What the front end offers to shmvec's own adapters, beyond a vector env's public methods."""

import dataclasses
from typing import Any

from shmvec.backends.base import Backend, InfoForm, Rollout, RolloutRequest, Step
from shmvec.backends.rollouts import Shapes
from shmvec.front.first_ready import FirstReady
from shmvec.front.order import Event, Phase
from shmvec.front.rows import FlatVectorEnv
from shmvec.front.vector_env import ResetWatcher, SharedVectorEnv, _exclusive
from shmvec.options import Options
from shmvec.transport.arena import Array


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


@_exclusive
def step_some(envs: SharedVectorEnv, actions: Any, env_id: Array) -> Step:
    """`send` and `recv` in one, with or without a batch size. The rows are in any order."""
    order = envs._order
    order.check(Event.STEP, "step")
    order.settle()
    first_ready = order.first_ready or FirstReady(order.backend)
    order.risk(first_ready.prepare_send(actions, env_id), Event.SEND)
    result = order.risk(lambda: first_ready.recv(len(env_id), None))
    assert result, "There is no deadline."
    return result


# For an adapter that steps a kernel from outside of Python, while nobody is in the vector env


def turnstile_of(envs: SharedVectorEnv) -> Any:
    return envs._turnstile


def swap_turnstile(envs: SharedVectorEnv, turnstile: Any) -> Any:
    """Every call then passes this object's `enter` and `leave`. Gives the one that it replaces."""
    envs._turnstile, before = turnstile, envs._turnstile
    return before


def flowing_backend(envs: SharedVectorEnv) -> Backend | None:
    """The backend, if the next `step` would be no more than the backend's own."""
    flows = envs._order.phase is Phase.FLOWING and envs._keeps("step")
    return envs._backend if flows else None


def finish_step(envs: SharedVectorEnv) -> Step:
    return envs._order.risk(lambda: envs._backend.finish_step(None))
