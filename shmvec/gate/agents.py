"""The gate's way in for envs with several agents.

As for other envs, a `Surveyor` compares each with a stock one from the same arguments.
"""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec import oracle
from shmvec.agents import joint
from shmvec.agents.roster import Roster
from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.kernel.generators import Generators
from shmvec.backends.kernel.joint import JointKernelBackend
from shmvec.envs import catalogue
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.gate import Choice, code, machine, successor, values
from shmvec.kernels.abi import library, teams
from shmvec.kernels.blueprint import Blueprint, EnvPlan
from shmvec.kernels.joint_twin import JointTwin
from shmvec.options import Options

_INNER = ("env", "aec_env")
_BY_THEIR_TEXT = ("pygame",)


@dataclass
class Survey:
    entry_point: str
    plan: EnvPlan
    modules: tuple[str, ...]
    """Those of its wrappers and of their bases."""
    owned: list[tuple[int, int]]
    """The process and identity of each object that stepping may change."""


class Surveyor:
    """For envs that have all been built. Gives a sentence for one that must stay in Python."""

    def __init__(self) -> None:
        self._models: dict[str, tuple[list[Any], Mapping[str, Any]]] = {}

    def __call__(self, env: Any) -> Survey | str:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the factory has given them once
                return self._survey(list(joint.layers(env.env)))
        except NoKernelError as refusal:
            return str(refusal)
        except Exception as error:  # an env that cannot be understood is one that must stay
            return f"The env could not be compared with a stock one ({error!r})."

    def _survey(self, layers: list[Any]) -> Survey:
        core, kind = layers[-1], type(layers[-1])
        twin = catalogue.joint_twins().get(f"{kind.__module__}:{kind.__qualname__}")
        if twin is None or kind is not getattr(sys.modules[twin.module], twin.class_name):
            raise NoKernelError(f"There is no kernel for {kind.__module__}.{kind.__qualname__}.")
        kwargs = twin.recover(core)
        if not values.is_data(kwargs):
            raise NoKernelError("The env's arguments are not plain data.")
        if kwargs["render_mode"] not in (None, "rgb_array"):
            raise NoKernelError(f"The render mode {kwargs['render_mode']!r} needs Python envs.")
        plan = EnvPlan(kwargs, twin.arguments(**kwargs), None)
        key = repr((twin.entry_point, kwargs))
        if key not in self._models:
            code.require_stock(twin)
            # It is never closed, which would shut a display that the caller has open.
            model = list(joint.layers(twin.build(**kwargs)))
            wrappers = tuple(_full_name(type(layer)) for layer in model[:-1])
            code.require_unpatched(_wrapper_modules(model), wrappers)
            self._models[key] = model, twin.comparable(model[-1])
        model, episode = self._models[key]

        _compare_layers(twin, model, episode, layers)
        modules = _wrapper_modules(layers)
        Generators.encode(core.np_random)  # a pickle of it would hide a subclass
        plan.attributes["np_random"] = core.np_random
        owned = (core, core.np_random.bit_generator, *twin.owned(core))
        return Survey(twin.entry_point, plan, modules, [(os.getpid(), id(each)) for each in owned])


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _wrapper_modules(layers: Sequence[Any]) -> tuple[str, ...]:
    bases = (base for layer in layers[:-1] for base in type(layer).__mro__)
    return tuple(sorted({base.__module__ for base in bases} - {"builtins", "typing"}))


def _compare_layers(
    twin: JointTwin, model: Sequence[Any], episode: Mapping[str, Any], layers: Sequence[Any]
) -> None:
    stock = [type(layer) for layer in model]
    if extra := [type(layer).__name__ for layer in layers if type(layer) not in stock]:
        raise NoKernelError(f"The wrapper {extra[0]} needs Python envs.")
    if [type(layer) for layer in layers] != stock:
        raise NoKernelError("The kernel stands only for the env that `parallel_env` makes.")
    for ours, theirs in zip(model, layers, strict=True):
        expected, found = dict(vars(ours)), dict(vars(theirs))
        if theirs is layers[-1]:
            expected.update(episode)
            found.update(twin.comparable(theirs))
        graphs = _Graphs(twin.package)
        for name in sorted({*expected, *found} - twin.inert - {*_INNER}):
            if name not in expected or name not in found:
                raise NoKernelError(f"The env's `{name}` has been added or deleted.")
            if not graphs.alike(expected[name], found[name]):
                raise NoKernelError(
                    f"The env's `{name}` has been changed, and a kernel cannot follow."
                )


