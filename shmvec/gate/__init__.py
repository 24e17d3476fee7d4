"""The one place that decides whether a kernel may stand in for Python envs.

It allows only what it knows, checks this machine, and says why. Each way in gives the kernel
backend and a sentence for `backend_reason`, or raises `NoKernelError` with one.
"""

from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.envs.catalogue import Wrapper
from shmvec.errors import NoKernelError
from shmvec.gate import by_id, live, machine
from shmvec.gate.layers import peel
from shmvec.gate.live import Survey, Surveyor, survey
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options

__all__ = ["Survey", "Surveyor", "admit_envs", "admit_id", "peel", "survey"]

_SPACES = ("single_observation_space", "single_action_space", "observation_space", "action_space")


def admit_id(
    spec: EnvSpec, wrappers: Sequence[Wrapper], kwargs: dict[str, Any], options: Options
) -> tuple[Backend, str]:
    """For the envs that `gymnasium.make(spec, **kwargs)` would build, under the wrappers."""
    blueprint = by_id.blueprint(spec, options.num_envs, wrappers, kwargs)
    return _admit(blueprint, options, f"{spec.id} has a kernel.")


def admit_envs(
    surveys: Sequence[Survey | str], options: Options, python: Any
) -> tuple[Backend, str]:
    """For envs that factories have built. `python` has their vector env's spaces and metadata."""
    blueprint = live.blueprint(surveys)
    try:
        kernel, reason = _admit(
            blueprint, options, f"The factories build a stock {blueprint.name}."
        )
    except NoKernelError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise NoKernelError(f"The kernel cannot take the envs over: {error}") from error
    if any(getattr(kernel, name) != getattr(python, name) for name in _SPACES):
        kernel.close(0)
        raise NoKernelError("The spaces are not the stock env's.")
    for name in (*_SPACES, "metadata"):  # a factory may have seeded the spaces
        setattr(kernel, name, getattr(python, name))
    return kernel, reason


def _admit(blueprint: Blueprint, options: Options, reason: str) -> tuple[Backend, str]:
    caveat = machine.require_same(blueprint) if blueprint.has_twin else None
    return KernelBackend(blueprint, options), f"{reason} {caveat}" if caveat else reason
