"""First-ready stepping: which envs are with the caller, queued, running or ready."""

import multiprocessing
from collections import deque
from itertools import pairwise
from typing import Any

import numpy as np

from shmvec.backends.base import Backend, Deadline, Start, Step
from shmvec.transport.arena import Array


class FirstReady:
    """An env goes round: sent, queued for its channel, running, ready, received.

    Every queue is first in, first out, so no env starves. An exception that cuts a send, a
    receipt or a drain short leaves the books wrong until `clear`.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        sizes = [len(share) for share in backend.shares]
        self._channel_of = np.arange(len(sizes)).repeat(sizes)
        self._rows = np.arange(backend.num_envs)
        self._row_of = np.zeros_like(self._rows)
        self.clear()

    def clear(self) -> None:
        """Forgets every outstanding env. The backend must settle before anything else starts."""
        channels = len(self._backend.shares)
        self._away = np.zeros(self._backend.num_envs, np.bool_)
        self._queued: list[deque[tuple[Array, Any]]] = [deque() for _ in range(channels)]
        self._running: dict[int, Array] = {}
        self._wanted = np.zeros(channels, np.uint8)
        self._ready: deque[Array] = deque()
        self._ready_count = 0
        self.outstanding = 0
        """How many envs have been sent and not received."""

    def reset(self, start: Start) -> None:
        """Takes the start of a staged reset."""
        start()
        self._away[:] = self._wanted[:] = True
        self.outstanding = self._backend.num_envs
        for channel, share in enumerate(self._backend.shares):
            self._running[channel] = np.arange(share.start, share.stop, dtype=np.int32)

    def prepare_send(self, actions: Any, env_id: Any) -> Start:
        envs = self._checked(env_id)
        if not len(envs):
            return lambda: None
        token = self._backend.load(actions, envs)
        return lambda: self._send(envs, token)

    def _send(self, envs: Array, token: Any) -> None:
        self.outstanding += len(envs)
        self._away.put(envs, True)
        runs = self._by_channel(envs)
        for channel, own in runs:
            self._queued[channel].append((own, token))
        for channel, _ in runs:
            if channel not in self._running:
                self._launch(channel)
        self._land_finished()

    def require_outstanding(self, count: int) -> None:
        if self.outstanding < count:
            raise RuntimeError(
                f"`recv` would wait forever: it needs {count} envs, and "
                f"{self.outstanding} are on their way. Call `async_reset` or `send` first."
            )

    def recv(self, count: int, deadline: Deadline) -> Step | None:
        """Gives `None` at the deadline, and has then lost nothing."""
        self._backend.watch_workers()
        self._land_finished()
        while self._ready_count < count:
            try:
                channel = self._backend.await_channel(self._wanted, deadline)
            except multiprocessing.TimeoutError:
                return None
            self._land(channel)
        envs = self._take_ready(count)
        result = self._backend.deliver(envs)
        result[4]["env_id"] = envs
        result[4]["_env_id"] = np.ones(len(envs), np.bool_)
        self._away.put(envs, False)
        self.outstanding -= len(envs)
        return result

    def drain(self) -> None:
        """Lets every sent step finish, so that the workers are free for a call."""
        while self._running:
            self._land(self._backend.await_channel(self._wanted, None))

    def _checked(self, env_id: Any) -> Array:
        given = np.asarray(env_id)
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise TypeError(f'`env_id` must be integers, as in info["env_id"], not {env_id!r}.')
        envs, count = given.astype(np.intp), len(self._away)
        if np.count_nonzero(foreign := envs.view(np.uintp) >= count):  # the negative ones too
            raise ValueError(f"There is no env {given[foreign][0]}: the envs are 0 to {count - 1}.")
        # An env that is listed twice can note only one of its rows.
        rows = self._rows[: len(envs)]
        self._row_of.put(envs, rows)
        if len(envs) > count or np.count_nonzero(self._row_of.take(envs) != rows):
            raise ValueError(f"Env {np.bincount(envs).argmax()} is in `env_id` more than once.")
        away = self._away.take(envs)
        if np.count_nonzero(away):
            raise ValueError(
                f"Env {envs[away][0]} is already on its way. Send to it once `recv` has given it."
            )
        return envs.astype(np.int32)

    def _by_channel(self, envs: Array) -> list[tuple[int, Array]]:
        """Runs of envs that share a channel. Ids from `recv` come in such runs already."""
        channels = self._channel_of.take(envs)
        cuts = (channels[1:] != channels[:-1]).nonzero()[0]
        if not len(cuts):
            return [(channels.item(0), envs)]
        if len(cuts) >= 2 * len(self._queued):
            return self._by_channel(np.sort(envs))
        bounds = [0, *(cuts + 1).tolist(), len(envs)]
        return [(channels.item(start), envs[start:stop]) for start, stop in pairwise(bounds)]

    def _launch(self, channel: int) -> None:
        queue = self._queued[channel]
        envs, token = queue.popleft()
        parts = [envs]
        while queue and queue[0][1] == token:
            parts.append(queue.popleft()[0])
        if len(parts) > 1:
            envs = np.concatenate(parts)
        self._running[channel] = envs
        self._wanted[channel] = True
        self._backend.launch(channel, envs, token)

    def _land(self, channel: int) -> None:
        self._backend.land(channel)
        envs = self._running.pop(channel)
        self._wanted[channel] = False
        self._ready.append(envs)
        self._ready_count += len(envs)
        if self._queued[channel]:
            self._launch(channel)

    def _land_finished(self) -> None:
        for channel in self._backend.finished(self._running):
            self._land(channel)

    def _take_ready(self, count: int) -> Array:
        parts, missing = [], count
        while missing:
            envs = self._ready.popleft()
            if len(envs) > missing:
                self._ready.appendleft(envs[missing:])
                envs = envs[:missing]
            parts.append(envs)
            missing -= len(envs)
        self._ready_count -= count
        return np.concatenate(parts)
