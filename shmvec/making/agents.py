"""Chooses the backend for envs with several agents."""

import contextlib
import dataclasses
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium

from shmvec.agents import joint
from shmvec.backends.python import sizes
from shmvec.backends.python.backend import PythonBackend
from shmvec.envs import catalogue
from shmvec.errors import NoKernelError, add_note
from shmvec.front.agents import Agents
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.gate import Choice, by_id
from shmvec.gate import agents as agents_gate
from shmvec.making.specs import find_spec
from shmvec.options import Options
from shmvec.transport import host

Factory = Callable[[], Any]


def from_factories(factories: Sequence[Factory], options: Options, maker: Any = None) -> Agents:
    """`maker` is the function that all factories call with the same arguments, if known."""
    reason = 'backend="python" was asked for.' if options.backend == "python" else None
    try:  # in the caller, so that forked workers inherit the imports
        first = joint.build(factories[0], 0)
    except Exception as error:
        add_note(error, "Raised by env 0, while it was built.")
        raise
    with contextlib.closing(first):
        survey = reason or agents_gate.Surveyor()(first)
    if options.same_step and not all(team.stacked for team in first.roster.teams):
        raise ValueError("Same-step autoreset needs agents whose spaces have a fixed size.")
    joint_options = dataclasses.replace(options, final_obs="dense")
    choice = _choose(factories, first, survey, maker or _only_maker(factories), joint_options)
    return Agents(SharedVectorEnv(*choice), first.roster, options.final_obs == "dense")


def _only_maker(factories: Sequence[Factory]) -> Any:
    first = factories[0]
    if any(each is not first for each in factories):
        return None
    return first.func if type(first) is partial else first


def _choose(
    factories: Sequence[Factory],
    first: joint.JointEnv,
    survey: agents_gate.Survey | str,
    maker: Any,
    options: Options,
) -> Choice:
    def python_envs(surveyor: Any) -> PythonBackend:
        each = [partial(joint.build, own, i, first.roster) for i, own in enumerate(factories)]
        workers = options.num_workers
        if workers is None:
            workers = min(options.num_envs, host.usable_cores())
        return PythonBackend(each, options, workers, survey=surveyor, own_streams=True)

    with contextlib.ExitStack() as on_leaving:
        python = None
        try:
            if isinstance(survey, str):
                raise NoKernelError(survey)
            if agents_gate.stands_for_all(survey, maker):
                return agents_gate.admit([survey], first, options)
            python = python_envs(agents_gate.Surveyor())
            on_leaving.callback(python.close, None)
            return agents_gate.admit(python.surveys, first, options)
        except NoKernelError as refusal:
            if options.backend == "kernel":
                raise
            reason = str(refusal)
        on_leaving.pop_all()
    return Choice((python or python_envs(None)).opened(), reason)


def from_id(id: str, kwargs: dict[str, Any], options: Options) -> Agents:
    if not isinstance(id, str):
        raise TypeError(f"`id` must be a string, not {id!r}.")
    module, _, name = id.rpartition(":")
    homes = (twin.package for twin in catalogue.joint_twins().values() if name in twin.ids)
    if module := module or next(homes, ""):
        importlib.import_module(module)
    if not catalogue.user_kernel(name):
        if name in gymnasium.registry:
            raise TypeError(f"{name} has one agent. Use shmvec.make_vec.")
        sizes.check_count(options.num_envs)
        factories = [partial(registered, module, name, kwargs)] * options.num_envs
        return from_factories(factories, options, _spec_of(name)[1].entry_point)
    if options.backend == "python":
        raise NoKernelError(
            f"{name} is a kernel. For Python envs, give ParallelVectorEnv factories."
        )
    blueprint = by_id.blueprint(find_spec(name), options.num_envs, (), kwargs)
    backend, roster = agents_gate.users_kernel(
        blueprint, dataclasses.replace(options, final_obs="dense")
    )
    core = SharedVectorEnv(backend, f"{name} has a kernel.")
    return Agents(core, roster, options.final_obs == "dense")


def registered(module: str, id: str, kwargs: dict[str, Any]) -> Any:
    if module:
        importlib.import_module(module)
    kind, spec = _spec_of(id)
    return importlib.import_module("pettingzoo").make(kind, spec, **kwargs)


def _spec_of(id: str) -> tuple[str, Any]:
    """That of a parallel env if PettingZoo's registry has one, or else of a turn-based one."""
    try:
        import pettingzoo
        from pettingzoo.env_registry.exceptions import PettingZooRegistryError
    except ImportError as error:
        raise ValueError(
            f"No kernel has the id {id}, and no PettingZoo with a registry is installed."
        ) from error
    try:
        return "parallel", pettingzoo.spec("parallel", id)
    except PettingZooRegistryError:
        return "aec", pettingzoo.spec("aec", id)
