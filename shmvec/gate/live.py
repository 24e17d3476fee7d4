"""Looks at envs that a user's factories have built.

`survey` runs beside each env. It builds a stock env from the same arguments and lists how the two
differ. Whatever the kernel cannot take over keeps the Python envs.
"""

import copy
import dataclasses
import operator
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import common

from shmvec import internals
from shmvec.backends.kernel.generators import Generators
from shmvec.envs import catalogue
from shmvec.errors import NoKernelError
from shmvec.gate import arguments, code, layers, shells, values
from shmvec.kernels import sources
from shmvec.kernels.abi import library
from shmvec.kernels.blueprint import Blueprint, EnvPlan, Statistics
from shmvec.kernels.twin import Twin
from shmvec.wrapping import layers_of

Env = gymnasium.Env[Any, Any]
Model = Callable[[type, dict[str, Any]], dict[str, Any]]
"""Gives the attributes of a stock env of a class, built from these arguments."""
_HANDLED = {
    "spec",
    "render_mode",
    internals.GENERATOR,
    internals.SEED,
    internals.EZPICKLE_ARGS,
    internals.EZPICKLE_KWARGS,
}


@dataclass
class Survey:
    """One env, as a kernel would need it."""

    entry_point: str
    """Or the id of a user's kernel."""
    plan: EnvPlan
    render_mode: str | None
    statistics: Statistics | None
    owned: list[tuple[int, int]]
    """The process and identity of each object that stepping may change."""


@dataclass(frozen=True)
class Wrapped:
    """An env for the translator: a user's own, or a kernel's under other wrappers."""


Finding = Survey | Wrapped | str
"""The string is the reason, in a sentence, why the env must stay in Python."""
Verdicts = dict[tuple[type, ...], Wrapped | str]
"""For users' own envs, by their layers: what the translator has made of the first of them."""
_translatable: weakref.WeakSet[type] = weakref.WeakSet()


class NeedsTranslationError(NoKernelError):
    """The kernel cannot stand for the envs' wrappers. The translator needs the objects."""


def survey(env: Env, verdicts: Verdicts | None = None) -> Finding:
    return Surveyor(verdicts)(env)


def translates_own_envs() -> bool:
    """`SHMVEC_OWN_ENVS=python` keeps such envs in Python, in a program that cannot be edited."""
    chosen = os.environ.get("SHMVEC_OWN_ENVS") or "auto"
    if chosen not in ("auto", "python"):
        raise ValueError(f"SHMVEC_OWN_ENVS is {chosen!r}, and may be auto or python.")
    return chosen == "auto"


def is_users_own(core: Any) -> bool:
    """Whether no kernel has been written for its class, and the translator is to try."""
    kind = type(core)
    name = f"{kind.__module__}:{kind.__qualname__}"
    return kind is not shells.KernelEnv and not catalogue.twin_at(name) and translates_own_envs()


def survey_each(envs: Sequence[Env]) -> list[Finding]:
    """For envs that have all been built, so that one search for patches serves them all."""
    return list(map(Surveyor(), envs))


