"""The order of calls: the phases of a vector env, and the events that lead from one to the next."""

import enum
import multiprocessing
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from gymnasium.error import (
    AlreadyPendingCallError,
    ClosedEnvironmentError,
    NoAsyncCallError,
    ResetNeeded,
)

from shmvec.backends.base import Backend, Deadline, Start, Step
from shmvec.backends.waiting import CLOSED_MEANWHILE
from shmvec.front.first_ready import FirstReady
from shmvec.transport import host

T = TypeVar("T")


class _Member(enum.Enum):
    __hash__ = object.__hash__  # an enum's own is written in Python, and every call looks some up


class Phase(_Member):
    IDLE = enum.auto()
    FLOWING = enum.auto()
    """Idle after a whole step, so that the next one needs no checks."""
    STALE = enum.auto()
    """Workers may be busy with a call that was given up. No env has moved."""
    LOST = enum.auto()
    """Envs may have moved, or still be moving, and their results never reached the caller."""
    STEPPING = enum.auto()
    RESETTING = enum.auto()
    ROLLING = enum.auto()
    CALLING = enum.auto()
    CALLING_LOST = enum.auto()
    """A call is pending, and results were lost before it."""
    CLOSED = enum.auto()
    INHERITED = enum.auto()
    """This process is a fork of the one that owns the workers."""


class Event(_Member):
    # What a caller asks for. A phase that has no entry for one of these refuses it.
    STEP = enum.auto()
    STEP_WAIT = enum.auto()
    RESET = enum.auto()
    RESET_WAIT = enum.auto()
    ROLLOUT = enum.auto()
    ROLLOUT_WAIT = enum.auto()
    CALL = enum.auto()
    CALL_WAIT = enum.auto()
    SEND = enum.auto()
    RECEIVE = enum.auto()
    SNAPSHOT = enum.auto()
    RESTART = enum.auto()
    """`set_state` or `async_reset`, which begin episodes and leave no call pending."""
    HAND_OVER = enum.auto()
    """Another backend takes the envs."""
    # What happens to a vector env. A phase that has no entry for one of these stays as it is.
    FLOW = enum.auto()
    SETTLE = enum.auto()
    GIVE_UP = enum.auto()
    """The pending call failed, timed out or was interrupted."""
    LOSE = enum.auto()
    """So did a call that moves envs and has no second half."""
    CLOSE = enum.auto()
    FORK = enum.auto()


_ENDS = {Event.CLOSE: Phase.CLOSED, Event.FORK: Phase.INHERITED}
_AT_REST = {
    Event.STEP: Phase.STEPPING,
    Event.RESET: Phase.RESETTING,
    Event.ROLLOUT: Phase.ROLLING,
    Event.CALL: Phase.CALLING,
    Event.SEND: Phase.IDLE,
    Event.RECEIVE: Phase.IDLE,
    Event.SNAPSHOT: Phase.IDLE,
    Event.RESTART: Phase.IDLE,
    Event.HAND_OVER: Phase.IDLE,
    Event.LOSE: Phase.LOST,
    **_ENDS,
}
TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    Phase.IDLE: {**_AT_REST, Event.FLOW: Phase.FLOWING},
    Phase.FLOWING: {**_AT_REST, Event.SNAPSHOT: Phase.FLOWING},
    Phase.STALE: {**_AT_REST, Event.RECEIVE: Phase.STALE, Event.SETTLE: Phase.IDLE},
    Phase.LOST: {
        Event.RESET: Phase.RESETTING,
        Event.CALL: Phase.CALLING_LOST,
        Event.RESTART: Phase.IDLE,
        Event.HAND_OVER: Phase.LOST,
        **_ENDS,
    },
    Phase.STEPPING: {Event.STEP_WAIT: Phase.IDLE, Event.GIVE_UP: Phase.LOST, **_ENDS},
    Phase.RESETTING: {Event.RESET_WAIT: Phase.IDLE, Event.GIVE_UP: Phase.LOST, **_ENDS},
    Phase.ROLLING: {Event.ROLLOUT_WAIT: Phase.IDLE, Event.GIVE_UP: Phase.LOST, **_ENDS},
    Phase.CALLING: {Event.CALL_WAIT: Phase.IDLE, Event.GIVE_UP: Phase.STALE, **_ENDS},
    Phase.CALLING_LOST: {Event.CALL_WAIT: Phase.LOST, Event.GIVE_UP: Phase.LOST, **_ENDS},
    Phase.CLOSED: {Event.FORK: Phase.INHERITED},
    Phase.INHERITED: {},
}

_WAITS = {
    Event.STEP_WAIT: "step",
    Event.RESET_WAIT: "reset",
    Event.ROLLOUT_WAIT: "rollout",
    Event.CALL_WAIT: "call",
}
_PENDING = {
    phase: name for phase in Phase for wait, name in _WAITS.items() if wait in TRANSITIONS[phase]
}
# While first-ready stepping has envs on their way, some requests wait for them and some must fail.
_AWAIT_SENT_ENVS = (Event.CALL, Event.SNAPSHOT)
_NEED_EVERY_ENV = (Event.STEP, Event.RESET, Event.ROLLOUT, Event.RESTART, Event.HAND_OVER)
_RELEASED: Any = None


