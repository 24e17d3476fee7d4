"""Chooses the backend for envs with several agents."""

import contextlib
import dataclasses
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium

from shmvec.agents import joint
from shmvec.agents.roster import Roster
from shmvec.backends.python import sizes
from shmvec.backends.python.backend import PythonBackend
from shmvec.envs import catalogue
from shmvec.errors import NoKernelError, add_note
from shmvec.front.agents import Agents
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.gate import agents as agents_gate
from shmvec.gate import by_id
from shmvec.making.specs import find_spec
from shmvec.options import Options
from shmvec.transport import host

Factory = Callable[[], Any]


def from_factories(factories: Sequence[Factory], options: Options) -> Agents:
    joint_options = dataclasses.replace(options, final_obs="dense")
    reason = 'backend="python" was asked for.' if options.backend == "python" else None
    roster, reason = _look_at_first(factories[0], reason)
    if reason and options.backend == "kernel":
        raise NoKernelError(reason)
    if options.same_step and not all(team.stacked for team in roster.teams):
        raise ValueError("Same-step autoreset needs agents whose spaces have a fixed size.")
    workers = options.num_workers
    python = PythonBackend(
        [partial(joint.build, factory, index, roster) for index, factory in enumerate(factories)],
        joint_options,
        min(options.num_envs, host.usable_cores()) if workers is None else workers,
        survey=None if reason else agents_gate.Surveyor(),
        own_streams=True,
    )
    with contextlib.ExitStack() as on_leaving:
        on_leaving.callback(python.close, None)
        if not reason:
            try:
                core = SharedVectorEnv(*agents_gate.admit(python.surveys, python))
                return Agents(core, roster, options.final_obs == "dense")
            except NoKernelError as refusal:
                if options.backend == "kernel":
                    raise
                reason = str(refusal)
        on_leaving.pop_all()
    return Agents(SharedVectorEnv(python.opened(), reason), roster, options.final_obs == "dense")


def _look_at_first(factory: Factory, reason: str | None) -> tuple[Roster, str | None]:
    """Gives the agents, and why they can have no kernel. Forked workers inherit the imports."""
    try:
        env = joint.build(factory, 0)
    except Exception as error:
        add_note(error, "Raised by env 0, while it was built.")
        raise
    with contextlib.closing(env):
        found = reason or agents_gate.Surveyor()(env)
    return env.roster, found if isinstance(found, str) else None


def from_id(id: str, kwargs: dict[str, Any], options: Options) -> Agents:
    if not isinstance(id, str):
        raise TypeError(f"`id` must be a string, not {id!r}.")
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    if not catalogue.user_kernel(name):
        if name in gymnasium.registry:
            raise TypeError(f"{name} has one agent. Use shmvec.make_vec.")
        sizes.check_count(options.num_envs)
        return from_factories(
            [partial(registered, module, name, kwargs)] * options.num_envs, options
        )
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
    """A parallel env if PettingZoo's registry has one, or else a turn-based one."""
    if module:
        importlib.import_module(module)
    try:
        import pettingzoo
        from pettingzoo.env_registry.exceptions import PettingZooRegistryError
    except ImportError as error:
        raise ValueError(
            f"No kernel has the id {id}, and no PettingZoo with a registry is installed."
        ) from error
    kind: Any = "parallel"
    try:
        pettingzoo.spec(kind, id)
    except PettingZooRegistryError:
        kind = "aec"
    return pettingzoo.make(kind, id, **kwargs)
