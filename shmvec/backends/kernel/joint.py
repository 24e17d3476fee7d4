"""The kernel backend for a `JointTwin`, whose attributes and frames come from Python envs."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from shmvec.agents import joint
from shmvec.backends.base import Deadline, Start, check_callable
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.batching.infos import Info, add_info
from shmvec.errors import KernelAttributeError, KernelTypeError
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.joint_twin import JointTwin
from shmvec.options import Options
from shmvec.transport.arena import Array

_ADVICE = 'Pass backend="python" to keep Python envs.'
_LOOK_UPS = ("has_wrapper_attr", "get_wrapper_attr")


class JointKernelBackend(KernelBackend):
    """Each plan's `kwargs` has every argument of the twin's class, the render mode too."""

    def __init__(self, blueprint: Blueprint, options: Options) -> None:
        assert isinstance(blueprint.twin, JointTwin)
        self._twin = blueprint.twin
        super().__init__(blueprint, options)
        self.render_mode = blueprint.plans[0].kwargs.get("render_mode")
        self._takes_floats = any(leaf.dtype == np.float32 for leaf in self._action_tree.spaces)
        if blueprint.kernel.info.fields:
            self._infos = _InfoDecoder(self._infos, blueprint, self._twin)  # type: ignore[assignment]

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        self._require_one_precision(actions)
        return super().prepare_step(actions, blocking)

    def load(self, actions: Any, envs: Array) -> Any:
        self._require_one_precision(actions)
        return super().load(actions, envs)

    def _require_one_precision(self, actions: Any) -> None:
        if self._takes_floats:
            kinds = {getattr(batch, "dtype", np.dtype(object)).char for batch in actions}
            if kinds not in ({"f"}, {"d"}):
                raise KernelTypeError(
                    "The kernel takes continuous actions that are all float32 or all float64, "
                    f"since their type decides the precision. No env was stepped. {_ADVICE}"
                )

    def _arguments(self, env: int) -> dict[str, Any]:
        """A snapshot or `set_attr` may have replaced some."""
        kwargs = self.blueprint.plan(env).kwargs
        now = self._twin.recall(self.attributes.fields(env))
        return {name: now.get(name, value) for name, value in kwargs.items()}

    def python_env(self, env: int) -> joint.JointEnv:
        made = self._twin.build(**copy.deepcopy(self._arguments(env)))
        core = made.unwrapped
        if self.has_reset[env]:
            made.reset()
        core.np_random = self.generators.get(env)
        if self.has_reset[env] and self._twin.restore:
            self._twin.restore(core, self.attributes.fields(env))
            made.agents = core.agents = [] if self.memory.arrays["ended"][env] else core.agents
        return joint.JointEnv(made)

    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]:
        envs, name, args, kwargs = self._call
        check_callable(name)
        if name == "np_random":
            return tuple(map(self.generators.get, envs))
        if name == "render" and not self.has_reset[list(envs)].all():
            raise ResetNeeded("Cannot call `render` before calling `reset`.")
        results = []
        for env in envs:
            found = self.python_env(env).get_wrapper_attr(name)
            if callable(found) and name not in (*self._twin.static, *_LOOK_UPS):
                raise KernelAttributeError(f"`{name}` may change the env. {_ADVICE}")
            results.append(found(*args, **kwargs) if callable(found) else found)
        return tuple(results)

    def column(self, envs: Sequence[int], name: str) -> None:
        """Each env is asked."""

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        if name == "np_random":
            super().set_attr(envs, name, values)
            return
        if name not in self._twin.settable & self.blueprint.plans[0].kwargs.keys():
            text = f"The {self.blueprint.name} kernel cannot change {name!r}. {_ADVICE}"
            raise KernelAttributeError(text)
        checked = [
            self._twin.arguments(**{**self._arguments(env), name: value})[name]
            for env, value in zip(envs, values, strict=True)
        ]
        for env, value in zip(envs, checked, strict=True):
            self.attributes.write_fields(env, {name: value})


class _InfoDecoder:
    """Turns the kernel's numbers into the infos that the agents of a joint env have."""

    def __init__(self, reader: Any, blueprint: Blueprint, twin: JointTwin) -> None:
        (field,) = blueprint.kernel.info.fields
        self._reader, self._key, self._decode = reader, field.name, twin.info
        self.survey = reader.survey

    def read(self, slot: Any, summary: int) -> Info:
        info: Info = self._reader.read(slot, summary)
        for batch in (info, info.get("final_info", {})):
            if self._key in batch:
                numbers, given = batch.pop(self._key), batch.pop(f"_{self._key}")
                for env in np.flatnonzero(given).tolist():
                    own = {
                        joint.info_key(agent): self._decode(agent, row)
                        for agent, row in enumerate(numbers[env])
                    }
                    add_info(batch, own, env, len(given))
        return info