class CallOrder:
    """Takes a backend through `TRANSITIONS`, and keeps the phase true whatever is raised."""

    def __init__(self, backend: Backend) -> None:
        self.phase = Phase.IDLE
        self._deferred: Callable[[Deadline], None] | None = None
        self.adopt(backend)
        _orders.add(self)

    def adopt(self, backend: Backend) -> None:
        first_ready = FirstReady(backend) if backend.options.batch_size else None
        self.backend, self.first_ready = backend, first_ready
        self.try_step = backend.try_step  # looked up once, for the sake of the lightest steps

    def release(self) -> Backend | None:
        """Closes the order, and drops all that refers to the backend, so that its arena can go."""
        self.move(Event.CLOSE)
        backend = self.backend
        self.backend = self.try_step = _RELEASED
        self.first_ready = self._deferred = None
        return backend

    @property
    def pending(self) -> str | None:
        """The name of the call, such as `"step"`, that has begun and whose `_wait` has not."""
        return _PENDING.get(self.phase)

    def move(self, event: Event) -> None:
        self.phase = TRANSITIONS[self.phase].get(event, self.phase)

    def check(self, request: Event, caller: str) -> None:
        """Raises unless the request may be made now. `caller` names it in the error."""
        if request not in TRANSITIONS[self.phase]:
            raise self._refusal(request, caller)
        if not (self.first_ready and self.first_ready.outstanding):
            return
        if request in _NEED_EVERY_ENV:
            raise AlreadyPendingCallError(
                f"Calling `{caller}` while some envs have yet to be received with `recv`.", "send"
            )
        if request in _AWAIT_SENT_ENVS:
            self.risk(self.first_ready.drain)

    def _refusal(self, request: Event, caller: str) -> Exception:
        if self.phase in (Phase.CLOSED, Phase.INHERITED):
            return ClosedEnvironmentError(CLOSED_MEANWHILE)
        if name := _WAITS.get(request):
            return NoAsyncCallError(
                f"Calling `{caller}` without any prior call to `{name}_async`.", name
            )
        if pending := self.pending:
            stop = "" if caller == "reset_async" else "."  # as in Gymnasium
            return AlreadyPendingCallError(
                f"Calling `{caller}` while waiting for a pending call to `{pending}` "
                f"to complete{stop}",
                pending,
            )
        return ResetNeeded(
            "The last step or reset ended in an error, a timeout or an interrupt, so its "
            "result is lost. Call `reset` before stepping again."
        )

    # Calls in two halves

    def start(self, request: Event, start: Start) -> None:
        """If workers are still busy, the start is left to `finish`, whose deadline bounds both."""
        before, self._deferred = self.phase, None

        def start_late(deadline: Deadline) -> None:
            self._settle(before, deadline)
            start()

        try:
            self._settle(before, time.monotonic())
        except multiprocessing.TimeoutError:
            self._deferred = start_late
        try:
            self.move(request)
            if not self._deferred:
                start()
        except BaseException:
            self.move(Event.GIVE_UP)
            raise

    def finish(self, wait: Event, finish: Callable[[Deadline], T], deadline: Deadline) -> T:
        try:
            deferred, self._deferred = self._deferred, None
            if deferred:
                deferred(deadline)
            result = finish(deadline)
            self.check(wait, f"{_WAITS[wait]}_wait")  # a signal handler may have reset the envs
            self.move(wait)
        except BaseException:
            self.move(Event.GIVE_UP)
            raise
        return result

    # Calls in one piece

    def settle(self) -> None:
        """Waits for what was given up, however long that takes."""
        self._settle(self.phase, None)
        self.move(Event.SETTLE)

    def _settle(self, phase: Phase, deadline: Deadline) -> None:
        if phase is Phase.STALE or phase is Phase.LOST:
            self.backend.settle(deadline)
        if phase is Phase.LOST:
            self.backend.drop_results()

    def read(self, action: Callable[[], T]) -> T:
        """Takes a snapshot. If that is broken off, workers may still be busy with it."""
        self.settle()
        try:
            result = action()
        except BaseException:
            self.move(Event.CALL)
            self.move(Event.GIVE_UP)
            raise
        self.move(Event.SNAPSHOT)
        return result

    def risk(self, action: Callable[[], T], request: Event | None = None) -> T:
        """Runs something that moves envs, so that results are lost if it raises."""
        try:
            result = action()
            if request:
                self.move(request)
        except BaseException:
            self.lose()
            raise
        return result

    def step(self, actions: Any) -> Step:
        """A whole step in the flowing phase, for actions that `Backend.try_step` has declined."""
        backend = self.backend
        start = backend.prepare_step(actions, True)
        try:
            start()
            return backend.finish_step(None)
        except BaseException:
            self.lose()
            raise

    def lose(self) -> None:
        self.move(Event.LOSE)
        if self.first_ready:
            self.first_ready.clear()

    def abandon_sent_envs(self) -> None:
        """For a request that begins a new episode in every env, and so needs no step of theirs."""
        if self.first_ready and self.first_ready.outstanding and not self.pending:
            self.lose()


_orders: weakref.WeakSet[CallOrder] = weakref.WeakSet()


def _disown() -> None:
    for order in _orders:
        order.move(Event.FORK)


host.on_fork(_disown)