class Surveyor:
    """`survey`, for many envs. Work for one env is not repeated for the next that is like it.

    The search for patches is repeated only if the env's module or classes have changed, so a last
    `survey` must follow.
    """

    def __init__(self, verdicts: Verdicts | None = None) -> None:
        self._verdicts = {} if verdicts is None else verdicts
        self._latest_model: tuple[type, dict[str, Any], dict[str, Any]] | None = None
        self._plain: tuple[list[Any], Survey] | None = None
        self._checked: list[Any] = []

    def __call__(self, env: Env) -> Finding:
        stack = layers_of(env)
        if is_users_own(stack[-1]):
            if (kinds := tuple(map(type, stack))) not in self._verdicts:
                self._verdicts[kinds] = _verdict(env, kinds[-1])
            return self._verdicts[kinds]
        found = self._attempt(env)
        if isinstance(found, str) and isinstance(env, gymnasium.Wrapper):
            core = self._attempt(layers_of(env)[-1])
            return core if isinstance(core, str) else Wrapped()
        return found

    def _attempt(self, env: Env) -> Survey | str:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the factory has given them once
                return self._survey(env)
        except NoKernelError as refusal:
            return str(refusal)
        except Exception as error:  # an env that cannot be understood is one that must stay
            return f"The env could not be compared with a stock one ({error!r})."

    def _survey(self, env: Env) -> Survey:
        *wrappers, core = stack = layers_of(env)
        kind = type(core)
        if kind is shells.KernelEnv:
            return self._survey_shell(env, stack)
        twin = catalogue.twin_at(f"{kind.__module__}:{kind.__qualname__}")
        if twin is None or kind is not getattr(sys.modules[twin.module], twin.class_name):
            raise NoKernelError(f"There is no kernel for {kind.__qualname__}.")
        self._require_stock(twin, stack)
        if self._plain and _repeats(twin, self._plain[0], stack):
            return dataclasses.replace(self._plain[1], owned=[(os.getpid(), id(core))])
        plan = _plan(twin, core, self._model)
        statistics = layers.read(twin, wrappers[::-1], plan)
        state = {*library.built_in(twin.kernel).state.by_name, *twin.attributes}
        if not any(type(each) is common.OrderEnforcing for each in wrappers):
            plan.has_reset |= not state.isdisjoint(plan.attributes)  # only the env's state tells
            plan.has_reset |= bool(twin.adopt)  # an engine's always has one
        plan.spec = env.spec
        plan.constants = {
            name: getattr(env, name) for name in ("action_space", "observation_space")
        }
        owned = [(os.getpid(), each) for each in (id(core), *_owned(plan, {*state, "np_random"}))]
        plan = cloudpickle.loads(cloudpickle.dumps(plan))
        found = Survey(twin.entry_point, plan, core.render_mode, statistics, owned)
        self._plain = None if plan.attributes else (stack, found)
        return found

    def _survey_shell(self, env: Env, stack: list[Any]) -> Survey:
        """Of a user's kernel from `shmvec.make`."""
        core = stack[-1]
        source, plan = shells.plan_of(core)
        if self._plain and _repeats(source.twin, self._plain[0], stack):
            return dataclasses.replace(self._plain[1], owned=[(os.getpid(), id(core))])
        changes, plan.attributes = plan.attributes, {}
        for name in changes.keys() - _HANDLED - _armed(core):
            plan.attributes[name] = layers.users_own(name, changes[name])
        _take_generator(core, plan)
        statistics = layers.read(source.twin, stack[-2::-1], plan)
        plan.spec, owned = env.spec, [(os.getpid(), id(core))]
        plan = cloudpickle.loads(cloudpickle.dumps(plan))
        found = Survey(source.name, plan, core.render_mode, statistics, owned)
        self._plain = None if plan.attributes else (stack, found)
        return found

    def _require_stock(self, twin: Twin, objects: Sequence[Any]) -> None:
        classes = {base: None for each in objects for base in type(each).__mro__[:-1]}
        members: list[Any] = []
        for each in (sys.modules[twin.module], *classes):
            members += vars(each).values()
        if len(members) != len(self._checked) or any(map(operator.is_not, members, self._checked)):
            code.require_stock(twin)
            self._checked = members

    def _model(self, kind: type, kwargs: dict[str, Any]) -> dict[str, Any]:
        latest = self._latest_model
        if not (latest and latest[0] is kind and values.alike(latest[1], kwargs)):
            model = vars(kind(**copy.deepcopy(kwargs)))
            self._latest_model = latest = kind, copy.deepcopy(kwargs), model
        return latest[2]


def _verdict(env: Env, kind: type) -> Wrapped | str:
    """Tries one env, so that no more are built in the caller if they have to stay in Python."""
    from shmvec.translate import own_envs, translate

    try:
        if kind not in _translatable:
            translate([env], own_envs.blueprint_for([env]))
            _translatable.add(kind)
    except NoKernelError as refusal:
        return f"There is no kernel for {kind.__qualname__}, and it is not translated. {refusal}"
    return Wrapped()


def blueprint(surveys: Sequence[Finding]) -> Blueprint:
    """Raises `NoKernelError` unless one kernel stands for all of the envs."""
    found = []
    for env, each in enumerate(surveys):
        if isinstance(each, str):
            raise NoKernelError(each if env == 0 else f"Env {env}: {each}")
        found += [each] if isinstance(each, Survey) else []
    if len(found) < len(surveys) or len({(e.statistics, e.render_mode) for e in found}) > 1:
        raise NeedsTranslationError("The envs differ in their render modes or their wrappers.")
    first, owners = found[0], dict[tuple[int, int], int]()
    for env, each in enumerate(found):
        if each.entry_point != first.entry_point:
            raise NoKernelError(f"Envs 0 and {env} differ in their class.")
        for identity in each.owned:
            if (owner := owners.setdefault(identity, env)) != env:
                raise NoKernelError(f"Envs {owner} and {env} share a generator or their state.")
    stock = catalogue.twin_at(first.entry_point)
    users: Any = None if stock else _users_kernel(first.entry_point)
    twin = stock or users.twin
    name = first.plan.spec.id if first.plan.spec else twin.class_name
    arguments.check_render_mode(name, twin, first.render_mode)
    plans = [each.plan for each in found]
    if first.plan.seed is None and all(plan is first.plan for plan in plans):
        del plans[1:]
    kernel = users or library.built_in(twin.kernel)
    traits = dict.fromkeys(("has_twin", "trusted", "prebuilt"), not users)
    return Blueprint(name, kernel, twin, plans, first.render_mode, first.statistics, **traits)


