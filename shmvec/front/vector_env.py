"""The front end: Gymnasium's vector interface, over either backend."""

import copy
import logging
import math
import multiprocessing
import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar

import gymnasium
import numpy as np
from gymnasium.error import (
    AlreadyPendingCallError,
    ClosedEnvironmentError,
    NoAsyncCallError,
    ResetNeeded,
)
from gymnasium.vector.async_vector_env import AsyncState

from shmvec._quick import Turnstile
from shmvec.backends.base import Backend, Deadline, Step, as_array
from shmvec.batching.infos import Info
from shmvec.front import arguments
from shmvec.front.arguments import Indices, Seed
from shmvec.front.first_ready import FirstReady
from shmvec.transport import host

logger = logging.getLogger("shmvec")

T = TypeVar("T")
Self = TypeVar("Self", bound="SharedVectorEnv")
Method = TypeVar("Method", bound=Callable[..., Any])

_IDLE = AsyncState.DEFAULT


class ResetWatcher(Protocol):
    """Keeps records of episodes from outside, and so must learn when the caller cuts one short."""

    def note_reset(self, envs: Sequence[int]) -> None: ...


def _exclusive(method: Method) -> Method:
    """Lets one thread at a time into an open env, and keeps the env's state true on a failure."""

    def guarded(self: "SharedVectorEnv", /, *args: Any, **kwargs: Any) -> Any:
        # Shaped like SharedVectorEnv.step, which explains it.
        turnstile = self._turnstile
        try:
            self._enter(turnstile.enter())
            try:
                return method(self, *args, **kwargs)
            except BaseException:
                self._note_failure()
                raise
        finally:
            turnstile.leave()

    return wraps(method)(guarded)  # type: ignore[return-value]


