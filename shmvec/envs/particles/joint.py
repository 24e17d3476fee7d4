"""A twin for each scenario of mpe2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shmvec import internals
from shmvec.envs.particles import arguments, arithmetic, objects
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.joint_twin import JointTwin
from shmvec.kernels.twin import Trial, Twin
from shmvec.transport.arena import Array

_Report = Callable[[int, Array], Any]
"""Gives an agent's `benchmark_data`, with mpe2's types, from the numbers that C reports."""

_SET_BY_RESET = frozenset(
    "np_random original_cam_range steps current_actions agents agent_selection _agent_selector "  # noqa: SIM905
    "_skip_agent_selection rewards _cumulative_rewards terminations truncations infos "
    "_has_updated".split()
)
_PURE = frozenset(
    "render state observe observation_space action_space __str__ "  # noqa: SIM905
    "advance_curriculum set_curriculum_stage".split()  # which in mpe2 have no effect
)
_SETTABLE = frozenset(("max_cycles", "local_ratio"))


def _nothing(agent: int, numbers: Array) -> Any:
    return {}


def _coverage(agent: int, numbers: Array) -> Any:
    return numbers[0], int(numbers[1]), numbers[2], int(numbers[3])


def _catches(agent: int, numbers: Array) -> Any:
    return int(numbers[0])


def _distances(agent: int, numbers: Array) -> Any:
    return tuple(numbers) if agent else numbers[-1]


def _reward(agent: int, numbers: Array) -> Any:
    return numbers[0]


def _guess(agent: int, numbers: Array) -> Any:
    *guess, secret, is_narrow = numbers
    return np.array(guess, np.float32 if is_narrow else np.float64), np.eye(4)[int(secret)]


def _load(agent: int, numbers: Array) -> Any:
    return None if numbers[0] < 0 else int(numbers[0]), int(numbers[1])


def _recover(env: Any) -> dict[str, Any]:
    kwargs = dict(getattr(env, internals.EZPICKLE_KWARGS))
    return kwargs | {name: getattr(env, name) for name in _SETTABLE & kwargs.keys()}


def _open(blueprint: Blueprint) -> tuple[Kernel, Twin]:
    return blueprint.kernel.opened(blueprint.plans[0].fields, arithmetic.links()), blueprint.twin


def _twin(
    name: str, version: int, report: _Report = _nothing, restore: Any = objects.restore
) -> JointTwin:
    module = f"mpe2.{name}.{name}"
    short = {"max_cycles": 12}
    return JointTwin(
        kernel=name,
        entry_point=f"{module}:raw_env",
        ids=(f"mpe/{name}_v{version}",),
        metadata={},
        arguments=arguments.fields,
        static=_PURE,
        inert=_SET_BY_RESET | {internals.HAS_RESET, internals.EZPICKLE_KWARGS},
        caches=frozenset({"SimpleEnv.metadata"}),  # each env writes its name there
        recover=_recover,
        recall=arguments.recall,
        restore=restore,
        trial=Trial(steps=26, variants=(short, {**short, "continuous_actions": True})),
        open=_open,
        maker="parallel_env",
        adjustable=arguments.ADJUSTABLE,
        settable=_SETTABLE,
        comparable=objects.comparable,
        owned=objects.owned,
        info=lambda *given: {"benchmark_data": report(*given)},
    )


TWINS = (
    _twin("collect_treasure", 1, _load, objects.restore_treasures),
    _twin("simple", 3),
    _twin("simple_adversary", 3, _distances),
    _twin("simple_crypto", 3, _guess),
    _twin("simple_formation", 2),
    _twin("simple_line", 2),
    _twin("simple_push", 3),
    _twin("simple_reference", 3),
    _twin("simple_speaker_listener", 4, _reward),
    _twin("simple_spread", 4, _coverage),
    _twin("simple_tag", 4, _catches),
    _twin("simple_world_comm", 3, _catches),
)
