"""Single envs that go onto a kernel in their first reset, and the shell of a user's kernel."""

import dataclasses
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from shmvec.gate import values
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.blueprint import Blueprint, EnvPlan


class FirstReset:
    """Set on an env as its `reset`, which it removes again. Until then the env is a Python object
    like any other, so that a vector env can take it over without a kernel of its own in between."""

    def __init__(self, core: Any, kwargs: dict[str, Any], bind: Callable[[Any], None]) -> None:
        self._core, self.kwargs, self._bind = core, kwargs, bind

    def __call__(self, *, seed: Any = None, options: Any = None) -> Any:
        self._bind(self._core)
        vars(self._core).pop("reset", None)
        return self._core.reset(seed=seed, options=options)


class KernelEnv(gymnasium.Env[Any, Any]):
    """A user's kernel as one env. Until its first reset, it only holds the kernel's parameters."""

    def __init__(self, blueprint: Blueprint, configuration: Configuration) -> None:
        self.observation_space = configuration.observation.space()
        self.action_space = configuration.action.space(np.float32)
        self.metadata, self.render_mode = dict(blueprint.twin.metadata), blueprint.render_mode
        for field in blueprint.kernel.params.fields:
            if not field.hidden:
                setattr(self, field.name, field.decode(field.column(configuration.params)[0]))
        self._made_from = blueprint, configuration


def plan_of(core: KernelEnv) -> tuple[Blueprint, EnvPlan]:
    """The plan's attributes are all that has been set on the env since it was made."""
    blueprint, configuration = core._made_from
    model = vars(KernelEnv(blueprint, configuration))
    changes = {
        name: value
        for name, value in vars(core).items()
        if name not in model or not values.alike(model[name], value)
    }
    return blueprint, dataclasses.replace(
        blueprint.plans[0], max_episode_steps=None, attributes=changes, constants={}
    )
