"""Takes an env's constructor arguments to a kernel's fields."""

import inspect
from collections.abc import Sequence
from typing import Any

from shmvec.errors import NoKernelError
from shmvec.gate import values
from shmvec.kernels.abi.library import did_you_mean
from shmvec.kernels.twin import Fields, Twin
from shmvec.options import NAMES as OPTION_NAMES


def fields_for(name: str, twin: Twin, kwargs: dict[str, Any]) -> Fields:
    known = inspect.signature(twin.arguments).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        return twin.arguments(**kwargs)
    check_keywords(name, kwargs, list(known))
    for key, value in kwargs.items():
        if not values.is_data(value):
            raise NoKernelError(f"`{key}` is a {type(value).__name__}, not plain data.")
    return twin.arguments(**kwargs)


def check_keywords(name: str, kwargs: dict[str, Any], known: Sequence[str]) -> None:
    for key in kwargs:
        if key not in known:
            near = did_you_mean(key, [*known, *OPTION_NAMES, "max_episode_steps", "render_mode"])
            raise TypeError(
                f"{name} got an unexpected keyword argument {key!r}.{near} "
                f"Its own arguments: {', '.join(known) or 'none'}."
            )


def check_render_mode(name: str, twin: Twin, render_mode: str | None) -> None:
    modes = list(twin.metadata.get("render_modes", ()))
    if render_mode is not None and render_mode not in modes:
        raise NoKernelError(
            f"The kernel for {name} lacks the render mode {render_mode!r}. Its modes: {modes}."
        )
