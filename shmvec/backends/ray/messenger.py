"""Carries messages to the shards and their replies back, and rebuilds a shard that is lost."""

import dataclasses
import logging
import math
import pickle
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError, TaskCancelledError

from shmvec.backends.base import (
    Backend,
    Deadline,
)
from shmvec.backends.python.messages import WorkerTraceback
from shmvec.backends.python.streams import Streams
from shmvec.backends.ray.channel import Channel
from shmvec.backends.ray.shard import ForgottenError, Legacy, Opening
from shmvec.backends.ray.wire import cut, pickled
from shmvec.backends.waiting import WAITING, wait
from shmvec.errors import WorkerDiedError, add_note
from shmvec.transport.arena import Array
from shmvec.transport.workers import crash_loop

logger = logging.getLogger("shmvec")

_OPENING_RETRIES = 5


class Messenger(Backend):
    """The lower half of the Ray backend, which sets these."""

    _channels: list[Channel]
    _cpus: float
    _placement_timeout: float
    # What a pool is opened with
    _recipe: bytes
    _streams: Streams
    _reset_options: bytes
    _latest: list[Array]
    _policy: Any
    """That of the latest rollout: its pickle, or a reference to that in the object store."""

    def _require_ray(self) -> None:
        if not ray.is_initialized():  # Ray would quietly start a new cluster
            self._fail("`ray.shutdown` has ended this vector env's shards.")

    def _post(self, channel: Channel, method: str, *args: Any) -> None:
        self._require_ray()
        opening = None
        if not channel.is_open:
            # With a batch size a pool has workers for all of its cores, to step some of its envs.
            partly = self.options.batch_size or self.options.on_worker_failure == "restart"
            options = dataclasses.replace(
                self.options, num_envs=len(channel.envs), batch_size=1 if partly else None
            )
            latest = (
                [column[channel.rows] for column in self._latest] if channel.has_reset else None
            )
            legacy = Legacy(channel.attributes, self._reset_options, latest)
            restarted = len(channel.lifetimes) > 1
            streams = Streams.fresh() if restarted else self._streams.branch(channel.index)
            opening = Opening(self._recipe, options, streams, legacy)
        plain = not opening and method == "step" and type(args[0]) is np.ndarray
        data = pickled((channel.index, opening, method, args), plain)
        channel.request, channel.reply, channel.error = (method, args), None, None
        # A step is never retried, since one that was taken twice would go unnoticed.
        restarts = not channel.is_open and self.options.on_worker_failure == "restart"
        retries = _OPENING_RETRIES if restarts else 0
        if not channel.is_open:
            ping = channel.actor.ping.options(max_task_retries=retries).remote()
            channel.placing = (ping, time.monotonic() + self._placement_timeout)
        call = channel.actor.roll if method == "rollout" else channel.actor.run
        call = call.options(max_task_retries=retries) if retries else call
        policy = [self._policy] if method == "rollout" else []
        channel.pending = call.remote(*policy, *cut(data))

    def _collect(self, channel: Channel, timeout_ns: int) -> int:
        """Takes the channel's reply or error. If the shard was lost and restarts, it asks again."""
        if channel.pending is None:
            return 0
        # A `ray.get` that times out cancels the transfer from another node, so a reply that takes
        # longer than one slice would never arrive. One that `ray.wait` has begun carries on.
        if ray.wait([channel.pending], timeout=timeout_ns / 1e9)[1]:
            return WAITING
        try:
            reply = ray.get(channel.pending)
        except TaskCancelledError as error:
            channel.error = error
        except RayTaskError as error:
            if isinstance(error.cause, ForgottenError):
                self._revive(channel.index, f"The actor of {channel} was lost.")
                return WAITING
            channel.error = error.cause
            error.cause.__cause__ = WorkerTraceback(f"on {channel}\n{error}".rstrip())
        except RayError as error:
            self._revive(channel.index, f"The actor of {channel} was lost. Ray says: {error}")
            return WAITING
        else:
            channel.is_open = True
            channel.reply = reply if channel.request[0] == "rollout" else pickle.loads(reply)
        channel.pending = channel.placing = None
        channel.lifetimes[-1] += 1
        return 0

    def _take(self, channel: Channel) -> Any:
        reply, error, channel.reply, channel.error = channel.reply, channel.error, None, None
        if error is None:
            return reply
        if isinstance(error, WorkerDiedError):
            self._fail(f"On {channel}: {error}")
        add_note(error, f"Raised on {channel}, which numbers its envs from 0.")
        if len(self._channels) > 1 and channel.request[0] in ("step", "reset", "rollout"):
            add_note(error, "Other shards' envs may have moved on, so `reset` must follow.")
        raise error

    def _replies(self, channels: Sequence[Channel], deadline: Deadline) -> list[Any]:
        for channel in channels:
            wait(self, partial(self._collect, channel), deadline)
        return [self._take(channel) for channel in channels]

    def _answered(self, channels: list[int], timeout_ns: int) -> list[int]:
        """Waits for one of the channels or, with no time to wait, finds all that have a reply."""
        waiting = {
            own.pending: own for channel in channels if (own := self._channels[channel]).pending
        }
        if waiting:
            most = 1 if timeout_ns else len(waiting)
            for reference in ray.wait([*waiting], num_returns=most, timeout=timeout_ns / 1e9)[0]:
                self._collect(waiting[reference], timeout_ns)
        return [channel for channel in channels if self._channels[channel].pending is None]

    # Lost shards

    def watch_workers(self) -> None:
        self.check_workers()

    def check_workers(self) -> None:
        for channel in self._channels:
            ping, overdue = channel.placing or (None, math.inf)
            if time.monotonic() < overdue:
                continue
            if not ray.wait([ping], timeout=0)[0]:
                self._fail(
                    f"Ray found no node with {self._cpus} free CPUs for {channel} in "
                    f"{self._placement_timeout} s. Add nodes, lower `cpus_per_shard`, or raise "
                    "`placement_timeout`."
                )
            channel.placing = None

    def _revive(self, channel: int, obituary: str) -> None:
        """Ray restarts the actor. The message goes again, with what rebuilds the envs."""
        own = self._channels[channel]
        if self.options.on_worker_failure == "raise":
            self._fail(obituary)
        if crash_loop(own.lifetimes):
            self._fail(f"{obituary} It is in a crash loop, so it is not restarted again.")
        logger.warning("%s Restarting it.", obituary)
        own.is_open, own.lifetimes = False, [*own.lifetimes[-100:], 0]
        self._post(own, own.request[0], *own.request[1])

    def _fail(self, message: str) -> NoReturn:
        self.failure = WorkerDiedError(message)
        raise WorkerDiedError(message) from None