class _Graphs:
    """Compares objects of a package by their attributes, and by which of them are one object."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._partners: dict[int, int] = {}

    def alike(self, model: Any, value: Any) -> bool:
        kind = type(model)
        if kind is not type(value):
            return False
        if kind is list:
            return len(model) == len(value) and all(map(self.alike, model, value))
        if kind is np.random.Generator:
            return values.alike(model.bit_generator.state, value.bit_generator.state)
        if kind.__module__.partition(".")[0] != self._package:
            return values.alike(model, value, _BY_THEIR_TEXT)
        if id(model) in self._partners or id(value) in self._partners:
            return self._partners.get(id(model)) == id(value)
        self._partners.update({id(model): id(value), id(value): id(model)})
        ours, theirs = vars(model), vars(value)
        return ours.keys() == theirs.keys() and all(self.alike(ours[k], theirs[k]) for k in ours)


def stands_for_all(survey: Survey, maker: Any) -> bool:
    """Whether the function that made the surveyed env is its package's, which makes all alike."""
    return maker is catalogue.joint_twins()[survey.entry_point].build


def admit(surveys: Sequence[Survey | str], model: joint.JointEnv, options: Options) -> Choice:
    """There is a survey for each env, or one for all. `model` has their spaces and metadata."""
    found = []
    for env, each in enumerate(surveys):
        if isinstance(each, str):
            raise NoKernelError(each if env == 0 else f"Env {env}: {each}")
        found.append(each)
    first, twin = found[0], catalogue.joint_twins()[found[0].entry_point]
    _require_one_batch(twin, found)
    if len(found) < options.num_envs:  # each gets a generator of its own
        first.plan.attributes.clear()
    blueprint = Blueprint(
        twin.ids[0], library.built_in(twin.kernel), twin, [each.plan for each in found]
    )
    caveat = machine.require_same(blueprint, _trial, first.modules)
    kernel = JointKernelBackend(blueprint, options)
    spaces = kernel.single_observation_space, kernel.single_action_space
    if spaces != (model.observation_space, model.action_space):
        kernel.close(0)
        raise NoKernelError("The spaces are not the stock env's.")
    kernel.metadata = dict(model.metadata)
    reason = f"The factories build a stock {blueprint.name}. {caveat or ''}".strip()
    return Choice(kernel, reason, successor.python_workers if options.backend == "auto" else None)


def _require_one_batch(twin: JointTwin, surveys: Sequence[Survey]) -> None:
    first, owners = surveys[0], dict[tuple[int, int], int]()
    for env, each in enumerate(surveys):
        if each.entry_point != first.entry_point:
            raise NoKernelError(f"Envs 0 and {env} are of different classes.")
        for name, value in first.plan.kwargs.items():
            own = each.plan.kwargs[name]
            if (own is None) != (value is None) or (name not in twin.adjustable and own != value):
                raise NoKernelError(f"Envs 0 and {env} differ in `{name}`.")
        for identity in each.owned:
            if (owner := owners.setdefault(identity, env)) != env:
                raise NoKernelError(f"Envs {owner} and {env} share a generator or their state.")


def _trial(kernel: library.Kernel, twin: Any, mode: str | None, given: Mapping[str, Any]) -> None:
    count = twin.trial.num_envs
    theirs = oracle.Oracle([lambda: joint.JointEnv(twin.build(**given))] * count)
    kwargs = twin.recover(theirs.envs[0].unwrapped)
    plan = EnvPlan(kwargs, twin.arguments(**kwargs), None)
    blueprint = Blueprint(twin.ids[0], kernel, twin, [plan])
    ours = SharedVectorEnv(JointKernelBackend(blueprint, Options(count, num_workers=0)), "")
    oracle.compare(ours, theirs, steps=twin.trial.steps)


def users_kernel(blueprint: Blueprint, options: Options) -> tuple[Backend, Roster]:
    if not blueprint.has_agents:
        raise TypeError(f"{blueprint.name} has one agent. Use shmvec.make_vec.")
    backend = KernelBackend(blueprint, options)
    return backend, teams.roster_of(backend.configuration)
