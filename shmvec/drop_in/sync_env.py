"""`shmvec.SyncVectorEnv`: Gymnasium's class, with one import changed."""

import enum
import functools
import logging
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from types import GenericAlias
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec import gate, internals
from shmvec.backends import paths
from shmvec.backends.base import Backend, Progress, Step
from shmvec.backends.python.inline import InlineBackend, Loop
from shmvec.backends.python.setup import Env, Factory
from shmvec.drop_in import loans, protocol, scout
from shmvec.drop_in.async_env import check_factories
from shmvec.drop_in.tellers import StockTeller, TranslatedTeller
from shmvec.errors import BeyondKernelError, NoKernelError
from shmvec.front import arguments
from shmvec.front.arguments import Indices
from shmvec.front.order import Event, Phase
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.gate import successor
from shmvec.options import Options

_Original: Any = gymnasium.vector.SyncVectorEnv
_IMMUTABLE = (type(None), int, float, complex, str, bytes, np.generic, enum.Enum)
_REBUILT = {"_loans", "_latest_call", "_rebuilt", "processes", "backend", "backend_reason"}


class SyncVectorEnv(SharedVectorEnv, gymnasium.vector.SyncVectorEnv):
    """Runs the factories' envs as a kernel if no result changes by it, and else in the caller.

    >>> envs = shmvec.SyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 64)
    >>> envs.backend
    'kernel'

    The positional arguments are those of `gymnasium.vector.SyncVectorEnv`, and the keyword-only
    ones are those of `shmvec.make_vec`. `num_workers` counts only for a kernel.
    """

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    _loans: loans.Loans | None = None
    """While a kernel runs."""

    def __init__(
        self,
        env_fns: Iterable[Factory],
        copy: bool = True,
        observation_mode: Any = "same",
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        *,
        backend: str = "auto",
        num_workers: int | None = None,
        final_obs: str = "object",
        ring_size: int = 4,
        batch_size: int | None = None,
        on_worker_failure: str = "raise",
        worker_timeout: float | None = None,
    ) -> None:
        factories = env_fns if isinstance(env_fns, Sequence) else list(env_fns)
        check_factories(factories)
        given = (autoreset_mode, copy, final_obs, ring_size, batch_size, on_worker_failure)
        options = Options(len(factories), backend, num_workers, *given, None, worker_timeout)
        self.env_fns, self.observation_mode = factories, observation_mode
        if internals.uses_loop(type(self), SyncVectorEnv):
            cause = "A subclass that uses private members"
            protocol.become_gymnasiums(self, SyncVectorEnv, _Original, options, cause)
            _Original.__init__(self, factories, copy, observation_mode, options.autoreset_mode)
            return
        built = scout.build_each(factories, options, "one another")
        self._loop, self._options = Loop(built, options, observation_mode), options
        self._start(self._kernel, {})

    def _start(self, kernel: Callable[[], gate.Choice], progress: dict[int, Progress]) -> None:
        try:
            if self._options.backend == "python":
                raise NoKernelError('backend="python" was asked for.')
            choice = kernel()
        except NoKernelError as refusal:
            if self._options.backend == "kernel":
                raise
            choice = gate.Choice(_python(self._loop, self._options, progress), str(refusal))
        before = set(vars(self))
        SharedVectorEnv.__init__(self, *choice)
        self._rebuilt = _REBUILT | {name for name in vars(self).keys() - before if name[0] == "_"}

    def _kernel(self, is_copy: bool = False) -> gate.Choice:
        loop, options = self._loop, self._options
        if isinstance(found := gate.survey(loop.envs[0]), str):
            raise NoKernelError(found)
        held = [] if is_copy else loans.held_parts(loop.envs)
        teller: loans.Teller
        try:
            choice = gate.admit_envs(gate.survey_each(loop.envs), options, loop)
            teller = StockTeller(choice.backend, loop.envs)
        except gate.NeedsTranslationError:
            choice = gate.admit_objects(loop.envs, options, loop, None)
            teller = TranslatedTeller(choice.backend)
        self._loans = own = loans.Loans(teller, loop.envs)
        for env in teller.changing(held):
            own.lend(env, for_good=True)
        heir = functools.partial(_successor, own, loop) if options.backend == "auto" else None
        return choice._replace(successor=heir)

    def _announce(self, reason: str) -> None:
        super()._announce(reason)
        if self.backend == "python":
            self._loans = None

    # Objects that the caller holds are collected before each call, and refreshed after a move.

    def _enter(self, locked: bool) -> None:
        super()._enter(locked)
        if (own := self._loans) and own.lent and not self._order.pending:
            self._loans = None  # for the calls in here
            try:
                self._order.settle()
                own.collect()
            except BeyondKernelError as lack:
                self._fall_back(lack)
            finally:
                self._loans = own if self.backend == "kernel" else None

    def step(self, actions: Any) -> Step:
        if self._loans is None or not self._loans.lent:
            return SharedVectorEnv.step(self, actions)
        return self._pair(lambda: self.step_async(actions), self.step_wait)

    def _finish(self, *arguments: Any) -> Any:
        return self._refreshed(super()._finish(*arguments))

    def set_state(self, state: bytes, *arguments: Any, **keywords: Any) -> Any:
        return self._refreshed(super().set_state(state, *arguments, **keywords))

    def _refreshed(self, result: Any) -> Any:
        if self._loans is not None:
            self._loans.refresh()
        return result

    # The envs as Python objects

    @property  # type: ignore[override]
    def envs(self) -> MutableSequence[Env]:
        """The envs that the factories built. While a kernel runs, they are kept in step with it."""
        return self._loop.envs if self._loans is None else _LentEnvs(self)

    @envs.setter
    def envs(self, envs: Any) -> None:
        self._own_list("`envs` has been replaced.")[:] = list(envs)

    def _own_list(self, cause: str) -> list[Env]:
        """Has Python envs take over."""
        if self._loans is not None:
            self._fall_back(NoKernelError(f'{cause} That needs backend="python".'))
        return self._loop.envs

    def _lent(self, env: int) -> Env:
        if self._loans is not None and self.batch_size:
            self._own_list("The caller holds an env that `send` could step at any time.")
        if self._loans is not None:
            self._come_to_rest("envs")
            self._loans.lend(env)
        return self._loop.envs[env]

    def _come_to_rest(self, caller: str) -> None:
        self._order.check(Event.CALL, caller)
        self._order.settle()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of every env, or reads the attribute. No value is copied."""
        return self.call_at(None, name, *args, **kwargs)

    def call_at(self, indices: Indices, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        if self._loans is not None and name == "render":
            return super().call_at(indices, name)
        return tuple(self._call_one(env, name, args, kwargs) for env in envs)

    def _call_one(self, env: int, name: str, args: Any, kwargs: Any) -> Any:
        if self._loans is not None:
            self._come_to_rest("call")
            self._loans.teller.look(env)
            if isinstance(found := paths.read(self._loop.envs[env], name), _IMMUTABLE):
                return found
            del found  # or it would not count as held from the loan on
        found = paths.read(self._lent(env), name)
        if callable(found):
            found = found(*args, **kwargs)
            self._mind(env, (*args, *kwargs.values()))
        return found

    def _mind(self, env: int, given: Sequence[Any]) -> None:
        """The caller may go on changing an object that it has given to an env."""
        changeable = [each for each in given if not isinstance(each, _IMMUTABLE)]
        if (
            self._loans is not None
            and changeable
            and loans.is_part(self._loop.envs[env], changeable)
        ):
            self._loans.lend(env, for_good=True)

    def set_attr(self, name: str, values: Any, indices: Indices = None) -> None:
        envs = arguments.env_indices(self.num_envs, indices)
        arguments.attribute_name(name)
        for env, value in zip(envs, arguments.one_per_env(len(envs), values), strict=True):
            paths.write(self._lent(env), name, value)
            self._mind(env, [value])

    def close_extras(  # type: ignore[override]
        self, timeout: float | None = None, terminate: bool = False
    ) -> None:
        """The objects stay readable, with the state that they had last."""
        if not hasattr(self, "_order"):  # the constructor has raised
            return
        own, self._loans = self._loans, None
        if own is None or self._order.phase is Phase.INHERITED:
            super().close_extras(timeout, terminate)
        else:
            is_whole = self._order.phase in (Phase.IDLE, Phase.FLOWING)
            with own.teller.closing(is_whole):
                super().close_extras(timeout, terminate)
            self._loop.closed = True

    # Copies

    def __reduce__(self) -> Any:
        progress, keeps_kernel = dict[int, Progress](), False
        if self._loans is not None:
            self._come_to_rest("copy")
            self._pair(lambda: None, lambda: None)
        if self._loans is not None:
            for env in range(self.num_envs):
                self._loans.teller.look(env)
            kernel: Any = self._backend
            progress = successor.progress_of(kernel)
            has_text = any(field.gives_text for field in kernel.observations.fields)
            is_whole = all(map(kernel.objects.can_fill, progress)) and not (progress and has_text)
            keeps_kernel = is_whole and not self._loans.lent
        elif not self.closed and not isinstance(self._backend, InlineBackend):
            raise TypeError(
                "Python envs with `batch_size` or a dense `final_obs` cannot be copied."
            )
        own = {name: each for name, each in vars(self).items() if name not in self._rebuilt}
        return object.__new__, (type(self),), (own, progress, keeps_kernel)

    def __setstate__(self, state: tuple[dict[str, Any], dict[int, Progress], bool]) -> None:
        own, progress, keeps_kernel = state
        self._loop, self._options = own["_loop"], own["_options"]

        def kernel() -> gate.Choice:
            if not keeps_kernel:
                raise NoKernelError("It is a copy of envs whose state is in Python objects.")
            choice: Any = self._kernel(is_copy=True)
            choice.backend.carry_on(progress)
            return gate.Choice(*choice)

        self._start(kernel, progress)
        vars(self).update(own)


class _LentEnvs(MutableSequence[Env]):
    """Lends only the envs that are asked for. A change of the list itself ends the kernel's run."""

    def __init__(self, owner: SyncVectorEnv) -> None:
        self._owner = owner

    def __len__(self) -> int:
        return self._owner.num_envs

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return self._owner._lent(chosen) if isinstance(chosen, int) else [self[at] for at in chosen]

    def __setitem__(self, index: Any, env: Any) -> None:
        self._changed()[index] = env

    def __delitem__(self, index: Any) -> None:
        del self._changed()[index]

    def insert(self, index: int, env: Env) -> None:
        self._changed().insert(index, env)

    def _changed(self) -> list[Env]:
        return self._owner._own_list("`envs` has been changed.")

    def copy(self) -> list[Env]:
        return list(self)

    def __add__(self, other: list[Env]) -> list[Env]:
        return [*self, *other]

    def __radd__(self, other: list[Env]) -> list[Env]:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))


def _python(loop: Loop, options: Options, progress: dict[int, Progress]) -> Backend:
    if options.worker_timeout:
        logging.getLogger("shmvec").warning(
            "`worker_timeout` has no effect: SyncVectorEnv runs Python envs in the caller. "
            "AsyncVectorEnv gives them workers."
        )
    if options.batch_size is None and options.final_obs == "object":
        return InlineBackend(loop, options, progress)
    return successor.python_backend(loop.envs, options, 0, progress)


def _successor(own: loans.Loans, loop: Loop, kernel: Any) -> Backend:
    for env in range(kernel.num_envs):
        own.teller.python_env(env)
    return _python(loop, kernel.options, successor.progress_of(kernel))
