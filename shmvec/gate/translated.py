"""Looks at envs whose wrappers the runtime does not know, and has the translator take those."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from gymnasium.vector import AutoresetMode

from shmvec.backends.kernel.stack.backend import StackBackend
from shmvec.backends.kernel.stack.isolation import Isolation
from shmvec.gate import live
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.translate import Translation, own_envs, translate
from shmvec.wrapping import layers_of


def cores_of(envs: Sequence[Any]) -> Blueprint:
    """One env may draw frames where the others do not, as when only the first is recorded."""
    cores = [layers_of(env)[-1] for env in envs]
    if all(map(live.is_users_own, cores)):
        return own_envs.blueprint_for(envs)
    surveys = live.survey_each(cores)
    modes = {each.render_mode for each in surveys if isinstance(each, live.Survey)} - {None}
    if len(modes) == 1 and (mode := modes.pop()) != "human":
        surveys = [
            dataclasses.replace(each, render_mode=mode) if isinstance(each, live.Survey) else each
            for each in surveys
        ]
    return live.blueprint(surveys)


def has_objects(blueprint: Blueprint) -> bool:
    """Whether there are Python envs that could take over."""
    return blueprint.has_twin or own_envs.is_whole(blueprint)


def backend(
    blueprint: Blueprint, envs: Sequence[Any], options: Options, origins: Sequence[Any] | None
) -> tuple[StackBackend, str]:
    isolation = None if origins is None else Isolation(envs, origins, own_envs.is_whole(blueprint))
    translation = translate(envs, blueprint, options.autoreset_mode is AutoresetMode.DISABLED)
    return StackBackend(blueprint, translation, options, isolation), _reason(blueprint, translation)


def _reason(blueprint: Blueprint, translation: Translation) -> str:
    reason = f"{blueprint.name} has a kernel, and its wrappers are translated."
    if own_envs.is_whole(blueprint):
        reason = f"{blueprint.name} is translated into C."
    gaps = [*dict.fromkeys(each for each in translation.exits if each.is_gap)]
    if gaps:
        reason += " Some paths run in Python, and `shmvec explain` lists them."
    return reason
