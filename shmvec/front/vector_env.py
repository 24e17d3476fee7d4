"""The front end: Gymnasium's vector interface, over any backend."""

import copy
import logging
import multiprocessing
import time
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Protocol, TypeVar

import gymnasium
import numpy as np
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError

from shmvec import internals
from shmvec._quick import Turnstile
from shmvec.backends import snapshot_parts
from shmvec.backends.base import Backend, Deadline, Rollout, Step, as_array
from shmvec.batching import columns
from shmvec.batching.infos import Info
from shmvec.errors import BeyondKernelError
from shmvec.front import arguments
from shmvec.front.arguments import Indices, Seed
from shmvec.front.first_ready import FirstReady
from shmvec.front.order import CallOrder, Event, Phase
from shmvec.front.rollouts import Rollouts
from shmvec.transport import host
from shmvec.transport.arena import Array

logger = logging.getLogger("shmvec")

T = TypeVar("T")
Self = TypeVar("Self", bound="SharedVectorEnv")
Method = TypeVar("Method", bound=Callable[..., Any])

Successor = Callable[[Backend], Backend]

_FLOWING = Phase.FLOWING


class ResetWatcher(Protocol):
    """Keeps records of episodes from outside, and so must learn when the caller cuts one short."""

    def note_reset(self, envs: Sequence[int]) -> None: ...


def _exclusive(method: Method) -> Method:
    """Lets one thread at a time into an open env."""

    def guarded(self: "SharedVectorEnv", /, *args: Any, **kwargs: Any) -> Any:
        # Shaped like SharedVectorEnv.step, which explains it.
        turnstile = self._turnstile
        try:
            self._enter(turnstile.enter())
            return method(self, *args, **kwargs)
        finally:
            turnstile.leave()

    return wraps(method)(guarded)  # type: ignore[return-value]


