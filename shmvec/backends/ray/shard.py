"""What runs on a node: an actor with local vector envs. Messages and replies are pickles."""

import ctypes
import pickle
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import ray

from shmvec.backends import restarts
from shmvec.backends.base import ResetRequest, Rollout, RolloutRequest, Step
from shmvec.backends.python.streams import Streams
from shmvec.backends.ray import batches, policies, rollouts, start
from shmvec.backends.ray.recipe import Recipe
from shmvec.backends.ray.wire import pickled
from shmvec.backends.rollouts import by_steps
from shmvec.batching.infos import final_objects
from shmvec.batching.series import as_column
from shmvec.batching.trees import Space, Tree
from shmvec.front import access, arguments
from shmvec.making import registration, vector
from shmvec.options import Options
from shmvec.transport import host
from shmvec.transport.arena import Array

_SECONDS_BETWEEN_HEEDS = 0.05  # to ask Ray takes longer than a light step
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class ForgottenError(Exception):
    """Ray has restarted the actor, which no longer has the envs that a message is for."""


@dataclass
class Legacy:
    """What a pool's successor needs to carry on."""

    attributes: dict[str, dict[int, bytes]]
    """What `set_attr` has set: pickles, by name and env."""
    reset_options: bytes
    observations: list[Array] | None
    """The latest, leaf by leaf, if there has been a reset."""


@dataclass
class Opening:
    recipe: bytes
    options: Options
    streams: Streams
    legacy: Legacy | None


@dataclass
class Description:
    backend: str
    reason: str
    observation_space: Space
    action_space: Space
    metadata: dict[str, Any]
    render_mode: str | None
    wrappers: list[frozenset[str]]


class Shard:
    def __init__(self) -> None:
        start.return_home()
        _keep_freed_memory()
        self._pools: dict[int, Pool] = {}
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 0)
        host.limit_cores(max(1, int(cpus)))

    def ping(self) -> None:
        """Returns once Ray has placed the actor."""

    def run(self, *message: bytes) -> bytes:
        """Calls a method of a channel's pool. With an opening it is safe to repeat."""
        channel, opening, method, args = pickle.loads(b"".join(message))
        pool = self._pool(channel, opening)
        plain = method == "step" and pool.envs.backend == "kernel"
        return pickled(getattr(pool, method)(*args), plain)

    def roll(self, policy: bytes | None, *message: bytes) -> tuple[Rollout, bytes]:
        """Gives the pool's part of a rollout, and a pickle of the observations that it ends on."""
        channel, opening, _, (assignment,) = pickle.loads(b"".join(message))
        pool, request = self._pool(channel, opening), assignment.request
        if policy is not None:
            request.policy = policies.unpacked(policy, channel, assignment.streams)
        request.heed = _Heed()
        part, latest = pool.rollout(request)
        return rollouts.for_ray(part, policy is not None), pickled(latest, plain=False)

    def refusal(self, channel: int, state: bytes, envs: list[int]) -> str | None:
        """Why a snapshot does not fit."""
        try:
            access.check_state(self._pool(channel, None).envs, state, envs)
        except ValueError as error:
            return str(error)
        return None

    def _pool(self, channel: int, opening: Opening | None) -> "Pool":
        if opening:
            if channel in self._pools:
                self._pools.pop(channel).envs.close()
            self._pools[channel] = Pool(opening)
        if channel not in self._pools:
            raise ForgottenError
        return self._pools[channel]

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].envs.close()


