"""`shmvec.sb3.VecEnv`: translates between SB3's conventions and Gymnasium's."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from shmvec.backends.base import Step, class_names
from shmvec.backends.python.actions import OnePerEnv
from shmvec.batching.infos import Info
from shmvec.batching.trees import Tree, in_batch_order
from shmvec.front import access, arguments
from shmvec.front.rows import FlatVectorEnv
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.sb3 import factories, monitors
from shmvec.sb3.infos import Unbatched, reader_for
from shmvec.transport.arena import Array


class VecEnv(vec_env.VecEnv):  # type: ignore[misc]
    """Stands in for `SubprocVecEnv` or `DummyVecEnv`, with the same results.

    >>> venv = make_vec_env("LunarLander-v3", 16, vec_env_cls=shmvec.sb3.VecEnv)
    >>> venv = shmvec.sb3.VecEnv(shmvec.make_vec("CartPole-v1", 64, autoreset_mode="SameStep"))

    Args:
        envs: A shmvec vector env with same-step autoreset, or a list of env factories.
        start_method: With factories: how Python workers start, as for `SubprocVecEnv`.
        **options: With factories: those of `shmvec.AsyncVectorEnv`, such as `num_workers`.
    """

    vector_env: VectorEnv[Any, Any, Any]
    """The vector env underneath. It closes when this one does."""

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any] | Sequence[Callable[[], monitors.Env]],
        start_method: str | None = None,
        **options: Any,
    ) -> None:
        if start_method is not None:
            options["context"] = start_method
        if not isinstance(envs, VectorEnv):
            mode = options.setdefault("autoreset_mode", AutoresetMode.SAME_STEP)
            _require_same_step(AutoresetMode(mode))
            envs = factories.vector_env(envs, options)
        elif options:
            raise TypeError(f"`{min(options)}` is for factories. This vector env is already made.")
        core = envs.unwrapped
        if not isinstance(core, SharedVectorEnv | FlatVectorEnv):
            raise TypeError(f"`envs` must come from shmvec, or be a list of factories: {envs!r}.")
        _require_same_step(core.autoreset_mode)
        self.vector_env, self._core = envs, core
        self._tree = Tree(envs.single_observation_space)
        self._action_tree = Tree(in_batch_order(envs.single_action_space))
        self._infos, self._core_infos = reader_for(envs), reader_for(core)
        self._dense = access.options_of(core).final_obs == "dense"
        self._actions: Any = None
        self._monitors = monitors.Monitors(np.array(core.call("has_wrapper_attr", monitors.MARK)))
        self._monitored = bool(self._monitors.marked.any())
        self._statistics = monitors.VectorStatistics(envs)
        access.watch_resets(core, self._monitors, self._statistics)
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.render_mode, self.metadata = envs.render_mode, dict(envs.metadata)

    def reset(self) -> Any:
        if len(self._options) != self.num_envs:
            raise ValueError(f"There are {len(self._options)} options for {self.num_envs} envs.")
        # One reset takes one dict of options, so each distinct dict gets a reset of its own.
        groups: dict[int | None, list[int]] = {}
        for env, options in enumerate(self._options):
            groups.setdefault(id(options) if options else None, []).append(env)
        for envs in groups.values():
            given = self._options[envs[0]] or None
            if len(groups) > 1:
                mask = np.isin(np.arange(self.num_envs), envs)
                given = (
                    dict(given, reset_mask=mask) if given else arguments.OnlyMask(reset_mask=mask)
                )
            seeds: Any = self._seeds
            obs, info = self._infos.call(self.vector_env.reset, seed=seeds, options=given)
            infos = self._infos.each(info)
            for env in envs:
                self.reset_infos[env] = infos[env]
        self._reset_seeds()
        self._reset_options()
        return self._kept(obs)

    def step(self, actions: Array) -> VecEnvStepReturn:
        return self._translated(self._infos.call(self.vector_env.step, self._batched(actions)))

    def step_async(self, actions: Array) -> None:
        actions = self._batched(actions)
        if self.vector_env is self._core:
            self._core.step_async(actions)
        else:  # Gymnasium's vector wrappers have only `step`
            self._actions = copy.deepcopy(actions)

    def step_wait(self) -> VecEnvStepReturn:
        actions, self._actions = self._actions, None
        if actions is None:
            return self._translated(self._infos.call(self._core.step_wait))
        return self._translated(self.vector_env.step(actions))

    def _batched(self, actions: Any) -> Any:
        """For a Dict or Tuple space, SB3 has an action per env, and Gymnasium a batch per leaf."""
        tree = self._action_tree
        if tree.is_leaf:
            return actions
        if isinstance(actions, dict) or len(actions) != self.num_envs:
            raise ValueError(f"`actions` must list one action for each of {self.num_envs} envs.")
        if isinstance(self._infos, Unbatched) and not all(map(tree.has_plain_containers, actions)):
            return OnePerEnv(actions)
        return tree.build([*map(list, zip(*map(tree.split, actions), strict=True))])

    def _translated(self, step: Step) -> VecEnvStepReturn:
        obs, rewards, terminated, truncated, info = step
        dones = terminated | truncated
        if self._monitored:
            self._monitors.count(rewards)
        if ended := dones.nonzero()[0].tolist():
            final_obs, last = self._infos.take_ends(info)
            self._statistics.note_reset(ended)
        infos = self._infos.each(info)
        for env in ended:  # Gymnasium gives the new episode's info, and SB3 the old one's
            self.reset_infos[env], infos[env] = infos[env], last[env]
            if self._monitors.marked[env]:
                infos[env]["episode"] = self._monitors.finish(env)
        for own, timed_out in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            own["TimeLimit.truncated"] = timed_out
        for env in ended:
            infos[env]["terminal_observation"] = self._final(final_obs, env)
        return self._kept(obs), rewards.astype(np.float32), dones, infos

    def _final(self, final_obs: Any, env: int) -> Any:
        if not self._dense:
            return final_obs[env]
        return self._tree.build([batch[env].copy() for batch in self._tree.split(final_obs)])

    def _kept(self, obs: Any) -> Any:
        """SB3 reads an observation after the next step."""
        return obs if self._core.copy else copy.deepcopy(obs)

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode == "rgb_array":
            return list(self._core.render())
        warnings.warn(
            f'Images need render_mode="rgb_array", and it is {self.render_mode!r}.', stacklevel=2
        )
        return [None] * self.num_envs

    def has_attr(self, attr_name: str) -> bool:
        found = self._core.call("has_wrapper_attr", attr_name)
        return all(has or attr_name in self._monitors.attributes(i) for i, has in enumerate(found))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Unlike Gymnasium's `get_attr`, it gives a method without calling it."""
        return self._ask(indices, attr_name, copy.copy, "get_wrapper_attr", attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Sets it on the wrapper or env that has it, as `set_wrapper_attr` does."""
        envs = self._indices(indices)
        if any(attr_name in self._monitors.attributes(env) for env in envs):
            raise AttributeError(f'To set the `{attr_name}` of a Monitor, pass backend="python".')
        self._core.set_attr(attr_name, [value] * len(envs), envs)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "reset":
            return [self._reset_one(env, *args, **kwargs) for env in self._indices(indices)]
        return self._ask(
            indices, method_name, lambda own: own(*args, **kwargs), method_name, *args, **kwargs
        )

    def _reset_one(
        self, env: int, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        mask = np.arange(self.num_envs) == env
        given = (arguments.OnlyMask if options is None else dict)(options or {}, reset_mask=mask)
        obs, info = self._core_infos.call(self._core.reset, seed=[seed] * len(mask), options=given)
        own = [copy.copy(batch[env]) for batch in self._tree.split(obs)]
        return self._tree.build(own), self._core_infos.each(info)[env]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        name, by_monitor = class_names([wrapper_class]), issubclass(Monitor, wrapper_class)
        return [
            (by_monitor and bool(self._monitors.marked[env]))
            or name <= access.wrappers_of(self._core, env)
            for env in self._indices(indices)
        ]

    def _indices(self, indices: Any) -> Sequence[int]:
        return arguments.env_indices(self.num_envs, [*indices] if np.iterable(indices) else indices)

    def _ask(
        self, indices: Any, name: str, use: Callable[[Any], Any], /, *call: Any, **kwargs: Any
    ) -> list[Any]:
        """Makes the call, but where `name` is a removed `Monitor`'s, uses its stand-in."""
        envs = self._indices(indices)
        own = {env: found for env in envs if name in (found := self._monitors.attributes(env))}
        others = [env for env in envs if env not in own]
        answers = iter(self._core.call_at(others, *call, **kwargs) if others else ())
        return [use(own[env][name]) if env in own else next(answers) for env in envs]


def _require_same_step(mode: AutoresetMode) -> None:
    if mode is not AutoresetMode.SAME_STEP:
        raise ValueError(
            f"SB3 needs same-step autoreset, and these envs have {mode.value!r}. "
            'Make them with autoreset_mode="SameStep".'
        )