class SharedVectorEnv(internals.ShowsState, gymnasium.vector.VectorEnv):
    """What `shmvec.make_vec` returns, and the base of `shmvec.AsyncVectorEnv`."""

    backend: str
    """`"kernel"` or `"python"`."""
    backend_reason: str
    """Why that backend runs, in a sentence."""

    def __init__(self, backend: Backend, reason: str, successor: Successor | None = None) -> None:
        """`successor` gives the backend that carries on if this one cannot do as it is asked."""
        self._successor, backend.has_successor = successor, successor is not None
        options = backend.options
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

        self._order = CallOrder(backend)
        self._rollouts = Rollouts(self._order)
        self._turnstile = Turnstile()
        self._reset_watchers: list[ResetWatcher] = []
        self._announce(reason)

    @property
    def _backend(self) -> Backend:
        return self._order.backend

    def _pending(self) -> str | None:
        """In Gymnasium's terms, which have no rollout."""
        return "step" if self._order.phase is Phase.ROLLING else self._order.pending

    def _announce(self, reason: str) -> None:
        self.backend, self.backend_reason = self._backend.name, reason
        self.processes: list[Any] = self._backend.processes
        logger.info("%d envs run on the %s backend: %s", self.num_envs, self.backend, reason)

    @_exclusive
    def _hand_over(self, successor: Successor, reason: str) -> None:
        """Replaces the backend between two calls, and closes the old one.

        `successor` gets the old one, settled, and gives one with the same options and spaces that
        carries its envs on. If it raises, the old one stays.
        """
        order = self._order
        order.check(Event.HAND_OVER, "hand_over")
        order.settle()
        old = order.backend
        new = successor(old)
        with host.interrupts_held():
            order.adopt(new)
            order.move(Event.HAND_OVER)
            self._successor = None
            self._announce(reason)
        old.close(None)

    def _fall_back(self, lack: Exception) -> None:
        """Has the successor carry the envs on, or else raises `lack`."""
        if self._successor is None:
            raise lack
        try:
            self._hand_over(self._successor, f"Python envs took over from the kernel. {lack}")
        except (AlreadyPendingCallError, BeyondKernelError):
            raise lack from None
        logger.warning("%s", self.backend_reason)

    def _or_in_python(self, request: Callable[[], T]) -> T:
        try:
            return request()
        except BeyondKernelError as lack:
            self._fall_back(lack)
        return request()

    # Stepping

    def step(self, actions: Any) -> Step:
        """Steps every env. Gives observations, rewards, terminations, truncations and infos."""
        # Ctrl-C can strike after any call. So entering is inside the `try`, and leaving is the
        # first call of the `finally`, where it does nothing if this thread did not get in.
        turnstile, order = self._turnstile, self._order
        try:
            if not (turnstile.enter() and order.phase is _FLOWING):
                return self._careful_step(actions)
            try:
                try_step = order.try_step  # called in place, it would be sought as a method
                result = try_step(actions)
            except BaseException:
                order.lose()
                raise
            return self._declined_step(actions) if result is None else result
        finally:
            turnstile.leave()

    def _declined_step(self, actions: Any) -> Step:
        try:
            return self._order.step(actions)
        except BeyondKernelError as lack:
            if self._order.phase is Phase.LOST:
                raise
            self._fall_back(lack)
        return self._careful_step(actions)

    @_exclusive
    def _careful_step(self, actions: Any) -> Step:
        result = self._pair(lambda: self.step_async(actions), self.step_wait)
        if self._keeps("step_async", "step_wait"):
            self._order.move(Event.FLOW)
        return result

    def _keeps(self, *names: str) -> bool:
        """Whether these methods are this class's. Steps must go through a subclass's own."""
        own = SharedVectorEnv.__dict__
        return all([getattr(getattr(self, name), "__func__", None) is own[name] for name in names])

    @_exclusive
    def step_async(self, actions: Any) -> None:
        """Starts a step. The actions are copied, so the caller may reuse them at once."""
        self._order.check(Event.STEP, "step_async")
        start = self._or_in_python(lambda: self._backend.prepare_step(actions))
        self._order.start(Event.STEP, start)

    @_exclusive
    def step_wait(self, timeout: float | None = None) -> Step:
        """The result of `step_async`. After a timeout the step is lost, and `reset` must follow."""
        return self._finish(Event.STEP_WAIT, "step_wait", self._backend.finish_step, timeout)

    @_exclusive
    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Resets every env, or those in `options["reset_mask"]`. Env i gets an int seed plus i.

        A reset of every env drops a pending call, which Ctrl-C may have parted from its `_wait`.
        """
        if self._order.pending:
            request = arguments.reset_request(self.num_envs, seed, options)
            if request.mask is None:  # else the other envs would lose steps that they have taken
                self._order.move(Event.GIVE_UP)
        return self._pair(lambda: self.reset_async(seed=seed, options=options), self.reset_wait)

    @_exclusive
    def reset_async(self, seed: Seed = None, options: dict[str, Any] | None = None) -> None:
        request = arguments.reset_request(self.num_envs, seed, options)
        if request.mask is None:  # as in `reset`
            self._order.abandon_sent_envs()
        self._order.check(Event.RESET, "reset_async")
        start = self._or_in_python(lambda: self._backend.prepare_reset(request))
        self._order.start(Event.RESET, start)
        for watcher in self._reset_watchers:
            watcher.note_reset(arguments.env_indices(self.num_envs, request.mask))
        if options is not None and request.mask is not None:
            options.pop("reset_mask")  # as Gymnasium does; its wrappers allow for it

    @_exclusive
    def reset_wait(self, timeout: float | None = None) -> tuple[Any, Info]:
        return self._finish(Event.RESET_WAIT, "reset_wait", self._backend.finish_reset, timeout)

    # Rollouts

    @_exclusive
    def rollout(
        self, actions: Any, steps: int | None = None, *, observations: bool = True
    ) -> Rollout:
        """Takes many steps, with time-major actions or a policy. It equals a loop of `step`.

        A policy gives the actions for a batch of observations, or a pair of them and a dict of
        values for the result's `records`. With `observations=False` those are not kept.
        """
        return self._rollouts.run(self, self._rollouts.request(actions, steps, observations))

    @_exclusive
    def rollout_async(
        self, actions: Any, steps: int | None = None, *, observations: bool = True
    ) -> None:
        """Starts a rollout, with the policy as it is now. Only on Ray does it return at once."""
        self._rollouts.start(self, self._rollouts.request(actions, steps, observations))

    @_exclusive
    def rollout_wait(self, timeout: float | None = None) -> Rollout:
        return self._finish(Event.ROLLOUT_WAIT, "rollout_wait", self._rollouts.finish, timeout)

    # First-ready stepping

    @_exclusive
    def async_reset(self, seed: Seed = None, options: dict[str, Any] | None = None) -> None:
        """Starts to reset every env, dropping outstanding steps. `recv` gives the results."""
        order, first_ready = self._order, self._require_first_ready("async_reset")
        request = arguments.reset_request(self.num_envs, seed, options)
        if request.mask is not None:
            raise ValueError("`async_reset` resets every env. Use `reset` for a `reset_mask`.")
        order.abandon_sent_envs()
        order.check(Event.RESTART, "async_reset")
        start = order.backend.prepare_reset(request, staged=True)
        order.settle()
        order.risk(lambda: first_ready.reset(start), Event.RESTART)

    def recv(self, timeout: float | None = None) -> Step:
        """The first `batch_size` envs that are ready; `info["env_id"]` says which they are."""
        return self._receive(self.batch_size or 0, timeout)

    @_exclusive
    def _receive(self, count: int, timeout: float | None) -> Step:
        order, first_ready = self._order, self._require_first_ready("recv")
        order.check(Event.RECEIVE, "recv")
        deadline = arguments.deadline(timeout)
        first_ready.require_outstanding(count)
        result = order.risk(lambda: first_ready.recv(count, deadline), Event.RECEIVE)
        if result is None:
            raise arguments.timed_out("recv", timeout)
        return result

    @_exclusive
    def send(self, actions: Any, env_id: Any) -> None:
        """Starts a step of the envs in `env_id`, which have been received and not sent since."""
        order, first_ready = self._order, self._require_first_ready("send")
        order.check(Event.SEND, "send")
        order.settle()
        order.risk(first_ready.prepare_send(actions, env_id), Event.SEND)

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
        self._order.check(Event.CALL, "call_async")
        start = partial(self._backend.start_call, envs, name, args, kwargs)
        self._order.start(Event.CALL, start)
        self._latest_call = envs, name, args, kwargs

    @_exclusive
    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        try:
            return self._finish(Event.CALL_WAIT, "call_wait", self._backend.finish_call, timeout)
        except BeyondKernelError as lack:
            self._fall_back(lack)
        self._start_call(*self._latest_call)
        return self.call_wait(timeout)

    def get_attr(self, name: str, indices: Indices = None) -> tuple[Any, ...]:
        """An attribute of every env, or of those in `indices`."""
        return self.call(name) if indices is None else self.call_at(indices, name)

    @_exclusive
    def set_attr(self, name: str, values: Any, indices: Indices = None) -> None:
        """Sets an attribute: a list or tuple has a value per env, anything else is for all."""
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        values = arguments.one_per_env(len(envs), values)
        self._or_in_python(lambda: self._store(envs, name, values))

    @_exclusive
    def get_array(self, name: str, indices: Indices = None) -> Array:
        """`get_attr` for numbers, as one array with a row per env."""
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        self._order.check(Event.CALL, "get_array")
        self._order.settle()
        found = self._backend.column(envs, name)
        return columns.stacked(name, self.get_attr(name, indices)) if found is None else found

    @_exclusive
    def set_array(self, name: str, values: Any, indices: Indices = None) -> None:
        """`set_attr` with a row of the array for each env. Its scalars count as Python numbers."""
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        column = columns.checked(name, as_array(values), len(envs))
        self._or_in_python(lambda: self._store(envs, name, column))

    def _store(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        order = self._order
        order.check(Event.CALL, "set_attr")
        order.settle()
        store = partial(order.backend.set_attr, envs, name, values)
        self._pair(lambda: order.start(Event.CALL, store), lambda: order.move(Event.CALL_WAIT))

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
        """A snapshot of every env, or of those in `indices`."""
        envs = arguments.snapshot_indices(self.num_envs, indices, distinct=False)
        self._order.check(Event.SNAPSHOT, "get_state")
        return self._order.read(partial(self._backend.get_state, envs))

    @_exclusive
    def set_state(
        self,
        state: bytes,
        indices: Indices = None,
        *,
        seed: Seed = None,
        keep_parameters: bool = False,
    ) -> tuple[Any, Info]:
        """Restores a snapshot, or copies its one env into many. Counts as a reset of those envs.

        With a `seed`, env i gets a new generator from seed + i, or each from its item of a list.
        With `keep_parameters`, a kernel's envs keep their own parameters and time limits.
        """
        state = snapshot_parts.without_parameters(state) if keep_parameters else state
        envs = arguments.snapshot_indices(self.num_envs, indices, distinct=True)
        resume = self._backend.prepare_state(state, envs, arguments.seeds(len(envs), seed))
        if len(envs) == self.num_envs:  # as in `reset`
            self._order.abandon_sent_envs()
        self._order.check(Event.RESTART, "set_state")
        self._order.settle()
        result = self._order.risk(resume, Event.RESTART)
        for watcher in self._reset_watchers:
            watcher.note_reset(envs)
        return result

    # Closing

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """Ends the workers, within about `timeout` seconds. Returned arrays stay valid."""
        order = self._order
        if order.phase in (Phase.INHERITED, Phase.CLOSED):
            return
        # A step in another thread sees `closed` within one slice of its wait, and then lets go.
        self.closed = order.backend.closed = True
        try:
            while not self._turnstile.enter():
                time.sleep(0.001)
            pending = order.pending
            if backend := order.release():  # unless another thread was closing it too
                backend.close(0 if terminate else timeout)
        finally:
            self._turnstile.leave()
        if pending:
            gymnasium.logger.warn(
                f"Calling `close` while waiting for a pending call to `{pending}` to complete."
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
        if self._order.phase is Phase.INHERITED:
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
        if failure := self._order.backend.failure:
            raise copy.copy(failure)

    @_exclusive
    def _pair(self, start: Callable[[], None], finish: Callable[[], T]) -> T:
        """Both halves of a call, with no other thread and no pending state in between."""
        was_pending = self._order.pending
        try:
            start()
            return finish()
        finally:
            if not was_pending:
                self._order.move(Event.GIVE_UP)

    def _require_first_ready(self, caller: str) -> FirstReady:
        if self._order.first_ready is None:
            raise RuntimeError(f"`{caller}` is for first-ready stepping. Pass `batch_size`.")
        return self._order.first_ready

    def _finish(self, wait: Event, caller: str, finish: Callable[[Deadline], T], timeout: Any) -> T:
        self._order.check(wait, caller)
        try:
            return self._order.finish(wait, finish, arguments.deadline(timeout))
        except multiprocessing.TimeoutError as error:
            if error.args:  # an env's own
                raise
            raise arguments.timed_out(caller, timeout) from None
