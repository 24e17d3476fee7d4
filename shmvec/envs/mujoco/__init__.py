"""Gymnasium's MuJoCo envs. Nothing here imports MuJoCo until one of them is asked for."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from shmvec.kernels.twin import Fields, Picture, Twin

_MODULES = {
    "Ant": "ant",
    "HalfCheetah": "half_cheetah",
    "Hopper": "hopper",
    "Humanoid": "humanoid",
    "HumanoidStandup": "humanoidstandup",
    "InvertedDoublePendulum": "inverted_double_pendulum",
    "InvertedPendulum": "inverted_pendulum",
    "Pusher": "pusher",
    "Reacher": "reacher",
    "Swimmer": "swimmer",
    "Walker2d": "walker2d",
}


def _later(module: str, function: str) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        import_module("gymnasium.envs.mujoco")  # which says what to install, if MuJoCo is missing
        return getattr(import_module(f"{__name__}.{module}"), function)(*args)

    return call


def _arguments(**kwargs: Any) -> Fields:
    """`open` gives them to the class itself, and reads the fields off the instance."""
    _later("library", "require_no_callbacks")()
    return {}


def _twin(name: str, version: int) -> Twin:
    stem = f"{_MODULES[name]}_v{version}"
    return Twin(
        kernel=stem,
        entry_point=f"gymnasium.envs.mujoco.{stem}:{name}Env",
        ids=(f"{name}-v{version}",),
        metadata={"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]},
        arguments=_arguments,
        recover=_later("objects", "recover"),
        restore=_later("objects", "restore"),
        picture=Picture(by_twin=_later("objects", "render")),
        open=_later("opening", "open_kernel"),
        needs=("mujoco",),
        engine_objects=frozenset({"model", "data", "mujoco_renderer"}),
        adopt=_later("objects", "adopt"),
    )


TWINS = tuple(
    _twin(name, version)
    for name in _MODULES
    for version in (4, 5)
    if (name, version) != ("Pusher", 4)  # Gymnasium refuses it on MuJoCo 3 and later
)
