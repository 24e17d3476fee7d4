"""The interface between the front end and a backend, and the waiting that both backends share."""

import abc
import contextlib
import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ClosedEnvironmentError

from shmvec._binding import ffi, lib
from shmvec.batching.infos import Info
from shmvec.batching.trees import Space, Tree
from shmvec.errors import WorkerDiedError
from shmvec.options import Options
from shmvec.transport.arena import Array
from shmvec.transport.ring import Ring, Rows, Slot
from shmvec.transport.workers import SLICE_NS, Workers, shortages_explained

Step = tuple[Any, Array, Array, Array, Info]
Deadline = float | None
"""On the clock of `time.monotonic`."""
_CLOSED_MEANWHILE = "The vector env was closed while this call waited."


@dataclass(frozen=True)
class ResetRequest:
    seeds: int | list[int | None] | None
    """An int seeds env i with that int plus i."""
    options: dict[str, Any] | None
    mask: Array | None

    def seed_of(self, env: int) -> int | None:
        if isinstance(self.seeds, list):
            return self.seeds[env]
        return None if self.seeds is None else self.seeds + env


class Backend(abc.ABC):
    """Steps the envs. The front end has checked the order of calls, and all but the actions.

    Each `start_` is followed by its `finish_` or, if that fails or is given up, by `settle`.
    """

    name: str
    single_observation_space: Space
    single_action_space: Space
    observation_space: Space
    action_space: Space
    metadata: dict[str, Any]
    render_mode: str | None

    workers: Workers
    obs_tree: Tree
    obs_ring: Ring
    outcome_ring: Ring

    def __init__(self, options: Options, num_workers: int) -> None:
        self.options = options
        self.num_envs = options.num_envs
        channels = max(1, num_workers)
        bounds = [lib.shmvec_share(self.num_envs, channels, index) for index in range(channels + 1)]
        self.shares = [range(*bounds[channel : channel + 2]) for channel in range(channels)]
        """Each worker's envs. Without workers, the caller has the only share."""
        self.under_way = False
        """Whether envs may have moved on since the last result was handed out."""
        self.failure: WorkerDiedError | None = None
        self.closed = False
        self._next_look = 0.0

    @abc.abstractmethod
    def start_reset(self, request: ResetRequest, staged: bool = False) -> None:
        """With `staged`, the results are to be had through `land` and `deliver`."""

    def finish_reset(self, deadline: Deadline) -> tuple[Any, Info]:
        obs, *_, info = self.finish_step(deadline)
        return obs, info

    @abc.abstractmethod
    def start_step(self, actions: Any) -> None: ...

    @abc.abstractmethod
    def finish_step(self, deadline: Deadline) -> Step: ...

    def step(self, actions: Any) -> Step:
        self.start_step(actions)
        return self.finish_step(None)

    @abc.abstractmethod
    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None: ...

    @abc.abstractmethod
    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]: ...

    @abc.abstractmethod
    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None: ...

    @abc.abstractmethod
    def settle(self, deadline: Deadline) -> None:
        """Waits for whatever was started and not finished, and drops its results."""

    @abc.abstractmethod
    def latest_observations(self) -> Any: ...

    @abc.abstractmethod
    def wrappers_of(self, env: int) -> frozenset[str]:
        """The `class_names` of the wrappers that an env has, or that a kernel stands for."""

    # First-ready stepping works channel by channel, through the rings' staging slots.

    @abc.abstractmethod
    def load(self, actions: Any, envs: Array) -> Any:
        """Checks and stores idle envs' actions. Envs whose tokens are equal can share a job."""

    @abc.abstractmethod
    def launch(self, channel: int, envs: Array, token: Any) -> None:
        """Starts a step of some of an idle channel's envs."""

    @abc.abstractmethod
    def land(self, channel: int) -> None:
        """Takes note of the job that a channel has finished, and raises its errors."""

    @abc.abstractmethod
    def deliver(self, envs: Array) -> Step:
        """The results of these landed envs, as one batch."""

    def finished(self, channels: Iterable[int]) -> list[int]:
        """Those of the launched channels that can land now."""
        workers = self.workers
        return [channel for channel in channels if not (workers.count and workers.busy(channel))]

    def await_channel(self, wanted: Array, deadline: Deadline) -> int:
        """An idle channel among those marked."""
        if self.workers.count == 0:
            return 0
        marks = ffi.from_buffer("uint8_t[]", wanted)
        return self._wait(
            lambda ns: lib.shmvec_await_any(self.workers.handoff, marks, ns), deadline
        )

    def watch_workers(self) -> None:
        """Looks for dead workers now and then, for a caller that the living never keep waiting."""
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + 0.1
            self._check_workers()

    # Only kernels have snapshots, and only Python envs have pipes.

    def get_state(self, envs: Sequence[int]) -> bytes:
        self._no_snapshots()

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        """Checks a snapshot and changes nothing. What it gives restores it, once all is settled."""
        self._no_snapshots()

    def _no_snapshots(self) -> NoReturn:
        raise NotImplementedError(
            "Snapshots need a kernel, and these are Python envs. `backend_reason` says why."
        )

    def require_python_envs(self, name: str) -> None:
        """Raises unless the attribute makes sense, which it does where Python objects exist."""
        raise AttributeError(
            f'`{name}` does not exist while the envs run as a C kernel. Pass backend="python".'
        )

    def close(self, timeout: float | None) -> None:
        self.closed = True
        self.workers.close(timeout)

    @abc.abstractmethod
    def _revive(self, channel: int, obituary: str) -> None:
        """Replaces a dead worker."""

    def _envs_of(self, channel: int) -> range:
        return self.shares[channel]

    def _wait(self, attempt: Callable[[int], int], deadline: Deadline) -> int:
        """Repeats a wait of so many nanoseconds until it gives something other than a status."""
        while True:
            left = SLICE_NS if deadline is None else (deadline - time.monotonic()) * 1e9
            if self.closed:  # by a signal handler or another thread
                raise ClosedEnvironmentError(_CLOSED_MEANWHILE)
            result = attempt(int(min(max(left, 0), SLICE_NS)))
            if result >= 0:
                return result
            if result == lib.SHMVEC_WAITING:
                self._check_workers()
            if left <= 0:
                raise multiprocessing.TimeoutError

    def _check_workers(self) -> None:
        dead = self.workers.dead()
        if self.closed or self.workers.ended:  # the latter at exit, under a daemon thread
            raise ClosedEnvironmentError(_CLOSED_MEANWHILE)
        try:
            for channel in dead:
                obituary = self.workers.obituary(channel, self._envs_of(channel))
                if self.options.on_worker_failure == "raise":
                    raise WorkerDiedError(obituary)
                self._revive(channel, obituary)
        except WorkerDiedError as error:
            self.failure = WorkerDiedError(*error.args)  # without the frames that hold the arena
            raise

    @contextlib.contextmanager
    def _constructing(self, workers: int) -> Iterator[None]:
        """Leaves no process behind if construction fails."""
        try:
            with shortages_explained(workers):
                yield
        except BaseException as error:
            if hasattr(self, "workers"):
                self.close(1.0 if isinstance(error, Exception) else 0)
            raise

    def _free_slots(self) -> tuple[Slot, Slot]:
        return self.obs_ring.free(), self.outcome_ring.free()

    def _staging_slots(self) -> tuple[Slot, Slot]:
        return self.obs_ring.staging, self.outcome_ring.staging

    def _select(self, selected: Array, channel: int, envs: Array) -> bool:
        """Marks the envs for the channel's next job, unless they are all of its envs."""
        share = self.shares[channel]
        if len(envs) == len(share):
            return False
        selected[share.start : share.stop] = False
        selected[envs] = True
        return True

    def _gather(self, envs: Array) -> tuple[Rows, Rows]:
        return (
            Rows(self.obs_ring.gather(envs), len(envs)),
            Rows(self.outcome_ring.gather(envs), len(envs)),
        )


def outcomes(slot: Slot | Rows) -> tuple[Array, Array, Array]:
    """Rewards, terminations and truncations, for the caller to keep."""
    hand, columns = slot.hand, slot.columns
    return hand(columns[0]), hand(columns[1]), hand(columns[2])


def as_array(actions: Any) -> Any:
    """Turns a tensor, or anything else that offers one, into an ndarray. Leaves the rest."""
    if isinstance(actions, np.ndarray) or not hasattr(actions, "__array__"):
        return actions
    return np.asarray(actions.detach() if hasattr(actions, "detach") else actions)


def class_names(kinds: Iterable[type]) -> frozenset[str]:
    """Names that mean the same classes in any process."""
    return frozenset(
        f"{kind.__module__.replace('__mp_main__', '__main__')}.{kind.__qualname__}"
        for kind in kinds
    )


def check_callable(name: str) -> None:
    """Refuses the methods that would move an env behind the vector env's back."""
    if name in ("reset", "step", "close", "_setattr", "_check_spaces"):
        raise ValueError(
            f"Trying to call function `{name}` with `call`, use `{name}` directly instead."
        )
