"""What is timed: an env, how many of it, and the actions that every contender gets."""

import copy
import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

import shmvec
from shmvec.batching.trees import FIXED_SIZE, Space, Tree

Env = gymnasium.Env[Any, Any]

_REWARD_AND_FLAGS = 10  # bytes


@dataclass(frozen=True)
class Work:
    env: str
    """A Gymnasium id, or `module:factory`."""
    num_envs: int
    warm_up: int = 64
    """Steps before timing, so that episodes are under way and out of phase."""
    policy: Callable[[Any], Any] | None = None
    """From observations to actions, outside the clock. Random actions without one."""
    pause: float = 0.0
    """Seconds for which the caller sleeps before each step, outside the clock."""
    render: bool = False
    """Times `render` after each step, and not the step."""

    @property
    def kwargs(self) -> dict[str, Any]:
        return {"render_mode": "rgb_array"} if self.render else {}

    def factories(self) -> list[Callable[[], Env]]:
        factory = find_factory(self.env) or functools.partial(gymnasium.make, self.env)
        return [functools.partial(factory, **self.kwargs)] * self.num_envs


def find_factory(env: str) -> Callable[..., Env] | None:
    """The function that `module:factory` names. `None` for an id, which may be `module:Id-v0`."""
    module_name, colon, name = env.partition(":")
    if not colon:
        return None
    if not name or not all(part.isidentifier() for part in module_name.split(".")):
        raise ValueError(f"{env!r} is neither an env id nor `module:factory`, as in `maze:make`.")
    module = importlib.import_module(module_name)
    if not name.isidentifier() or name in gymnasium.registry:
        return None
    if not hasattr(module, name):
        raise ValueError(f"The module {module_name} has no {name!r}.")
    factory: Callable[..., Env] = getattr(module, name)
    if not callable(factory):
        raise TypeError(f"{env} must be a function that makes an env, not {factory!r}.")
    return factory


def action_space(env: str) -> Space:
    """One env's action space. It builds an env, so a name that is no good fails here."""
    return _spaces(env)[1]


def least_bytes_per_step(env: str) -> int:
    """The size of what one env returns from a step, without the parts whose size varies."""
    fixed = [leaf for leaf in Tree(_spaces(env)[0]).spaces if isinstance(leaf, FIXED_SIZE)]
    sizes = (math.prod(leaf.shape or ()) * np.dtype(leaf.dtype).itemsize for leaf in fixed)
    return sum(sizes) + _REWARD_AND_FLAGS


@functools.cache
def _spaces(env: str) -> tuple[Space, Space]:
    factory = find_factory(env)
    if factory is None:
        with shmvec.make_vec(env, 1, num_workers=0) as envs:
            return envs.single_observation_space, envs.single_action_space
    try:
        made = factory()
    except Exception as error:
        raise ValueError(f"Calling {env}() raised {type(error).__name__}: {error}") from error
    if not isinstance(made, gymnasium.Env):
        raise TypeError(f"{env}() must return a gymnasium.Env, not {made!r}.")
    made.close()
    return made.observation_space, made.action_space


def random_actions(space: Space, num_envs: int) -> list[Any]:
    """Batches to cycle through, the same on every call."""
    space = copy.deepcopy(space)
    space.seed(0)
    if not isinstance(space, FIXED_SIZE):
        batches = batch_space(space, num_envs)
        return [batches.sample() for _ in range(64)]
    # Overlapping windows of one array: no env's actions repeat soon, and yet they are in the
    # cache, as those that a policy has just written are.
    rows = batch_space(space, num_envs + 4096).sample()
    starts = 16 * np.random.default_rng(0).integers(256, size=1024)
    return [rows[start : start + num_envs] for start in starts]
