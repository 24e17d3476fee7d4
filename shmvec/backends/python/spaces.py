"""Finds the spaces of a batch of Python envs, with Gymnasium's checks and words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces
from gymnasium.error import CustomSpaceError
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from gymnasium.vector.utils import batch_differing_spaces, batch_space, create_shared_memory

from shmvec.batching.trees import Space, Tree
from shmvec.errors import add_note


@dataclass
class Look:
    """What a vector env shows of its envs."""

    single_observation_space: Space
    observation_space: Space
    single_action_space: Space
    action_space: Space
    metadata: dict[str, Any]
    render_mode: str | None


def look_of(envs: Sequence[Any], mode: Any, model: Any = None) -> Look:
    """The action space and the metadata are the `model`'s, or else the first env's."""
    model = model or envs[0]
    observations = observation_spaces([env.observation_space for env in envs], mode)
    action_space([env.action_space for env in envs])
    actions = model.action_space, batch_space(model.action_space, len(envs))
    return Look(*observations, *actions, dict(model.metadata), model.render_mode)


def check_observation_mode(mode: Any) -> None:
    if isinstance(mode, tuple) and len(mode) == 2:
        if not all(isinstance(each, spaces.Space) for each in mode):
            raise TypeError(
                "Expected both elements of observation_mode to be Spaces, "
                f"got {type(mode[0])} and {type(mode[1])}"
            )
    elif mode not in ("same", "different"):
        raise ValueError(
            "Invalid `observation_mode`, expected: 'same' or 'different' or tuple of single and "
            f"batch observation space, actual got {mode}"
        )


def _refuse(text: str, env: int, space: Space) -> RuntimeError:
    error = RuntimeError(text)
    add_note(error, f"Env {env} has {space}.")
    return error


def _differ(space: Space, other: Space) -> bool:
    """A `Box` compares its bounds with a tolerance, which takes as long as building a light env."""
    if type(space) is spaces.Box and type(other) is spaces.Box:
        same_form = space.shape == other.shape and space.dtype == other.dtype
        if same_form and (space.low == other.low).all() and (space.high == other.high).all():
            return False
    return space != other


def observation_spaces(each: Sequence[Space], mode: Any) -> tuple[Space, Space]:
    """The single space and the batched one."""
    if mode == "same":
        for env, space in enumerate(each[1:], 1):
            if space is not each[env - 1] and _differ(space, each[0]):
                raise _refuse(
                    "AsyncVectorEnv(..., observation_mode='same') however some of the "
                    "sub-environments observation spaces are not equivalent. If this is "
                    "intentional, use `observation_mode='different'` instead.",
                    env,
                    space,
                )
        return each[0], batch_space(each[0], len(each))
    batched, single = (batch_differing_spaces(each), each[0]) if mode == "different" else mode
    for env, space in enumerate(each):
        if not is_space_dtype_shape_equiv(single, space):
            raise _refuse(
                "AsyncVectorEnv(..., observation_mode='different' or custom space) however the "
                "sub-environment's observation spaces do not share a common shape and dtype.",
                env,
                space,
            )
    return single, batched


def action_space(each: Sequence[Space]) -> Space:
    for env, space in enumerate(each[1:], 1):
        if space is not each[env - 1] and _differ(space, each[0]):
            raise _refuse(
                f"Some environments have an action space different from `{each[0]}`. In order to "
                "batch actions, the action spaces from all environments must be equal.",
                env,
                space,
            )
    return each[0]


def refuse_custom(space: Space) -> None:
    """With `shared_memory=True`, Gymnasium refuses a space that it does not know."""
    for leaf in Tree(space).spaces:
        if create_shared_memory.dispatch(type(leaf)) is create_shared_memory.dispatch(object):
            raise ValueError(
                "Using `AsyncVector(..., shared_memory=True)` caused an error, you can disable "
                "this feature with `shared_memory=False` however this is slower."
            ) from CustomSpaceError(f"{type(leaf)} has no form in shared memory.")