def _keep_freed_memory() -> None:
    """glibc would give a rollout's arrays and Ray's copies of them back to Linux each time, and
    the next would fault all their pages in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


class _Heed:
    """Ends a rollout that was given up. An older Ray cannot tell, and its shards finish it."""

    _due = 0.0

    def __call__(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _SECONDS_BETWEEN_HEEDS
            if getattr(ray.get_runtime_context(), "is_canceled", bool)():
                raise RuntimeError("The caller gave the rollout up.")


class Pool:
    """A local vector env. Its envs are numbered from 0."""

    def __init__(self, opening: Opening) -> None:
        recipe = Recipe.unpickled(opening.recipe)
        if recipe.registration:
            registration.install(recipe.registration)
        self._options = options = opening.options
        if options.num_workers is None and host.usable_cores() == 1 and not options.worker_timeout:
            options.num_workers = 0  # the actor is a worker already
        opening.streams.install()
        self.envs = vector.make_vec(
            recipe.spec, wrappers=recipe.wrappers, **vars(options), **recipe.kwargs
        )
        self._tree = Tree(self.envs.single_observation_space)
        self._action_tree = Tree(self.envs.single_action_space)
        self._every = np.arange(options.num_envs)
        self._next = np.full(options.num_envs, restarts.RUNS, np.uint8)
        if opening.legacy:
            self._inherit(opening.legacy)

    def _inherit(self, legacy: Legacy) -> None:
        for name, values in legacy.attributes.items():
            self.envs.set_attr(name, [*map(pickle.loads, values.values())], list(values))
        if legacy.observations is None:
            return
        # Fresh seeds, since the old ones would replay old episodes.
        obs, info = self.envs.reset(
            seed=secrets.randbits(62), options=pickle.loads(legacy.reset_options)
        )
        self._first = batches.as_step(obs, info, len(self._every))
        self._last = legacy.observations
        self._next[:] = restarts.IS_CUT_SHORT

    def describe(self) -> Description:
        envs = self.envs
        return Description(
            envs.backend,
            envs.backend_reason,
            envs.single_observation_space,
            envs.single_action_space,
            envs.metadata,
            envs.render_mode,
            [access.wrappers_of(envs, env) for env in range(envs.num_envs)],
        )

    def reset(self, request: ResetRequest) -> Step:
        options, mask = request.options, request.mask
        if mask is not None:
            kind: Callable[..., Any] = arguments.OnlyMask if options is None else dict
            options = kind(options or {}, reset_mask=mask)
        obs, info = self.envs.reset(seed=request.seeds, options=options)
        chosen = np.ones(len(self._every), np.bool_) if mask is None else mask
        restarts.mark(info, chosen & (self._next == restarts.IS_CUT_SHORT))
        self._next[chosen] = restarts.RUNS
        return batches.as_step(obs, info, len(self._every))

    def step(self, actions: Any, envs: Array | None) -> Step:
        """The rows of the actions, and of the results, are those of `envs` or else all."""
        if envs is None and not np.count_nonzero(self._next):
            return self.envs.step(actions)
        envs = self._every if envs is None else envs
        upcoming = self._next[envs]
        steps, owners = [], []
        if len(rows := np.flatnonzero(upcoming == restarts.RUNS)):
            steps.append(access.step_some(self.envs, self._some(actions, rows), envs[rows]))
            owners.append(steps[-1][4].pop("env_id"))
        if len(beginning := envs[upcoming == restarts.BEGINS]):
            self._next[beginning] = restarts.RUNS
            steps.append(batches.take(self._tree, self._first, beginning))
            owners.append(beginning)
        if len(interrupted := envs[upcoming == restarts.IS_CUT_SHORT]):
            steps.append(self._cut_short(interrupted))
            owners.append(interrupted)
        row_of = np.empty_like(self._every)
        row_of[np.concatenate(owners)] = np.arange(len(envs))
        return batches.take(self._tree, batches.join(self._tree, steps), row_of[envs])

    def _some(self, actions: Any, rows: Array) -> Any:
        return self._action_tree.build(
            [
                leaf[rows] if isinstance(leaf, np.ndarray) else [leaf[row] for row in rows]
                for leaf in self._action_tree.split(actions)
            ]
        )

    def _cut_short(self, envs: Array) -> Step:
        """The step that truncates the episodes that were lost, at their latest observations."""
        count, options, tree = len(envs), self._options, self._tree
        columns = [column[envs] for column in self._last]
        obs = last = tree.build([*map(batches.as_batch, columns)])
        info: dict[str, Any] = {}
        every = np.ones(count, np.bool_)
        if options.same_step:
            obs, *_, info = batches.take(tree, self._first, envs)
            if options.final_obs == "object":
                last = final_objects(tree, columns, np.arange(count), np.empty(count, object))
            info.update(final_obs=last, final_info={})
            info.update(_final_obs=every.copy(), _final_info=every.copy())
        restarts.mark(info, every)
        self._next[envs] = restarts.after_end(options.autoreset_mode)
        outcome = restarts.REWARD, restarts.TERMINATED, restarts.TRUNCATED
        rewards, terminated, truncated = (np.full(count, each) for each in outcome)
        return obs, rewards, terminated, truncated, info

    def latest(self) -> Step:
        """What the caller last saw, or would have seen, in the form of a reset's results."""
        columns = [*map(as_column, self._tree.split(self.envs.observations))]
        if (lost := self._next != restarts.RUNS).any():
            for column, last in zip(columns, self._last, strict=True):
                column[lost] = last[lost]
        obs = self._tree.build([*map(batches.as_batch, columns)])
        return batches.as_step(obs, {}, len(self._every))

    def rollout(self, request: RolloutRequest) -> tuple[Rollout, Any]:
        shapes = access.shapes_of(self.envs)
        shapes.require_memory(request)
        if not np.count_nonzero(self._next):
            return access.rollout(self.envs, request), self.envs.observations
        step = partial(self.step, envs=None)
        return by_steps(step, self.latest()[0], shapes, request), self.latest()[0]

    def get_state(self, envs: list[int]) -> bytes:
        return self.envs.get_state(envs)

    def set_state(self, state: bytes, envs: list[int], seeds: list[int | None] | None) -> Step:
        _, info = self.envs.set_state(state, envs, seed=seeds)
        self._next[envs] = restarts.RUNS
        return batches.as_step(self.latest()[0], info, len(self._every))

    def call(
        self, envs: list[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, ...]:
        return self.envs.call_at(envs, name, *args, **kwargs)

    def set_attr(self, envs: list[int], name: str, values: list[Any]) -> None:
        self.envs.set_attr(name, values, envs)
