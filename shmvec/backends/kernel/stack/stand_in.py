"""Makes a Python env object a front for one env of a kernel, so that Python wrappers can run on it.

The object keeps its identity, since wrappers and closures refer to it. Only its class changes.
"""

import copy
import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from shmvec import internals
from shmvec._binding import ffi, lib
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.batching.trees import Tree
from shmvec.errors import BeyondKernelError, NoKernelError
from shmvec.kernels import sources
from shmvec.kernels.abi.records import KINDS
from shmvec.kernels.blueprint import keeper_of
from shmvec.transport import host

_LINK = "_shmvec_link"


class Cores:
    """Steps and resets a backend's envs one at a time, in the caller, with no time limit."""

    def __init__(self, backend: KernelBackend) -> None:
        self.backend: KernelBackend = weakref.proxy(backend)
        arrays = backend.memory.arrays
        self._observe = backend.observations.reader_of_one(arrays["obs"])
        self._info = [
            (each, each.column(arrays["info"])) for each in backend.blueprint.kernel.info.fields
        ]
        self._action_tree = Tree(backend.configuration.action.space(np.float32))
        self._job, self._error = ffi.new("shmvec_job *"), ffi.new("shmvec_error *")
        self._outcome, self._kind = ffi.new("shmvec_outcome *"), ffi.new("uint8_t *")
        self._envs, self._omitted = ffi.addressof(backend.memory.pool.envs), arrays["omitted_info"]
        self._serves_wrappers = bool(backend.blueprint.plan(0).wrappers)
        _every_cores.add(self)

    def keep(self, backend: KernelBackend) -> None:
        """For cores that nothing else keeps their backend alive for."""
        self.backend = backend

    def step(self, env: int, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._require_bare()
        backend, tree = self.backend, self._action_tree
        if not backend.has_reset[env]:
            raise ResetNeeded(f"Cannot call env.step() before calling env.reset() (env {env})")
        if (kind := backend._actions.load_plain(action, env)) is None:
            leaves = tree.split(action)
            batch = tree.build(
                [each[None] if type(each) is np.ndarray else [each] for each in leaves]
            )
            kind = backend._actions.load(batch, np.array([env], np.int32))
        self._job.action_kind = kind
        obs, info = self._run(lib.SHMVEC_OP_STEP, env)
        outcome = self._outcome
        reward = KINDS[self._kind[0]](outcome.reward)
        return obs, reward, bool(outcome.terminated), bool(outcome.truncated), info

    def reset(self, env: int, seed: Any, options: Any) -> tuple[Any, dict[str, Any]]:
        self._require_bare()
        backend, record = self.backend, self.backend.blueprint.kernel.options
        given = {} if options is None else backend.blueprint.twin.options(options)
        more = {}
        if seed is not None:
            if type(seed) is not int or seed < 0:
                gymnasium.utils.seeding.np_random(seed)  # raises as the env would
            more = backend.seeding.seed(env, int(seed)).info
        arrays = backend.memory.arrays
        arrays["options"][:] = record.filled(given) if given else arrays["default_options"]
        backend.has_reset[env] = True
        obs, info = self._run(lib.SHMVEC_OP_RESET, env)
        return obs, info | more

    def _require_bare(self) -> None:
        """The Python wrappers would do again what the kernel has done in their place."""
        if self._serves_wrappers:
            raise NoKernelError(
                "A kernel that serves its wrappers cannot step one env beneath them."
            )

    def render(self, env: int) -> Any:
        def draw(count: int, deadline: Any) -> None:
            self._describe(lib.SHMVEC_OP_DRAW, 0, count)
            lib.shmvec_run(ffi.addressof(self.backend.memory.pool.envs), self._job, self._error)
            self._raise_failure(env)

        if self.backend.blueprint.render_mode is None:
            return self.backend._render([env], None)[0]
        return self.backend._renderer.render([env], draw, None)[0]

    def _describe(self, op: int, first: int, count: int) -> None:
        job = self._job
        job.op, job.first, job.count = op, first, count
        job.own_params = self.backend.memory.pool.job.own_params

    def _raise_failure(self, env: int) -> None:
        if text := ffi.string(self._error.text):
            self._error.text[0] = b"\0"
            name = self.backend.blueprint.name
            raise RuntimeError(f"Env {env} of {name} failed: {text.decode(errors='replace')}")

    def _run(self, op: int, env: int) -> tuple[Any, dict[str, Any]]:
        self._describe(op, env, 1)
        lib.shmvec_run_core(self._envs, self._job, self._outcome, self._kind, self._error)
        self._raise_failure(env)
        obs = self._observe(env)
        if not self._info:
            return obs, {}
        omitted = self._omitted.item(env)
        info = {
            field.name: field.decode(column[env])
            for bit, (field, column) in enumerate(self._info)
            if not omitted >> bit & 1
        }
        return obs, info


class _Inherited:
    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(
            "This env runs as a kernel of the process that reset it, and cannot be used after a "
            "fork. Make a new one in this process."
        )


_every_cores: weakref.WeakSet[Cores] = weakref.WeakSet()


def _disown() -> None:
    """A child has none of the arena. It keeps the backend, whose end would end the workers."""
    for cores in _every_cores:
        vars(cores).update(inherited=cores.backend, backend=_Inherited())


host.on_fork(_disown)


class Residing:
    """The link of an env that is translated whole, and so has no kernel to keep up with."""

    is_python = False

    @property
    def is_patched(self) -> bool:
        return False

    def step_down(self, core: Any) -> None: ...
    def become_python(self, core: Any) -> None: ...
    def push(self) -> None: ...
    def pull(self) -> None: ...


class Link(Residing):
    """What one stand-in has handed out that Python could change in place."""

    def __init__(self, cores: Cores, env: int, core: Any) -> None:
        self.cores, self.env, self._own = cores, env, vars(core)
        self._lent: dict[str, tuple[Any, Any]] = {}
        self.is_python = False
        """The object has its own class back, and the kernel's env is no longer in use."""

    @property
    def is_patched(self) -> bool:
        """Whether the object has been given a method of its own, which C would not call."""
        return not self._own.keys().isdisjoint(("step", "reset", "render"))

    def step_down(self, core: Any) -> None:
        """Gives the object its own class back, with its own attributes as they were left."""
        if not self.is_python:
            del self._own[_LINK]
            core.__class__ = type(core).__base__
            self.is_python = True

    def become_python(self, core: Any) -> None:
        """Steps down with the kernel's state, or raises `BeyondKernelError`."""
        objects, generator = self.cores.backend.objects, self._own.get(internals.GENERATOR)
        if self.is_python:
            return
        if not objects.can_fill(self.env):
            objects.fill_core(self.env, core)
        self.push()
        self.step_down(core)
        objects.fill_core(self.env, core)
        if generator is not None:  # a wrapper may hold it
            self._own[internals.GENERATOR] = generator

    def generator(self) -> Any:
        if self._own.get(internals.GENERATOR) is None:
            self._own[internals.GENERATOR] = self.cores.backend.generators.get(self.env)
        return self._own[internals.GENERATOR]

    def read(self, name: str) -> Any:
        if name in self._lent:
            return self._lent[name][0]
        (value,) = self.cores.backend.attributes.call([self.env], name, (), {})
        if isinstance(value, np.ndarray | list):
            self.lend(name, value)
        return value

    def lend(self, name: str, value: Any) -> None:
        self._lent[name] = value, copy.deepcopy(value)

    def write(self, name: str, value: Any) -> None:
        self._lent.pop(name, None)
        self.cores.backend.attributes.set([self.env], name, [value])

    def push(self) -> None:
        """Before the kernel goes on."""
        backend = self.cores.backend
        if self.is_python:
            return
        if (generator := self._own.get(internals.GENERATOR)) is not None:
            backend.memory.arrays["rng"][self.env] = backend.generators.encode(generator)
        lent, self._lent = self._lent, {}
        for name, (value, before) in lent.items():
            if np.asarray(value).tobytes() != np.asarray(before).tobytes():
                self.write(name, value)

    def pull(self) -> None:
        """After the kernel has gone on."""
        self._lent = {}
        if not self.is_python and (generator := self._own.get(internals.GENERATOR)) is not None:
            generator.bit_generator.state = self.cores.backend.generators.get(
                self.env
            ).bit_generator.state


def _or_python(method: Callable[..., Any], instead: Callable[..., Any]) -> Callable[..., Any]:
    """What is beyond the kernel is done by the object itself, if it can take the kernel's state.

    It then stays a Python env for good.
    """

    def guarded(core: Any, *args: Any, **kwargs: Any) -> Any:
        if (link := vars(core).get(_LINK)) is None:  # the caller has kept a bound method
            return instead(core, *args, **kwargs)
        try:
            return method(core, *args, **kwargs)
        except BeyondKernelError as error:
            backend = link.cores.backend
            if backend.options.backend != "auto" or not backend.objects.can_fill(link.env):
                # An `AttributeError` would have `set_wrapper_attr` set the name somewhere else.
                raise (
                    NoKernelError(str(error)) if isinstance(error, AttributeError) else error
                ) from None
        link.become_python(core)
        return instead(core, *args, **kwargs)

    return guarded


def _step(core: Any, action: Any) -> Any:
    link = link_of(core)
    link.push()
    result = link.cores.step(link.env, action)
    link.pull()
    if name := link.cores.backend.blueprint.twin.observed:
        link.lend(name, result[0])
    return result


def _reset(core: Any, *, seed: Any = None, options: Any = None) -> Any:
    link = link_of(core)
    link.push()
    result = link.cores.reset(link.env, seed, options)
    if seed is not None:
        vars(core)[internals.GENERATOR] = None
    link.pull()
    return result


def _render(core: Any) -> Any:
    link = link_of(core)
    if core.render_mode is None:  # though another env has one
        return super(type(core), core).render()
    link.push()
    return link.cores.render(link.env)


def _set_generator(core: Any, generator: Any) -> None:
    link_of(core).write("np_random", generator)
    vars(core)[internals.GENERATOR] = generator


def _seed(core: Any) -> int:
    link = link_of(core)
    return link.cores.backend.generators.seed_of(link.env)


def _no_copy(core: Any, protocol: Any) -> None:
    raise NoKernelError('An env that runs as a kernel cannot be copied. Pass backend="python".')


def _python_copy(core: Any, protocol: Any) -> Any:
    """A copy is a Python env. As in Gymnasium, that of an `EzPickle` starts anew."""
    link, kind = link_of(core), type(core).__base__
    assert kind is not None
    clone: Any = object.__new__(kind)
    vars(clone).update({name: each for name, each in vars(core).items() if name != _LINK})
    if not isinstance(core, gymnasium.utils.EzPickle):
        if not link.cores.backend.objects.can_fill(link.env):
            _no_copy(core, protocol)
        link.push()
        link.cores.backend.objects.fill_core(link.env, clone)
    return object.__new__, (kind,), clone.__reduce_ex__(2)[2]


def stands_in(core: Any) -> bool:
    return _LINK in vars(core)


def link_of(core: Any) -> Link:
    link: Link = vars(core)[_LINK]
    return link


def _lack(name: str, core: Any, value: Any = None) -> None:
    kernel = link_of(core).cores.backend.blueprint.name
    raise NoKernelError(f'The {kernel} kernel cannot serve `{name}`. Pass backend="python".')


def _setter(name: str, write: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    return _or_python(write, lambda core, value: setattr(core, name, value))


def _served(name: str) -> property:
    write = _setter(name, lambda core, value: link_of(core).write(name, value))
    return property(lambda core: link_of(core).read(name), write)


class _Owner:
    """Stands for an object of the env's whose methods the kernel has. It can be kept."""

    def __init__(self, core: Any, name: str) -> None:
        self.__core, self.__name = core, name

    def __getattr__(self, name: str) -> Any:
        core, path = self.__core, f"{self.__name}.{name}"
        if _LINK not in vars(core) or name.startswith("__"):
            return getattr(vars(core)[self.__name], name)
        link, original = link_of(core), operator.attrgetter(path)
        backend = link.cores.backend
        if not (method := backend.blueprint.twin.methods.get(path)):
            return _or_python(functools.partial(_lack, path), original)(core)

        def serve(core: Any, *args: Any, **kwargs: Any) -> Any:
            if not backend.has_reset[link.env]:
                _lack(path, core)
            return method(backend.attributes.fields(link.env), *args, **kwargs)

        def in_python(core: Any, *args: Any, **kwargs: Any) -> Any:
            return original(core)(*args, **kwargs)

        either = _or_python(serve, in_python)
        return lambda *args, **kwargs: (in_python if link.is_python else either)(
            core, *args, **kwargs
        )

    __reduce_ex__ = _no_copy  # type: ignore[assignment]


def _owner(name: str) -> property:
    return property(lambda core: _Owner(core, name), _setter(name, functools.partial(_lack, name)))


def _missing(name: str) -> property:
    lack = functools.partial(_lack, name)
    return property(_or_python(lack, operator.attrgetter(name)), _setter(name, lack))


@functools.cache
def _subclass(
    kind: Any,
    served: frozenset[str],
    owners: frozenset[str],
    missing: frozenset[str],
    static: frozenset[str],
) -> type:
    def set_attribute(core: Any, name: str, value: Any) -> None:
        if name in static:
            _setter(name, functools.partial(_lack, name))(core, value)
        else:
            kind.__setattr__(core, name, value)

    generator = property(
        lambda core: link_of(core).generator(), _setter("np_random", _set_generator)
    )
    members = {
        **{name: _served(name) for name in served},
        **{name: _owner(name) for name in owners},
        **{name: _missing(name) for name in missing},
        **dict.fromkeys(("np_random", internals.GENERATOR), generator),
        **dict.fromkeys(("np_random_seed", internals.SEED), property(_seed)),
        "step": _or_python(_step, kind.step),
        "reset": _or_python(_reset, kind.reset),
        "render": _render,
        "close": lambda core: link_of(core).cores.backend._renderer.close(),
        "__setattr__": set_attribute,
        "__reduce_ex__": _python_copy,
        "__module__": kind.__module__,
        "__qualname__": kind.__qualname__,
        "__slots__": (),
    }
    return type(kind.__name__, (kind,), members)


def stand_in(backend: KernelBackend, cores: list[Any]) -> list[Link]:
    """Makes each object a front for the backend's env of the same index."""
    blueprint, runner = backend.blueprint, Cores(backend)
    kind: Any = type(cores[0])
    twin, kernel = blueprint.twin, blueprint.kernel
    names = {*twin.attributes, *kernel.params.by_name, *kernel.state.by_name}
    names |= sources.own_names(twin.entry_point) if blueprint.has_twin else set()
    keepers = {name: keeper_of(blueprint, kind, name) for name in names}
    served, missing = (frozenset(n for n in names if keepers[n] == k) for k in ("kernel", "nobody"))
    for env, core in enumerate(cores):
        vars(core).pop("reset", None)  # which would have given it a kernel of its own
        vars(core)[_LINK] = Link(runner, env, core)
        core.__class__ = _subclass(kind, served, twin.method_owners, missing, twin.static)
    return [link_of(core) for core in cores]