class SharedVectorEnv(gymnasium.vector.VectorEnv):
    """What `shmvec.make_vec` returns, and the base of `shmvec.AsyncVectorEnv`."""

    backend: str
    """`"kernel"` or `"python"`."""
    backend_reason: str
    """Why that backend runs, in a sentence."""

    def __init__(self, backend: Backend, reason: str) -> None:
        options = backend.options
        self.backend, self.backend_reason = backend.name, reason
        self.num_envs = options.num_envs
        self.batch_size = options.batch_size
        self.copy = options.copy
        self.autoreset_mode = options.autoreset_mode
        self.single_observation_space = backend.single_observation_space
        self.single_action_space = backend.single_action_space
        self.observation_space = backend.observation_space
        self.action_space = backend.action_space
        self.metadata = {**backend.metadata, "autoreset_mode": options.autoreset_mode}
        self.render_mode = backend.render_mode
        self.processes: list[Any] = backend.workers.processes

        self._backend = backend
        self._first_ready = FirstReady(backend) if options.batch_size else None
        self._turnstile = Turnstile()
        self._state = _IDLE
        self._inherited = False
        self._stale = False  # workers may be busy with a call that was given up
        self._lost = False  # a step's or reset's result never reached the caller
        self._deferred: Callable[[], None] | None = None  # starts once the stale call is over
        self._quick = False  # `step` can go straight to the backend
        self._reset_watchers: list[ResetWatcher] = []
        _instances.add(self)
        logger.info("%d envs run on the %s backend: %s", self.num_envs, self.backend, reason)

    # Stepping

    def step(self, actions: Any) -> Step:
        """Steps every env. Gives observations, rewards, terminations, truncations and infos."""
        # Ctrl-C can strike after any call. So entering is inside the `try`, and leaving is the
        # first call of the `finally`, where it does nothing if this thread did not get in.
        turnstile = self._turnstile
        try:
            if not (turnstile.enter() and self._quick):
                return self._careful_step(actions)
            try:
                return self._backend.step(actions)
            except BaseException:
                self._note_failure()
                raise
        finally:
            turnstile.leave()

    @_exclusive
    def _careful_step(self, actions: Any) -> Step:
        result = self._pair(lambda: self.step_async(actions), self.step_wait)
        # A subclass that overrides either half expects `step` to go through it.
        self._quick = all(
            getattr(getattr(self, name), "__func__", None) is getattr(SharedVectorEnv, name)
            for name in ("step_async", "step_wait")
        )
        return result

    @_exclusive
    def step_async(self, actions: Any) -> None:
        """Starts a step. The actions are copied, so the caller may reuse them at once."""
        self._require_idle("step_async")
        self._require_no_loss()
        if not self._settled():
            actions = copy.deepcopy(as_array(actions))
        self._start(AsyncState.WAITING_STEP, partial(self._backend.start_step, actions))

    @_exclusive
    def step_wait(self, timeout: float | None = None) -> Step:
        """The result of `step_async`. After a timeout the step is lost, and `reset` must follow."""
        return self._finish(AsyncState.WAITING_STEP, self._backend.finish_step, timeout)

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Resets every env, or those in `options["reset_mask"]`. Env i gets an int seed plus i."""
        return self._pair(lambda: self.reset_async(seed=seed, options=options), self.reset_wait)

    @_exclusive
    def reset_async(self, seed: Seed = None, options: dict[str, Any] | None = None) -> None:
        request = arguments.reset_request(self.num_envs, seed, options)
        if request.mask is None:  # else the other envs would lose steps that they have taken
            self._abandon_first_ready()
        self._require_idle("reset_async")
        self._start(AsyncState.WAITING_RESET, partial(self._backend.start_reset, request))
        for watcher in self._reset_watchers:
            watcher.note_reset(arguments.env_indices(self.num_envs, request.mask))
        if options is not None and request.mask is not None:
            options.pop("reset_mask")  # as Gymnasium does; its wrappers allow for it

    @_exclusive
    def reset_wait(self, timeout: float | None = None) -> tuple[Any, Info]:
        result = self._finish(AsyncState.WAITING_RESET, self._backend.finish_reset, timeout)
        self._lost = False
        return result

    # First-ready stepping

    @_exclusive
    def async_reset(self, seed: Seed = None, options: dict[str, Any] | None = None) -> None:
        """Starts to reset every env, dropping outstanding steps. `recv` gives the results."""
        first_ready = self._require_first_ready("async_reset")
        request = arguments.reset_request(self.num_envs, seed, options)
        if request.mask is not None:
            raise ValueError("`async_reset` resets every env. Use `reset` for a `reset_mask`.")
        self._abandon_first_ready()
        self._require_idle("async_reset")
        self._settle(None)
        self._quick = False
        first_ready.reset(request)
        self._lost = False

    def recv(self, timeout: float | None = None) -> Step:
        """The first `batch_size` envs that are ready; `info["env_id"]` says which they are."""
        return self._receive(self.batch_size or 0, timeout)

    @_exclusive
    def _receive(self, count: int, timeout: float | None) -> Step:
        first_ready = self._require_first_ready("recv")
        self._require_no_loss()
        try:
            return first_ready.recv(count, _deadline(timeout))
        except multiprocessing.TimeoutError as error:
            raise _timed_out(error, "recv", timeout) from None

    @_exclusive
    def send(self, actions: Any, env_id: Any) -> None:
        """Starts a step of the envs in `env_id`, which have been received and not sent since."""
        first_ready = self._require_first_ready("send")
        self._require_no_loss()
        self._settle(None)
        self._quick = False
        first_ready.send(actions, env_id)

    # Attributes and methods of the envs

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of every env, or reads the attribute if it is not callable."""
        return self._pair(lambda: self.call_async(name, *args, **kwargs), self.call_wait)

    def call_at(self, indices: Indices, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`call`, for some envs only. The results are in the order of `indices`."""
        return self._pair(lambda: self._start_call(indices, name, args, kwargs), self.call_wait)

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        self._start_call(None, name, args, kwargs)

    @_exclusive
    def _start_call(
        self, indices: Indices, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        self._require_idle("call_async", between_sends=True)
        start = partial(self._backend.start_call, envs, name, args, kwargs)
        self._start(AsyncState.WAITING_CALL, start)

    @_exclusive
    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        return self._finish(AsyncState.WAITING_CALL, self._backend.finish_call, timeout)

    def get_attr(self, name: str, indices: Indices = None) -> tuple[Any, ...]:
        """An attribute of every env, or of those in `indices`."""
        return self.call(name) if indices is None else self.call_at(indices, name)

    @_exclusive
    def set_attr(self, name: str, values: Any, indices: Indices = None) -> None:
        """Sets an attribute: a list or tuple has a value per env, anything else is for all."""
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        values = arguments.one_per_env(len(envs), values)
        self._require_idle("set_attr", between_sends=True)
        self._settle(None)
        self._stale, self._quick = True, False  # until it is known to be over
        self._backend.set_attr(envs, name, values)
        self._stale = False

    def render(self, indices: Indices = None) -> tuple[Any, ...]:
        """A frame of every env, or of those in `indices`."""
        return self.call("render") if indices is None else self.call_at(indices, "render")

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """A copy of each env's generator."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.get_attr("np_random_seed")

    @property
    @_exclusive
    def observations(self) -> Any:
        """A copy of the observations in the latest result."""
        return self._backend.latest_observations()

    @property
    def worker_pids(self) -> list[int]:
        """The workers' process ids; none after `close`."""
        return [] if self.closed else [process.pid or 0 for process in self.processes]

    # Snapshots

    @_exclusive
    def get_state(self, indices: Indices = None) -> bytes:
        """A snapshot of every env, or of those in `indices`. Only kernels have them."""
        envs = arguments.snapshot_indices(self.num_envs, indices, distinct=False)
        self._require_idle("get_state", between_sends=True)
        self._require_no_loss()
        self._settle(None)
        return self._backend.get_state(envs)

    @_exclusive
    def set_state(
        self, state: bytes, indices: Indices = None, *, seed: Seed = None
    ) -> tuple[Any, Info]:
        """Restores a snapshot, or copies its one env into many. Counts as a reset of those envs.

        With a `seed`, env i gets a new generator from seed + i, or each from its item of a list.
        """
        envs = arguments.snapshot_indices(self.num_envs, indices, distinct=True)
        resume = self._backend.prepare_state(state, envs, arguments.seeds(len(envs), seed))
        if len(envs) == self.num_envs:  # as in `reset_async`
            self._abandon_first_ready()
        self._require_idle("set_state")
        self._settle(None)
        result = resume()
        for watcher in self._reset_watchers:
            watcher.note_reset(envs)
        self._lost = False
        return result

    # Closing

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """Ends the workers, within about `timeout` seconds. Returned arrays stay valid."""
        if self._inherited:
            return
        # A step in another thread sees `closed` within one slice of its wait, and then lets go.
        self.closed = self._backend.closed = True
        try:
            while not self._turnstile.enter():
                time.sleep(0.001)
            self._quick = False
            backend = self._backend
            self._backend, self._first_ready = _CLOSED, None  # lets the arena go
            backend.close(0 if terminate else timeout)
        finally:
            self._turnstile.leave()
        if self._state is not _IDLE:
            gymnasium.logger.warn(
                f"Calling `close` while waiting for a pending call to `{self._state.value}` "
                "to complete."
            )

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        """Nothing to do: the workers end when the backend is dropped."""

    def __reduce__(self) -> Any:
        raise TypeError("A vector env holds processes, so it cannot be pickled or copied.")

    # The order of calls

    def _enter(self, locked: bool) -> None:
        if self._inherited:
            raise RuntimeError(
                "This vector env belongs to the process that made it, and cannot be used after "
                "a fork. Make a new one in this process."
            )
        if self.closed:
            raise ClosedEnvironmentError(
                f"Trying to operate on `{type(self).__name__}`, after a call to `close()`."
            )
        if not locked:
            raise RuntimeError(
                "Another thread is using this vector env. It serves one thread at a time: "
                "guard it with a lock, or give each thread its own."
            )
        if self._backend.failure:
            raise copy.copy(self._backend.failure)

    @_exclusive
    def _pair(self, start: Callable[[], None], finish: Callable[[], T]) -> T:
        """Both halves of a call, with no other thread and no pending state in between."""
        before = self._state
        try:
            start()
            return finish()
        finally:
            if before is _IDLE and self._state is not _IDLE:
                self._give_up()

    def _require_idle(self, caller: str, between_sends: bool = False) -> None:
        if self._state is not _IDLE:
            pending = self._state.value
            stop = "" if caller == "reset_async" else "."
            raise AlreadyPendingCallError(
                f"Calling `{caller}` while waiting for a pending call to `{pending}` "
                f"to complete{stop}",
                pending,
            )
        if self._first_ready and self._first_ready.outstanding:
            if not between_sends:
                raise AlreadyPendingCallError(
                    f"Calling `{caller}` while some envs have yet to be received with `recv`.",
                    "send",
                )
            self._first_ready.drain()

    def _require_no_loss(self) -> None:
        if self._lost:
            raise ResetNeeded(
                "The last step or reset ended in an error, a timeout or an interrupt, so its "
                "result is lost. Call `reset` before stepping again."
            )

    def _require_first_ready(self, caller: str) -> FirstReady:
        if self._first_ready is None:
            raise RuntimeError(f"`{caller}` is for first-ready stepping. Pass `batch_size`.")
        if self._state is not _IDLE:
            self._require_idle(caller)
        return self._first_ready

    def _abandon_first_ready(self) -> None:
        if self._first_ready and self._first_ready.outstanding and self._state is _IDLE:
            self._drop_sends()

    def _drop_sends(self) -> None:
        self._backend.under_way = True
        self._give_up()
        if self._first_ready:
            self._first_ready.clear()

    def _settle(self, deadline: Deadline) -> None:
        if self._stale:
            self._backend.settle(deadline)
            self._stale = False

    def _settled(self) -> bool:
        try:
            self._settle(time.monotonic())
        except multiprocessing.TimeoutError:
            return False
        return True

    def _start(self, state: AsyncState, start: Callable[[], None]) -> None:
        self._quick = False
        if self._settled():
            self._stale = True  # should it break off halfway
            start()
            self._stale = False
        else:
            self._deferred = start  # so that the timeout of the `_wait` bounds the whole call
        self._state = state

    def _finish(self, state: AsyncState, finish: Callable[[Deadline], T], timeout: Any) -> T:
        name = state.value
        if self._state is not state:
            raise NoAsyncCallError(
                f"Calling `{name}_wait` without any prior call to `{name}_async`.", name
            )
        deadline = _deadline(timeout)
        try:
            if self._deferred:
                self._settle(deadline)
                start, self._deferred = self._deferred, None
                start()
            result = finish(deadline)
            self._state = _IDLE
        except BaseException as error:
            self._give_up()
            if isinstance(error, multiprocessing.TimeoutError) and not error.args:
                raise _timed_out(error, f"{name}_wait", timeout) from None
            raise
        return result

    def _give_up(self) -> None:
        self._stale = True
        self._lost |= self._backend.under_way
        self._state, self._deferred, self._quick = _IDLE, None, False

    def _note_failure(self) -> None:
        """After any exception: if it broke off a call, that call's result is given up."""
        if self._first_ready and self._first_ready.broken:
            self._drop_sends()
        elif self._backend.under_way and self._state is _IDLE:
            self._give_up()


def _deadline(timeout: float | None) -> Deadline:
    if timeout is not None and math.isnan(timeout):
        raise ValueError("`timeout` must be a number of seconds or None, not NaN.")
    return None if timeout is None else time.monotonic() + timeout


def _timed_out(error: Exception, caller: str, timeout: float | None) -> Exception:
    if error.args:  # an env's own
        return error
    return multiprocessing.TimeoutError(
        f"The call to `{caller}` has timed out after {timeout} second(s)."
    )


_CLOSED: Any = SimpleNamespace(under_way=False, closed=True)
_instances: weakref.WeakSet[SharedVectorEnv] = weakref.WeakSet()


def _disown_instances() -> None:
    for envs in _instances:
        envs._inherited, envs._quick = True, False


host.on_fork(_disown_instances)
