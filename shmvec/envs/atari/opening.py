"""Opens the Atari kernel: builds a stock env, and links the kernel to an image of its emulator."""

import copy
import dataclasses
import hashlib
import itertools
from pathlib import Path
from typing import Any

import ale_py
import numpy as np
from ale_py import roms

from shmvec import internals
from shmvec.envs.atari import image, methods
from shmvec.envs.atari.fields import OBSERVED, UNSET
from shmvec.errors import NoKernelError
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.twin import Fields, Twin

_MOST_ACTIONS = 18
_LOADED_WITH = ("game", "repeat_action_probability", "max_num_frames_per_episode")
_ALIKE = (*_LOADED_WITH, "obs_type", "full_action_space", "continuous")


def open_kernel(blueprint: Blueprint) -> tuple[Kernel, Twin]:
    if blueprint.render_mode == "human":
        raise NoKernelError('In the render mode "human", ale-py has a window and sound of its own.')
    stock: dict[str, tuple[Any, Fields]] = {}
    for plan in blueprint.plans:
        if (key := repr(plan.kwargs)) not in stock:
            env = ale_py.AtariEnv(**copy.deepcopy(plan.kwargs))  # raises what is to be raised
            stock[key] = env, _fields_of(env)
            first = next(iter(stock.values()))[0]
            for name in _ALIKE:
                if _given(env)[name] != _given(first)[name]:
                    raise NoKernelError(f"The envs differ in their `{name}`.")
    game = game_of(blueprint.kernel.library, first)
    for plan in blueprint.plans:
        own = stock[repr(plan.kwargs)][1]
        plan.fields = {**own, "rgb": game.rgb, "gray": game.gray, **plan.fields}
    links: dict[str, Any] = {
        "library": image.library_handle(),
        "fresh": game.fresh,
        "resident": game.resident,
        "pointers": game.pointers,
        "parts": np.array([game.offset_of("screen"), game.offset_of("ram")], np.uint32),
        "fingerprint": np.frombuffer(f"{_fingerprint(first, game)}\0".encode(), np.uint8),
    }
    observe = methods.OBSERVE[first._obs_type]
    twin = dataclasses.replace(blueprint.twin, methods=methods.METHODS, observe=observe)
    return blueprint.kernel.opened(blueprint.plans[0].fields, links), twin


def game_of(kernels: Path, env: Any) -> image.Game:
    """The game that the env's constructor loads."""
    name, stickiness, max_frames = (_given(env)[each] for each in _LOADED_WITH)
    rom = roms.get_rom_path(name)
    assert rom, "the env has loaded it"
    limit = None if max_frames is None else int(max_frames)
    return image.load(kernels, rom.absolute(), float(stickiness), limit)


def _given(env: Any) -> dict[str, Any]:
    arguments: dict[str, Any] = getattr(env, internals.EZPICKLE_KWARGS)
    return arguments


def _fingerprint(env: Any, game: image.Game) -> str:
    layout = hashlib.sha256(repr(game.sizes).encode()).hexdigest()[:8]
    settings = ", ".join(f"{name}={_given(env)[name]}" for name in _LOADED_WITH)
    return f"ale-py {ale_py.__version__} (build {image.library_digest()}-{layout}) and {settings}"


def _fields_of(env: Any) -> Fields:
    if env.sound_obs:
        raise NoKernelError("The kernel has no sound, which `sound_obs` asks for.")
    skip = env._frameskip if type(env._frameskip) is tuple else (env._frameskip, 0)
    numbers = {
        "fewest_frames": skip[0],
        "too_many_frames": skip[1],
        "mode": UNSET if env._game_mode is None else env._game_mode,
        "difficulty": UNSET if env._game_difficulty is None else env._game_difficulty,
    }
    if any(type(each) is not int or each >= 2**31 for each in numbers.values()):
        raise NoKernelError("The kernel takes `frameskip`, `mode` and `difficulty` as plain ints.")
    if type(threshold := env.continuous_action_threshold) not in (int, float):
        raise NoKernelError(f"The kernel cannot take {threshold!r} as the threshold of actions.")
    leans = (-1, 0, 1)
    positions = itertools.product(leans, leans, (False, True))
    actions = [env.map_action_idx(*at) for at in positions] if env.continuous else env._action_set
    height, width = env.ale.getScreenDims()
    return {
        **numbers,
        "continuous_action_threshold": threshold,
        "actions": np.resize([action.value for action in actions], _MOST_ACTIONS),
        "action_count": 0 if env.continuous else len(actions),
        "height": height,
        "width": width,
        "observed": OBSERVED[env._obs_type],
    }
