"""The backend whose channels are pools in Ray actors."""

import contextlib
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import ray
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import batch_space
from ray.exceptions import RayError

from shmvec.backends import snapshot_format, snapshot_parts
from shmvec.backends.base import (
    Deadline,
    ResetRequest,
    Rollout,
    RolloutEnd,
    RolloutRequest,
    Start,
    Step,
    check_callable,
)
from shmvec.backends.python import sizes, spaces
from shmvec.backends.python.streams import Streams
from shmvec.backends.ray import batches, policies, rollouts, wire
from shmvec.backends.ray.actions import ActionStore
from shmvec.backends.ray.channel import Channel
from shmvec.backends.ray.messenger import Messenger
from shmvec.backends.ray.recipe import Recipe
from shmvec.backends.ray.shard import Description, Shard
from shmvec.backends.rollouts import Shapes
from shmvec.backends.waiting import WAITING, wait
from shmvec.batching.infos import Info
from shmvec.batching.series import as_column
from shmvec.batching.trees import Tree
from shmvec.options import Options
from shmvec.transport.arena import Array
from shmvec.transport.workers import shares_of

_SECONDS_TO_CLOSE = 20.0
_SLICE_NS = 100_000_000  # each of Ray's waits takes the CPU from a shard that shares this node


class RayBackend(Messenger):
    info_form = None

    def __init__(
        self, recipe: Recipe, options: Options, shards: int, cpus: float, placement_timeout: float
    ) -> None:
        # In first-ready stepping a shard has two pools: it steps one while the other's results
        # travel and its actions are computed.
        count = options.num_envs
        pools = 2 if 2 * max(options.batch_size or count, shards) <= count else 1
        self.options, self.num_envs = options, count
        self.shares = shares_of(count, shards * pools)
        self.failure, self.closed = None, False
        self._cpus, self._placement_timeout = cpus, placement_timeout
        self._landed: deque[Step] = deque()
        self._reset_options = pickle.dumps(None)
        self._asked: list[tuple[Channel, list[int]]] = []
        self._latest: list[Array] = []
        self._policy = None
        self._rollouts = 0
        actor: Any = ray.remote(Shard).options(
            num_cpus=cpus,
            scheduling_strategy="SPREAD",
            runtime_env=wire.shards_environment(),
            enable_task_events=False,  # or each step would be reported to the head
            max_restarts=-1 if options.on_worker_failure == "restart" else 0,
        )
        self._actors = [actor.remote() for _ in range(shards)]
        self._channels = [
            Channel(index, envs, index // pools, self._actors[index // pools])
            for index, envs in enumerate(self.shares)
        ]
        self._streams = Streams.of_caller()
        try:
            self._take_spaces(self._open(recipe))
        except BaseException:
            self.close(0)
            raise

    def _open(self, recipe: Recipe, by_value: bool = False) -> list[Description]:
        self._recipe = recipe.pickled(by_value)
        for channel in self._channels:
            channel.is_open = False
            self._post(channel, "describe")
        try:
            return self._replies(self._channels, None)
        except ModuleNotFoundError:
            if by_value:
                raise
        return self._open(recipe, by_value=True)

    def _take_spaces(self, described: list[Description]) -> None:
        first = described[0]
        self.name, self.reason = first.backend, first.reason
        self.metadata, self.render_mode = first.metadata, first.render_mode
        count = self.num_envs
        needed = sizes.batch_bytes(count, first.observation_space, 2)
        sizes.require(count, needed + sizes.batch_bytes(count, first.action_space, 1))
        self._channel_of = [channel for channel in self._channels for _ in channel.envs]
        self._wrappers = [names for each in described for names in each.wrappers]
        self.single_observation_space, _ = spaces.observation_spaces(
            [each.observation_space for each in described], "same"
        )
        self.single_action_space = spaces.action_space([each.action_space for each in described])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.obs_tree = Tree(self.single_observation_space)
        self._actions = ActionStore(self.single_action_space, self.num_envs)
        self._latest = [
            np.zeros((self.num_envs, *leaf.shape), leaf.dtype)
            if leaf.shape is not None
            else np.empty(self.num_envs, object)
            for leaf in self.obs_tree.spaces
        ]

    @property
    def processes(self) -> list[Any]:
        return []

    def close(self, timeout: float | None) -> None:
        self.closed = True
        actors, self._actors = self._actors, []
        if not ray.is_initialized():
            return
        try:
            if timeout != 0 and not self.failure:
                self._cancel_rollout()
                with contextlib.suppress(RayError):
                    closing = [actor.close.remote() for actor in actors]
                    ray.wait(
                        closing, num_returns=len(closing), timeout=timeout or _SECONDS_TO_CLOSE
                    )
        finally:
            for actor in actors:
                with contextlib.suppress(RayError, ValueError):  # of a cluster that is gone
                    ray.kill(actor)

    def settle(self, deadline: Deadline) -> None:
        self._cancel_rollout()
        for channel in self._channels:
            wait(self, partial(self._collect, channel), deadline)

    def drop_results(self) -> None:
        self._landed.clear()
        for channel in self._channels:
            channel.reply, channel.is_ahead = None, True

    # Whole batches

    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        return partial(self._start_reset, request, cloudpickle.dumps(request.options))

    def _start_reset(self, request: ResetRequest, options: bytes) -> None:
        self._reset_options = options
        for channel in self._channels:
            seeds, channel.stepped = request.seeds, None
            mask = None if request.mask is None else request.mask[channel.rows]
            if mask is None or mask.any():
                own = (
                    seeds[channel.rows]
                    if isinstance(seeds, list)
                    else request.seed_of(channel.envs[0])
                )
                self._post(channel, "reset", ResetRequest(own, request.options, mask))
            else:
                self._pass_over(channel)

    def _pass_over(self, channel: Channel) -> None:
        """Sees to the reply of a channel that has no part in a reset."""
        if channel.is_ahead and channel.has_reset:
            self._post(channel, "latest")
        else:
            obs = self._observations(channel.rows)
            channel.reply, channel.error = batches.as_step(obs, {}, len(channel.envs)), None

    def finish_reset(self, deadline: Deadline) -> tuple[Any, Info]:
        obs, *_, info = self.finish_step(deadline)
        return obs, info

    def try_step(self, actions: Any) -> None:
        """There is no shorter way over a network."""

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        self._require_reset()
        return partial(self._start_step, self._actions.write(actions, slice(None), self.num_envs))

    def _start_step(self, format: Any) -> None:
        for channel in self._channels:
            channel.stepped = None
            self._post(channel, "step", self._actions.read(format, channel.rows), None)

    def finish_step(self, deadline: Deadline) -> Step:
        answering = [channel for channel in self._channels if channel.pending is not None]
        steps = self._replies(self._channels, deadline)
        for channel in answering:
            self._note(channel, steps[channel.index][0])
        return batches.join(self.obs_tree, steps)

    def _require_reset(self) -> None:
        if not any(channel.has_reset or channel.pending for channel in self._channels):
            raise ResetNeeded("Cannot call env.step() before calling env.reset()")

    def _note(self, channel: Channel, obs: Any) -> None:
        rows = channel.rows if channel.stepped is None else channel.stepped
        for latest, leaf in zip(self._latest, self.obs_tree.split(obs), strict=True):
            latest[rows] = as_column(leaf)
        channel.has_reset, channel.is_ahead = True, False

    def _observations(self, rows: slice) -> Any:
        return self.obs_tree.build([batches.as_batch(each[rows].copy()) for each in self._latest])

    def latest_observations(self) -> Any:
        return self._observations(slice(None))

    # Rollouts

    def prepare_rollout(self, request: RolloutRequest) -> Callable[[], RolloutEnd]:
        self._require_reset()
        shapes, streams, policy = Shapes(self), None, None
        shapes.require_memory(request, copies=2)  # the shards' parts arrive here, and are joined
        shapes.check_actions(request)
        if request.policy is not None:
            policy = policies.packed(request.policy)
            streams = Streams.of_caller().branch(self._rollouts)
        parts = [rollouts.assignment(request, each.rows, streams) for each in self._channels]

        def start() -> RolloutEnd:
            self._require_ray()
            self._policy = policy and wire.for_every_shard(policy)
            self._rollouts += 1
            for channel, part in zip(self._channels, parts, strict=True):
                channel.stepped = None
                self._post(channel, "rollout", part)
            return partial(self._finish_rollout, shapes, request)

        return start

    def _finish_rollout(
        self, shapes: Shapes, request: RolloutRequest, deadline: Deadline
    ) -> Rollout:
        try:
            # Waiting for all at once lets their parts travel side by side.
            while waiting := [each.index for each in self._channels if each.pending]:
                self._await_any(waiting, deadline)
            replies = self._replies(self._channels, deadline)
        finally:
            self._cancel_rollout()
        parts = []
        for channel, (part, latest) in zip(self._channels, replies, strict=True):
            self._note(channel, pickle.loads(latest))
            parts.append((channel.rows, part))
        return rollouts.join(shapes, request, parts)

    def _cancel_rollout(self) -> None:
        for channel in self._channels:
            if channel.request[0] == "rollout" and channel.pending and ray.is_initialized():
                ray.cancel(channel.pending)

    # Attributes

    def wrappers_of(self, env: int) -> frozenset[str]:
        return self._wrappers[env]

    def _group(self, envs: Sequence[int]) -> list[tuple[Channel, list[int]]]:
        """The channels of these envs, each with its positions in `envs`."""
        positions: dict[int, list[int]] = {}
        for position, env in enumerate(envs):
            positions.setdefault(self._channel_of[env].index, []).append(position)
        return [(self._channels[index], own) for index, own in positions.items()]

    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        check_callable(name)
        self._asked = self._group(envs)
        for channel, own in self._asked:
            self._post(
                channel, "call", [envs[at] - channel.envs[0] for at in own], name, args, kwargs
            )

    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]:
        replies = self._replies([channel for channel, _ in self._asked], deadline)
        values: dict[int, Any] = {}
        for (_, own), reply in zip(self._asked, replies, strict=True):
            values.update(zip(own, reply, strict=True))
        return tuple(values[position] for position in range(len(values)))

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        lasting = self.options.on_worker_failure == "restart" and "np_random" not in name
        groups = [
            (channel, [envs[at] - channel.envs[0] for at in own], [values[at] for at in own])
            for channel, own in self._group(envs)
        ]
        for channel, local, given in groups:
            self._post(channel, "set_attr", local, name, given)
        self._replies([channel for channel, _, _ in groups], None)
        for channel, local, given in groups if lasting else ():
            kept = channel.attributes.pop(name, {})  # to be set again in the order of last change
            kept.update(zip(local, map(cloudpickle.dumps, given), strict=True))
            channel.attributes[name] = kept

    # Snapshots

    def get_state(self, envs: Sequence[int]) -> bytes:
        groups = self._group(envs)
        for channel, own in groups:
            self._post(channel, "get_state", [envs[at] - channel.envs[0] for at in own])
        parts = self._replies([channel for channel, _ in groups], None)
        whole = snapshot_parts.join([*map(snapshot_format.decode, parts)])
        rows = np.argsort([at for _, own in groups for at in own]).tolist()
        return snapshot_format.encode(snapshot_parts.take(whole, rows))

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        self._require_ray()
        snapshot, parts = snapshot_format.decode(state), {}
        snapshot_parts.require_count(snapshot, len(envs))
        each = [seeds + env for env in envs] if isinstance(seeds, int) else seeds
        for channel, own in self._group(envs):
            part = snapshot_format.encode(snapshot_parts.take(snapshot, own))
            local = [envs[at] - channel.envs[0] for at in own]
            parts[channel.index] = part, local, each and [each[at] for at in own]
        # Past the channels, which may have replies on their way. A lost shard is noticed later.
        checks = [self._channels[i].actor.refusal.remote(i, *part[:2]) for i, part in parts.items()]
        for check in checks:
            with contextlib.suppress(RayError):
                if refusal := ray.get(check, timeout=self._placement_timeout):
                    raise ValueError(refusal)

        def resume() -> tuple[Any, Info]:
            for channel in self._channels:
                channel.stepped = None
                if channel.index in parts:
                    self._post(channel, "set_state", *parts[channel.index])
                else:
                    self._pass_over(channel)
            return self.finish_reset(None)

        return resume

    # First-ready stepping

    def load(self, actions: Any, envs: Array) -> Any:
        self._require_reset()
        return self._actions.write(actions, envs, len(envs))

    def launch(self, channel: int, envs: Array, token: Any) -> None:
        own = self._channels[channel]
        whole = len(envs) == len(own.envs) and bool((envs[1:] > envs[:-1]).all())
        own.stepped, local = (None, None) if whole else (envs, envs - own.envs[0])
        self._post(own, "step", self._actions.read(token, envs), local)

    def finished(self, channels: Iterable[int]) -> list[int]:
        return self._answered(list(channels), 0)

    def await_channel(self, wanted: Array, deadline: Deadline) -> int:
        return self._await_any(wanted.nonzero()[0].tolist(), deadline)

    def _await_any(self, channels: list[int], deadline: Deadline) -> int:
        def attempt(ns: int) -> int:
            return [*self._answered(channels, ns), WAITING][0]

        return wait(self, attempt, deadline, _SLICE_NS)

    def land(self, channel: int) -> None:
        step = self._take(self._channels[channel])
        self._note(self._channels[channel], step[0])
        self._landed.append(step)

    def deliver(self, envs: Array) -> Step:
        """Envs are delivered in the order in which they landed."""
        steps, missing = [], len(envs)
        while missing:
            step = self._landed.popleft()
            if (size := len(step[1])) > missing:
                self._landed.appendleft(batches.take(self.obs_tree, step, np.arange(missing, size)))
                step = batches.take(self.obs_tree, step, np.arange(missing))
            steps.append(step)
            missing -= len(step[1])
        return batches.join(self.obs_tree, steps)
