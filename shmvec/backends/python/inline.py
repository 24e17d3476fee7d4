"""Python envs in the caller, stepped by Gymnasium's own loop, so that no value is ever copied."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

import gymnasium
import numpy as np

from shmvec import internals
from shmvec.backends import paths, restarts
from shmvec.backends.base import (
    Backend,
    Deadline,
    Progress,
    ResetRequest,
    Start,
    Step,
    class_names,
)
from shmvec.backends.python import snapshots
from shmvec.batching.infos import Info, add_info
from shmvec.options import Options


class Loop(internals.OwnInfos, gymnasium.vector.SyncVectorEnv):
    """Gymnasium's class over envs that have been built, with infos batched as everywhere here."""

    def __init__(self, envs: Iterable[Any], options: Options, observation_mode: Any) -> None:
        factories = [lambda env=env: env for env in envs]
        super().__init__(factories, options.copy, observation_mode, options.autoreset_mode)
        self.env_fns = ()

    def _batch_info(self, batch: Info, info: Info, env: int) -> Info:
        return add_info(batch, info, env, self.num_envs)


class InlineBackend(Backend):
    """The work of a call is done in its second half. It has no first-ready stepping."""

    name = "python"
    info_form = None
    failure = None

    def __init__(self, loop: Loop, options: Options, progress: dict[int, Progress]) -> None:
        self._loop, self.options, self.num_envs = loop, options, options.num_envs
        self.shares, self.closed = [range(self.num_envs)], False
        self.single_observation_space = loop.single_observation_space
        self.single_action_space = loop.single_action_space
        self.observation_space, self.action_space = loop.observation_space, loop.action_space
        self.metadata, self.render_mode = loop.metadata, loop.render_mode
        self._work: Callable[[], Any] = tuple
        internals.resume(loop, {e: (p.observation, p.awaits_reset) for e, p in progress.items()})

    @property
    def processes(self) -> list[Any]:
        return []

    def close(self, timeout: float | None) -> None:
        self.closed = True
        self._loop.close()

    def _starting(self, work: Callable[[], Any]) -> Start:
        return partial(setattr, self, "_work", work)

    def _finish(self, deadline: Deadline) -> Any:
        work, self._work = self._work, tuple
        return work()

    finish_reset = finish_step = finish_call = _finish

    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        options = request.options
        if request.mask is not None:
            options = {**(options or {}), "reset_mask": request.mask}
        return self._starting(partial(self._loop.reset, seed=request.seeds, options=options))

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        is_copied = not blocking and isinstance(actions, np.ndarray | list | tuple | dict)
        return self._starting(
            partial(self._loop.step, copy.deepcopy(actions) if is_copied else actions)
        )

    def try_step(self, actions: Any) -> Step | None:
        result: Step = self._loop.step(actions)
        return result

    def settle(self, deadline: Deadline) -> None:
        self._work = tuple

    def drop_results(self) -> None:
        """None are kept."""

    def latest_observations(self) -> Any:
        return internals.latest_observations(self._loop)

    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        def call(env: int) -> Any:
            found = paths.read(self._loop.envs[env], name)
            return found(*args, **kwargs) if callable(found) else found

        self._work = lambda: tuple(map(call, envs))

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        for env, value in zip(envs, values, strict=True):
            paths.write(self._loop.envs[env], name, value)

    def wrappers_of(self, env: int) -> frozenset[str]:
        layer, kinds = self._loop.envs[env], list[type]()
        while isinstance(layer, gymnasium.Wrapper):
            kinds += type(layer).__mro__
            layer = layer.env
        return class_names(kinds)

    def _snapshots(self) -> snapshots.Snapshots:
        return snapshots.Snapshots(self, [*map(snapshots.nesting, self._loop.envs)])

    def get_state(self, envs: Sequence[int]) -> bytes:
        saved = []
        for env in envs:
            obs, has_ended = internals.progress_in(self._loop, env)
            upcoming = (
                restarts.after_end(self.options.autoreset_mode) if has_ended else restarts.RUNS
            )
            saved.append(
                None if obs is None else snapshots.save(self._loop.envs[env], obs, upcoming)
            )
        return self._snapshots().encode(envs, saved)

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        loop, saved = self._loop, self._snapshots().decode(state, envs, seeds)
        progress = {env: internals.progress_in(loop, env) for env in range(self.num_envs)}
        if any(obs is None for env, (obs, _) in progress.items() if env not in saved):
            raise gymnasium.error.ResetNeeded("Reset the envs before setting only some of them.")

        def resume() -> tuple[Any, Info]:
            for env, own in saved.items():
                replaced = loop.envs[env]
                loop.envs[env], obs = snapshots.load(own)
                progress[env] = obs, own.upcoming == restarts.BEGINS
                replaced.close()
            internals.resume(loop, progress)
            return self.latest_observations(), {}

        return resume

    def _lacks(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("To step some of these Python envs only, pass `batch_size`.")

    load = launch = land = deliver = finished = await_channel = _lacks

    def check_workers(self) -> None:
        """There are none."""

    watch_workers = check_workers
