"""A kernel's render modes: frames that workers draw, frames that Python composes, and text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from shmvec._binding import lib
from shmvec.backends.base import Deadline
from shmvec.backends.kernel.attributes import Attributes
from shmvec.backends.kernel.frames import FrameStore
from shmvec.backends.kernel.objects import PythonObjects
from shmvec.backends.kernel.window import MOST_SHOWN, Window
from shmvec.errors import NoKernelError
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.blueprint import Blueprint
from shmvec.kernels.sprites import require_pygame, sprite_path
from shmvec.kernels.twin import Frame
from shmvec.options import Options
from shmvec.transport.arena import Array

RunJob = Callable[[int, Deadline], None]
"""Has the runtime draw so many of the listed frames, and waits for that."""


def frame_size(
    blueprint: Blueprint, configurations: Sequence[Configuration], options: Options
) -> tuple[int, int] | None:
    """The width and height of what the kernel draws in this render mode, if it draws at all.

    Raises `NoKernelError` if the mode cannot be served.
    """
    mode, picture, name = blueprint.render_mode, blueprint.twin.picture, blueprint.name
    if mode is None or (mode == "ansi" and picture.text):
        return None
    if picture.by_twin:
        if mode == "human":
            raise NoKernelError(f'The kernel for {name} cannot show a "human" window.')
        return None
    if mode == "human" and options.batch_size is not None:
        raise NoKernelError('A kernel cannot show a "human" window in first-ready stepping.')
    for sprite in picture.sprites:
        if not sprite_path(sprite).exists():
            raise NoKernelError(f"This version of Gymnasium draws {name} with other images.")
    if picture.size:
        return None
    if not blueprint.kernel.c.draw or mode not in ("rgb_array", "human", *picture.other_modes):
        raise NoKernelError(f"The kernel for {name} lacks the render mode {mode!r}.")
    sizes = {(each.setup.frame_width, each.setup.frame_height) for each in configurations}
    if len(sizes) > 1:
        raise NoKernelError(f"The envs' frames differ in size: {sorted(sizes)}.")
    width, height = picture.other_modes.get(mode, *sizes)
    if not (0 < width <= lib.SHMVEC_MAX_FRAME_SIDE and 0 < height <= lib.SHMVEC_MAX_FRAME_SIDE):
        raise ValueError(
            f"The kernel for {name} has frames of {width} x {height} pixels. `frame_width` and "
            f"`frame_height` must be from 1 to {lib.SHMVEC_MAX_FRAME_SIDE}."
        )
    return width, height


class Renderer:
    """Only to be used while no worker is stepping."""

    def __init__(
        self,
        blueprint: Blueprint,
        attributes: Attributes,
        objects: PythonObjects,
        has_reset: Array,
        store: FrameStore | None,
    ) -> None:
        self._name, self._mode = blueprint.name, blueprint.render_mode
        self._picture = blueprint.twin.picture
        self._attributes, self._was_reset, self._store = attributes, has_reset, store
        self._objects = objects
        self._twins: dict[int, Any] = {}  # each keeps its env's camera
        self._window = None
        if self._mode == "human":
            require_pygame('The render mode "human"')
            self._window = Window(self._name, blueprint.twin.metadata.get("render_fps", 30))

    def render(self, envs: Sequence[int], run: RunJob, deadline: Deadline) -> tuple[Any, ...]:
        """What each env's `render` returns."""
        if not self._was_reset.all():
            for env in envs:
                if not self._was_reset[env]:
                    raise ResetNeeded(
                        f"Cannot call `env.render()` before calling `env.reset()` (env {env})."
                    )
        if self._window:
            if envs:
                self._window.show(self._frames(envs[:MOST_SHOWN], run, deadline))
            return (None,) * len(envs)
        if draw := self._picture.by_twin:
            return tuple([draw(self._twin_of(env)) for env in envs])
        if self._mode == "ansi" and (text := self._picture.text):
            return tuple([text(self._attributes.fields(env)) for env in envs])
        return tuple(self._frames(envs, run, deadline))

    def follow(self, run: RunJob, deadline: Deadline) -> None:
        """Brings the window up to date after a reset or a step."""
        self.render(np.flatnonzero(self._was_reset)[:MOST_SHOWN].tolist(), run, deadline)

    def close(self) -> None:
        if self._window:
            self._window.close()
        while self._twins:
            self._twins.popitem()[1].close()

    def _twin_of(self, env: int) -> Any:
        if env in self._twins:
            self._objects.fill_core(env, self._twins[env])
        else:
            self._twins[env] = self._objects.core(env)
        return self._twins[env]

    def _frames(self, envs: Sequence[int], run: RunJob, deadline: Deadline) -> list[Frame]:
        if self._picture.compose:
            require_pygame(f"Rendering {self._name}")
        if not isinstance(envs, range) and len(set(envs)) < len(envs):
            # Drawing may change an env, so one that is named twice is still drawn once.
            unique = list(dict.fromkeys(envs))
            drawn = dict(zip(unique, self._frames(unique, run, deadline), strict=True))
            return [drawn[env].copy() for env in envs]

        frames: list[Frame] = []
        while self._store and len(frames) < len(envs):
            cells = self._store.order(envs[len(frames) :])
            run(len(cells), deadline)
            frames += map(self._store.hand, cells)
        if compose := self._picture.compose:
            for position, env in enumerate(envs):
                fields = self._attributes.fields(env)
                if self._picture.size:
                    width, height = self._picture.size(fields)
                    frames.append(np.empty((height, width, 3), np.uint8))
                if changes := compose(fields, frames[position]):
                    self._attributes.write_fields(env, changes)
        return frames
