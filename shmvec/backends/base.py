"""The interface between the front end and a backend, and the terms in which it is stated."""

import abc
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shmvec import internals
from shmvec.batching.infos import Info
from shmvec.batching.trees import Space
from shmvec.errors import WorkerDiedError
from shmvec.options import Options
from shmvec.transport.arena import Array

Step = tuple[Any, Array, Array, Array, Info]
Deadline = float | None
"""On the clock of `time.monotonic`."""
Start = Callable[[], None]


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


@dataclass(eq=False)
class Rollout:
    """The results of many steps. In every array, row t is step t's and column i is env i's."""

    observations: Any
    """Those that each step gave, or `None` if they were left out."""
    rewards: Array
    terminations: Array
    truncations: Array
    infos: Info
    """In Gymnasium's format: an array for each key, with a mask under `_key`."""
    actions: Any
    records: dict[str, Array] = field(default_factory=dict)
    """The values that a policy gave beside its actions."""


@dataclass
class RolloutRequest:
    steps: int
    observations: bool
    policy: Callable[[Any], Any] | None = None
    actions: list[Any] = field(default_factory=list)
    """Without a policy, leaf by leaf: a time-major array, or else a list of batches."""
    heed: Callable[[], None] | None = None
    """Is called at least every few tenths of a second, or every step. It may raise."""


RolloutEnd = Callable[[Deadline], Rollout]


@dataclass
class Progress:
    """How far an env had come under another backend."""

    observation: Any
    awaits_reset: bool


@dataclass
class InfoForm:
    batched: bool = True
    """If false, a whole step's info may have `infos`, a list of the envs' own. Where episodes
    end it has `final_obs` as usual, and `final_infos`, a dict by env."""


class Backend(abc.ABC):
    """Steps the envs. The front end has checked the order of calls, and all but the actions.

    A `prepare_` method checks its arguments and moves no env, so an error in it loses nothing. It
    may be called while workers are busy with a call that was given up. What it gives starts the
    work, once they are not. Each start is followed by its `finish_` or, if that fails or is given
    up, by `settle`.
    """

    name: str
    options: Options
    num_envs: int
    shares: list[range]
    """The envs of each channel. Without workers, the caller has the only share."""
    single_observation_space: Space
    single_action_space: Space
    observation_space: Space
    action_space: Space
    metadata: dict[str, Any]
    render_mode: str | None
    info_form: InfoForm | None
    """`None` unless the backend has each env's own info to give."""
    failure: WorkerDiedError | None
    """Once it is set, every call raises it."""
    has_successor = False
    """Whether Python envs would carry on if it raised a `BeyondKernelError`."""
    closed: bool
    """Another thread may set it, to end a wait."""

    @property
    @abc.abstractmethod
    def processes(self) -> list[Any]:
        """The workers on this machine. A successor takes a dead one's place in the same list."""

    @abc.abstractmethod
    def close(self, timeout: float | None) -> None: ...

    # Whole batches

    @abc.abstractmethod
    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        """With `staged`, the results are to be had through `land` and `deliver`."""

    @abc.abstractmethod
    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        """Takes a copy of the actions. `blocking` promises that `finish_step` follows at once."""

    @abc.abstractmethod
    def finish_reset(self, deadline: Deadline) -> tuple[Any, Info]: ...

    @abc.abstractmethod
    def finish_step(self, deadline: Deadline) -> Step: ...

    @abc.abstractmethod
    def try_step(self, actions: Any) -> Step | None:
        """A whole step by a shorter way. Gives `None`, and moves no env, if there is none."""

    @abc.abstractmethod
    def settle(self, deadline: Deadline) -> None:
        """Waits for whatever was started and not finished. There may be nothing."""

    @abc.abstractmethod
    def drop_results(self) -> None:
        """Forgets the results of settled steps and resets that were never handed out."""

    @abc.abstractmethod
    def latest_observations(self) -> Any: ...

    def prepare_rollout(self, request: RolloutRequest) -> Callable[[], RolloutEnd] | None:
        """A quicker way than a loop of steps, if there is one. Its start gives its second half."""
        return None

    # Attributes

    @abc.abstractmethod
    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None: ...

    @abc.abstractmethod
    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]: ...

    @abc.abstractmethod
    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None: ...

    def column(self, envs: Sequence[int], name: str) -> Array | None:
        """An attribute of these envs as one array, where that is quicker than asking each."""
        return None

    @abc.abstractmethod
    def wrappers_of(self, env: int) -> frozenset[str]:
        """The `class_names` of the wrappers that an env has, or that a kernel stands for."""

    # Snapshots. A backend that has none raises `NotImplementedError`.

    @abc.abstractmethod
    def get_state(self, envs: Sequence[int]) -> bytes: ...

    @abc.abstractmethod
    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        """What it gives restores the snapshot, and gives the results of a reset."""

    # First-ready stepping works channel by channel.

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

    @abc.abstractmethod
    def finished(self, channels: Iterable[int]) -> list[int]:
        """Those of the launched channels that can land now."""

    @abc.abstractmethod
    def await_channel(self, wanted: Array, deadline: Deadline) -> int:
        """An idle channel among those marked."""

    # Dead workers

    @abc.abstractmethod
    def check_workers(self) -> None:
        """Replaces the dead, or else sets `failure` and raises it."""

    @abc.abstractmethod
    def watch_workers(self) -> None:
        """`check_workers` now and then, for a caller that the living never keep waiting."""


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


@functools.cache
def lineage(*wrappers: type) -> frozenset[str]:
    """Envs with the same wrappers share one set, so that a pickle of them all stays small."""
    return class_names(base for kind in wrappers for base in kind.__mro__)


def check_callable(name: str) -> None:
    """Refuses the methods that would move an env behind the vector env's back."""
    if name in ("reset", "step", "close", internals.SETATTR, internals.CHECK_SPACES):
        raise ValueError(
            f"Trying to call function `{name}` with `call`, use `{name}` directly instead."
        )
