"""The one place that decides whether a kernel may stand in for Python envs.

It allows only what it knows, checks this machine, and says why. Each way in gives the kernel
backend and a sentence for `backend_reason`, or raises `NoKernelError` with one.

The translator takes about as long to import as all the rest, so it is imported where it is needed.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from shmvec.backends.base import Backend
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.kernel.stack.stand_in import stand_in
from shmvec.envs import catalogue
from shmvec.envs.catalogue import Wrapper
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import Successor
from shmvec.gate import by_id, live, machine, successor
from shmvec.gate.live import (
    Finding,
    NeedsTranslationError,
    Survey,
    Surveyor,
    Wrapped,
    survey,
    survey_each,
)
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options

__all__ = [
    "Choice",
    "Finding",
    "NeedsTranslationError",
    "Survey",
    "Surveyor",
    "Wrapped",
    "admit_envs",
    "admit_id",
    "admit_objects",
    "admit_single",
    "has_core",
    "is_users_id",
    "require_single",
    "survey",
    "survey_each",
]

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


def has_core(spec: EnvSpec, kwargs: dict[str, Any]) -> bool:
    """Whether `gymnasium.make(spec, **kwargs)` would build an env with a kernel, under wrappers."""
    try:
        by_id.blueprint(dataclasses.replace(spec, additional_wrappers=()), 1, (), kwargs)
    except NoKernelError:
        return False
    return True


def is_users_id(spec: EnvSpec) -> bool:
    """Whether no kernel has been written for it, so that only the translator could give one."""
    has_kernel = by_id.twin_of(spec.entry_point) or catalogue.user_kernel(spec.id)
    return not has_kernel and live.translates_own_envs()


def admit_envs(surveys: Sequence[Finding], options: Options, look: Any) -> Choice:
    """For envs that were built elsewhere. `look` has their vector env's spaces and metadata."""
    blueprint = live.blueprint(surveys)
    with _taking_over():
        choice = _admit(blueprint, options, f"The factories build a stock {blueprint.name}.")
    if any(getattr(choice.backend, name) != getattr(look, name) for name in _SPACES):
        choice.backend.close(0)
        raise NoKernelError("The spaces are not the stock env's.")
    return _dressed(choice, look)


def admit_objects(
    envs: Sequence[Any], options: Options, look: Any, origins: Sequence[Any] | None
) -> Choice:
    """For envs in this process, with their wrappers translated. The backend keeps the objects.

    `origins` has what built each env, if each is to act as it would in a process of its own.
    """
    from shmvec.gate import translated

    blueprint = translated.cores_of(envs)
    caveat = _check_machine(blueprint)
    if look.single_observation_space != envs[0].observation_space:
        raise NoKernelError("Wrappers are not translated under a custom `observation_mode`.")
    with _taking_over():
        backend, reason = translated.backend(blueprint, envs, options, origins)
    heir = _heir(translated.has_objects(blueprint), options)
    return _dressed(Choice(backend, reason + caveat, heir), look)


def require_single(core: Any) -> None:
    """Raises `NoKernelError` unless `admit_single` would take the env as it is now."""
    _check_machine(live.blueprint([survey(core)]))


def admit_single(core: Any, options: Options) -> str:
    """Makes an env with no wrappers the front for a kernel of its own. Gives the reason."""
    blueprint = live.blueprint([survey(core)])
    with _taking_over():
        choice = _admit(blueprint, options, f"{blueprint.name} has a kernel.")
    assert isinstance(choice.backend, KernelBackend)
    stand_in(choice.backend, [core])[0].cores.keep(choice.backend)
    return choice.reason


def _admit(blueprint: Blueprint, options: Options, reason: str) -> Choice:
    caveat = _check_machine(blueprint)
    heir = _heir(blueprint.has_twin, options)
    return Choice(KernelBackend(blueprint, options), reason + caveat, heir)


def _check_machine(blueprint: Blueprint) -> str:
    caveat = machine.require_same(blueprint) if blueprint.has_twin else None
    return f" {caveat}" if caveat else ""


def _heir(has_objects: bool, options: Options) -> Successor | None:
    return successor.python_workers if has_objects and options.backend == "auto" else None


def _dressed(choice: Choice, look: Any) -> Choice:
    for name in (*_SPACES, "metadata", "render_mode"):  # a factory may have seeded the spaces
        setattr(choice.backend, name, getattr(look, name))
    return choice


@contextlib.contextmanager
def _taking_over() -> Iterator[None]:
    try:
        yield
    except NoKernelError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        raise NoKernelError(f"The kernel cannot take the envs over: {error}") from error
