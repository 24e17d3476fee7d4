"""`shmvec.tianshou.VectorEnv`."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from tianshou.env import BaseVectorEnv

from shmvec.backends.base import as_array
from shmvec.backends.python.setup import Factory
from shmvec.batching.infos import Info, per_env
from shmvec.batching.series import as_column
from shmvec.batching.trees import Space, Tree
from shmvec.drop_in.async_env import AsyncVectorEnv
from shmvec.front import access, arguments
from shmvec.front.arguments import Indices
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.transport.arena import Array


class VectorEnv(BaseVectorEnv):  # type: ignore[misc]
    """Gives what Tianshou's `DummyVectorEnv` gives, and steps or resets any of its envs.

    >>> envs = shmvec.make_vec("CartPole-v1", 64, autoreset_mode="Disabled")
    >>> collector = Collector(policy, shmvec.tianshou.VectorEnv(envs), buffer)

    Args:
        envs: A shmvec vector env without autoreset, local or on Ray. Or else a list of env
            factories, for `shmvec.AsyncVectorEnv`.
        **options: With factories, further arguments of `shmvec.AsyncVectorEnv`.
    """

    def __init__(self, envs: SharedVectorEnv | Sequence[Factory], **options: Any) -> None:
        if isinstance(envs, Sequence):
            envs = AsyncVectorEnv(envs, autoreset_mode=AutoresetMode.DISABLED, **options)
        elif not isinstance(envs, SharedVectorEnv):
            raise TypeError(
                f"`envs` must be a shmvec vector env without vector wrappers, or a list of env "
                f"factories, not {envs!r}."
            )
        elif options:
            raise TypeError(f"The options {[*options]} are for a list of env factories.")
        if envs.autoreset_mode is not AutoresetMode.DISABLED:
            raise ValueError(
                'Tianshou resets the envs itself. Make them with autoreset_mode="Disabled".'
            )
        self.vector_env = envs
        self.env_num = self.wait_num = envs.num_envs
        self.is_async = self.is_closed = False
        self._obs_tree = Tree(envs.single_observation_space)
        self._action_tree = Tree(envs.single_action_space)

    @cached_property
    def _action_spaces(self) -> list[Space]:
        """A collector samples each env's own."""
        return [copy.deepcopy(self.vector_env.single_action_space) for _ in range(self.env_num)]

    def _ids(self, id: Indices) -> Array:
        self._assert_is_not_closed()
        return np.array(arguments.snapshot_indices(self.env_num, id, distinct=True), np.intp)

    def reset(self, env_id: Indices = None, **kwargs: Any) -> tuple[Array, Array]:
        """As in Tianshou, a `seed` is the same for all of them. `seed()` gives each its own."""
        ids, seed, options = (
            self._ids(env_id),
            kwargs.pop("seed", None),
            kwargs.pop("options", None),
        )
        if kwargs:
            raise TypeError(f"`reset` takes `seed` and `options`, and not {[*kwargs]}.")
        mask = np.zeros(self.env_num, np.bool_)
        mask[ids] = True
        masked = (arguments.OnlyMask if options is None else dict)(options or {}, reset_mask=mask)
        seeds = None if seed is None else [seed] * self.env_num
        obs, info = self.vector_env.reset(seed=seeds, options=masked)
        return self._observations(obs, ids), _infos(info, self.env_num)[ids]

    def step(self, action: Any, id: Indices = None) -> tuple[Array, Array, Array, Array, Array]:
        ids, envs = self._ids(id), self.vector_env
        actions = self._actions(action)
        if len(ids) == self.env_num and (ids[1:] > ids[:-1]).all():
            obs, *outcomes, info = envs.step(actions)
            rows = ids
        else:
            obs, *outcomes, info = access.step_some(envs, actions, ids)
            order = np.argsort(info["env_id"])
            rows = order[np.searchsorted(info.pop("env_id"), ids, sorter=order)]
        infos = _infos(info, len(ids))[rows]
        for own, env in zip(infos, ids.tolist(), strict=True):
            own["env_id"] = env
        rewards, terminated, truncated = (each[rows] for each in outcomes)
        return self._observations(obs, rows), rewards, terminated, truncated, infos

    def _actions(self, action: Any) -> Any:
        """Tianshou has an action per env, and a vector env a batch per leaf of the space."""
        tree = self._action_tree
        if tree.is_leaf:
            return as_array(action)
        leaves = zip(*(tree.split(action[row]) for row in range(len(action))), strict=True)
        return tree.build([np.stack([*map(as_array, leaf)]) for leaf in leaves])

    def _observations(self, obs: Any, rows: Array) -> Array:
        """Copies, since a collector writes into them. Nested ones are an array of each env's."""
        tree = self._obs_tree
        chosen = tree.build([as_column(leaf)[rows] for leaf in tree.split(obs)])
        if tree.is_leaf:
            return np.asarray(chosen)
        leaves = zip(*tree.split(chosen), strict=True)
        return np.fromiter(map(tree.build, leaves), object, len(rows))

    def seed(self, seed: int | list[int] | None = None) -> list[list[int | None]]:
        """Resets env i, and seeds its action space, with an int plus i or its item of a list."""
        self._assert_is_not_closed()
        checked = arguments.seeds(self.env_num, seed)
        self.vector_env.reset(seed=checked)
        if not isinstance(checked, list):
            checked = [None if checked is None else checked + env for env in range(self.env_num)]
        for space, own in zip(self._action_spaces, checked, strict=True):
            space.seed(own)
        return [[own] for own in checked]

    def get_env_attr(self, key: str, id: Indices = None) -> list[Any]:
        """Unlike Tianshou's own classes, it calls a method and gives the result."""
        self._assert_is_not_closed()
        envs = self.vector_env
        chosen = arguments.env_indices(self.env_num, id)
        if key == "action_space":
            return [self._action_spaces[env] for env in chosen]
        if key == "observation_space":
            return [envs.single_observation_space] * len(chosen)
        return list(envs.get_attr(key, chosen))

    def set_env_attr(self, key: str, value: Any, id: Indices = None) -> None:
        self._assert_is_not_closed()
        chosen = arguments.env_indices(self.env_num, id)
        self.vector_env.set_attr(key, [value] * len(chosen), chosen)

    def render(self, **kwargs: Any) -> list[Any]:
        self._assert_is_not_closed()
        return list(self.vector_env.call("render", **kwargs))

    def close(self) -> None:
        self.vector_env.close()
        self.is_closed = True


def _infos(info: Info, count: int) -> Array:
    return np.fromiter(per_env(info, count), object, count)
