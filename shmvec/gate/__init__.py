"""The one place that decides whether a kernel may stand in for Python envs.

It allows only what it knows, checks this machine, and says why. Each way in gives the kernel
backend and a sentence for `backend_reason`, or raises `NoKernelError` with one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.envs.catalogue import Wrapper
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import Successor
from shmvec.gate import by_id, live, machine, successor
from shmvec.gate.layers import peel
from shmvec.gate.live import Survey, Surveyor, survey
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options

__all__ = ["Choice", "Survey", "Surveyor", "admit_envs", "admit_id", "peel", "survey"]

_SPACES = ("single_observation_space", "single_action_space", "observation_space", "action_space")


class Choice(NamedTuple):
    """The arguments of a vector env."""

    backend: Backend
    reason: str
    successor: Successor | None = None


def admit_id(
    spec: EnvSpec, wrappers: Sequence[Wrapper], kwargs: dict[str, Any], options: Options
) -> Choice:
    """For the envs that `gymnasium.make(spec, **kwargs)` would build, under the wrappers."""
    blueprint = by_id.blueprint(spec, options.num_envs, wrappers, kwargs)
    if not blueprint.prebuilt and blueprint.has_agents:
        raise TypeError(f"{spec.id} has several agents. Use shmvec.pettingzoo.make_vec.")
    return _admit(blueprint, options, f"{spec.id} has a kernel.")


def admit_envs(surveys: Sequence[Survey | str], options: Options, python: Any) -> Choice:
    """For envs that factories have built. `python` has their vector env's spaces and metadata."""
    blueprint = live.blueprint(surveys)
    try:
        choice = _admit(blueprint, options, f"The factories build a stock {blueprint.name}.")
    except NoKernelError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise NoKernelError(f"The kernel cannot take the envs over: {error}") from error
    kernel = choice.backend
    if any(getattr(kernel, name) != getattr(python, name) for name in _SPACES):
        kernel.close(0)
        raise NoKernelError("The spaces are not the stock env's.")
    for name in (*_SPACES, "metadata"):  # a factory may have seeded the spaces
        setattr(kernel, name, getattr(python, name))
    return choice


def _admit(blueprint: Blueprint, options: Options, reason: str) -> Choice:
    caveat = machine.require_same(blueprint) if blueprint.has_twin else None
    heir = successor.python_workers if blueprint.has_twin and options.backend == "auto" else None
    reason = f"{reason} {caveat}" if caveat else reason
    return Choice(KernelBackend(blueprint, options), reason, heir)
