"""The gate's way in for envs with several agents."""

from collections.abc import Sequence
from typing import Any

from shmvec.agents.roster import Roster
from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.errors import NoKernelError
from shmvec.kernels.abi import teams
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options


def users_kernel(blueprint: Blueprint, options: Options) -> tuple[Backend, Roster]:
    if not blueprint.has_agents:
        raise TypeError(f"{blueprint.name} has one agent. Use shmvec.make_vec.")
    backend = KernelBackend(blueprint, options)
    return backend, teams.roster_of(backend.configuration)


def survey(env: Any) -> str:
    return f"There is no kernel for {env.unwrapped}."


def admit(surveys: Sequence[str], roster: Roster, options: Options) -> tuple[Backend, str]:
    raise NoKernelError(surveys[0])