def _users_kernel(id: str) -> Any:
    if kernel := catalogue.user_kernel(id):
        return kernel
    raise NoKernelError(f"{id} has been registered only in the workers.")


def _armed(core: Any) -> set[str]:
    return {"reset"} if type(vars(core).get("reset")) is shells.FirstReset else set()


def _repeats(twin: Twin, earlier: Sequence[Any], stack: Sequence[Any]) -> bool:
    """Whether two envs are alike in every layer, and no space of theirs has been seeded."""
    if list(map(type, earlier)) != list(map(type, stack)):
        return False
    for model, own in zip(map(vars, earlier), map(vars, stack), strict=True):
        if model.keys() != own.keys():
            return False
        for name in own.keys() - twin.inert - {"env"}:
            pair = model[name], own[name]
            if pair[0] is pair[1] and type(pair[0]) in values.ATOMS:
                continue
            if type(pair[0]) is type(pair[1]) is shells.FirstReset:
                pair = pair[0].kwargs, pair[1].kwargs
            if name == internals.CACHED_SPEC and pair[1] is None:
                continue
            if type(pair[0]) is type(pair[1]) is EnvSpec:
                pair = vars(pair[0]), vars(pair[1])
            if not values.alike(*pair, twin.libraries) or any(map(values.is_seeded, pair)):
                return False
    return True


def _owned(plan: EnvPlan, changing: set[str]) -> list[int]:
    """The kernel gets a copy of what stepping changes, so no second name may refer to that."""
    every = list(values.changeable(list(plan.attributes.values())))
    owned = []
    for name in changing & plan.attributes.keys():
        for identity in values.changeable(plan.attributes[name]):
            if every.count(identity) > 1:
                raise NoKernelError(f"The env's `{name}` is also part of another attribute.")
            owned.append(identity)
    return owned


def _plan(twin: Twin, core: Any, model_of: Model) -> EnvPlan:
    given = core.reset.kwargs if _armed(core) else core.spec.kwargs if core.spec else {}
    kwargs = {**given, **twin.recover(core)}
    kwargs.pop("render_mode", None)
    plan = EnvPlan(kwargs, arguments.fields_for(twin.class_name, twin, kwargs), None)
    model = model_of(type(core), kwargs)
    kernel = library.built_in(twin.kernel)
    fields = {**kernel.params.by_name, **kernel.state.by_name}
    settable = {name for name, field in fields.items() if not (field.hidden or field.read_only)}
    settable -= twin.attributes.keys()
    settable |= {name for name, attribute in twin.attributes.items() if attribute.write}

    if missing := model.keys() - vars(core).keys():
        raise NoKernelError(f"The env's `{min(missing)}` has been deleted.")
    if twin.adopt:
        plan.fields = {**plan.fields, **twin.adopt(core, model)}
    for name, value in vars(core).items():
        if any(name in each for each in (_HANDLED, twin.inert, twin.engine_objects, _armed(core))):
            continue
        if name in model and values.alike(model[name], value, twin.libraries):
            continue
        if name not in settable and (name in model or name in sources.own_names(twin.entry_point)):
            raise NoKernelError(f"The env's `{name}` has been changed, and a kernel cannot follow.")
        if name in settable and not values.is_data(value):
            raise NoKernelError(f"The env's `{name}` is a {type(value).__name__}, not plain data.")
        plan.attributes[name] = value if name in settable else layers.users_own(name, value)
    _take_generator(core, plan)
    return plan


def _take_generator(core: Any, plan: EnvPlan) -> None:
    if (generator := getattr(core, internals.GENERATOR)) is not None:
        Generators.encode(generator)  # a pickle of it would hide a subclass
        plan.attributes["np_random"], plan.seed = generator, getattr(core, internals.SEED)
        if type(plan.seed) not in (int, type(None)):
            raise NoKernelError(f"The env's seed is a {type(plan.seed).__name__}, not an int.")
