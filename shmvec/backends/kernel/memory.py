"""Lays a kernel's envs out in the arena, and tells the C runtime where everything is."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec._binding import ffi, lib
from shmvec.backends.kernel.statistics import Recorder
from shmvec.batching.trees import Tree
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.abi.records import Field
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.transport.arena import Arena, Array, Layout
from shmvec.transport.ring import RingLayout

RNG = np.dtype([("state", "<u8", 2), ("inc", "<u8", 2), ("has_uint32", "<u4"), ("uinteger", "<u4")])
_MODES = {
    AutoresetMode.NEXT_STEP: lib.SHMVEC_NEXT_STEP,
    AutoresetMode.SAME_STEP: lib.SHMVEC_SAME_STEP,
    AutoresetMode.DISABLED: lib.SHMVEC_DISABLED,
}
_MOST_ENVS = 2**31 - 2**10


class Memory:
    """The arena's per-env arrays, named as in `shmvec_envs`. A struct is a row of bytes."""

    def __init__(
        self,
        blueprint: Blueprint,
        configuration: Configuration,
        obs_tree: Tree,
        options: Options,
        workers: int,
    ) -> None:
        if options.num_envs > _MOST_ENVS:
            raise MemoryError(f"num_envs={options.num_envs} is beyond any memory. Lower it.")
        kernel, count = blueprint.kernel, options.num_envs
        self.pool = ffi.new("shmvec_pool *")
        envs = self.pool.envs
        statistics = blueprint.statistics
        self.recorder = Recorder(statistics, count, envs.recorder) if statistics else None
        rings = _lay_out_rings(envs, blueprint, self.recorder, configuration, obs_tree, options)

        layout = Layout()
        layout.add("errors", (workers + 1, ffi.sizeof("shmvec_error")))
        layout.add("warning", (1, ffi.sizeof("shmvec_error")))
        # A restart must know which envs the dead worker had, and first-ready stepping which envs a
        # worker's reply is for. So both need fixed shares.
        if kernel.c.uneven and options.on_worker_failure != "restart" and not options.batch_size:
            layout.add("cursor", (16,), np.int32)  # a cache line
        layout.add("tape", (1, ffi.sizeof("shmvec_tape")))
        layout.add("shared_params", (1, kernel.params.size))
        layout.add("own_params", (count, kernel.params.size), lazy=True)
        layout.add("default_options", (1, kernel.options.size))
        layout.add("options", (1, kernel.options.size))
        layout.add("action", (count, configuration.action.size))
        layout.add("state", (count, kernel.state.size))
        layout.add("obs", (count, configuration.observation.size))
        layout.add("info", (count, kernel.info.size))
        layout.add("rng", (count,), RNG)
        for name in ("elapsed", "time_limit", "omitted_info"):
            layout.add(name, (count,), np.uint32)
        for name in ("ended", "selected"):
            layout.add(name, (count,), np.bool_)
        if self.recorder:
            self.recorder.add_tables(layout)
        if blueprint.render_mode is not None and kernel.c.scenery_size:
            # Never committed: it is sized for the worst case, and most of it stays untouched.
            layout.add("scenery", (count, kernel.c.scenery_size), lazy=True)
        rings.add_to(layout)

        self.rings = rings
        self.arena = Arena(layout)
        self.arrays: dict[str, Array] = {name: self.arena.array(name) for name in layout.regions}
        self.obs_ring, self.outcome_ring = rings.open(self.arena)
        for name in layout.regions:
            owner = next(each for each in (envs, envs.recorder, self.pool) if hasattr(each, name))
            setattr(owner, name, self.arena.pointer(name, "void"))
        envs.kernel, envs.count, envs.workspace = kernel.c, count, kernel.workspace
        if agents := configuration.observation.agents:
            envs.agent_count = agents.size // ffi.sizeof("shmvec_agent")
            envs.agents_offset = agents.offset
        envs.autoreset = _MODES[options.autoreset_mode]
        envs.rendering = blueprint.render_mode is not None
        self.pool.action_fields = configuration.setup.action

        self._blank_state = kernel.state.defaults()
        self._restarts = options.on_worker_failure == "restart"
        self._kept: dict[str, tuple[Field, Array]] = {}
        self.arrays["shared_params"][:] = configuration.params
        self.arrays["default_options"][:] = kernel.options.defaults()
        self.arrays["obs"][:] = configuration.observation.defaults()
        self.arrays["info"][:] = kernel.info.defaults()
        self.arrays["state"][:] = self._blank_state

    def keep_state(self, field: Field, envs: Any, value: Any) -> None:
        """Notes a value that was given to a member of the state, for `clear_state` to restore."""
        if self._restarts:
            if field.name not in self._kept:
                blank = field.column(self._blank_state)
                self._kept[field.name] = field, blank.repeat(len(self.arrays["state"]), 0)
            self._kept[field.name][1][envs] = value

    def clear_state(self, envs: Any) -> None:
        """Back to what the constructor and `set_attr` gave it."""
        self.arrays["state"][envs] = self._blank_state
        for field, values in self._kept.values():
            field.column(self.arrays["state"])[envs] = values[envs]
        if "scenery" in self.arrays:
            self.arrays["scenery"][envs] = 0

    @property
    def params_are_shared(self) -> bool:
        return not self.pool.job.own_params

    def params(self) -> Array:
        """A row per env, to be read."""
        own = self.arrays["own_params"]
        if self.params_are_shared:
            return np.broadcast_to(self.arrays["shared_params"], own.shape)
        return own

    def own_params(self) -> Array:
        """A row per env, to be written. From now on the envs do not share one."""
        if self.params_are_shared:
            self.arena.commit("own_params")
            self.arrays["own_params"][:] = self.arrays["shared_params"]
            self.pool.job.own_params = True
        return self.arrays["own_params"]


def end_masks(recorder: Recorder | None, options: Options) -> list[str]:
    """The keys of the info's masks that mark an episode's end."""
    masks = ["_final_obs", "_final_info"] if options.same_step else []
    return [*masks, *(recorder.end_masks if recorder else ())]


def _lay_out_rings(
    envs: Any,
    blueprint: Blueprint,
    recorder: Recorder | None,
    configuration: Configuration,
    obs_tree: Tree,
    options: Options,
) -> RingLayout:
    count = options.num_envs
    rings = RingLayout(count, options)
    outcome = rings.outcome

    def add(slot: Layout, route: Any, key: tuple[Any, ...], field: Field, masked: bool) -> None:
        route.offset, route.size, route.is_number = field.offset, field.size, field.is_number
        dtype = np.float64 if field.is_number else field.dtype
        route.values = slot.add(key, (count, *field.shape), dtype)
        if masked:
            route.mask = slot.add((*key, "mask"), (count,), np.bool_)
        if field.is_number:
            route.kinds = slot.add((*key, "kinds"), (count,))

    # In the order of the space's leaves, which a Dict sorts.
    by_path = dict(
        zip(configuration.observation.paths(), configuration.observation.fields, strict=True)
    )
    for index, path in enumerate(obs_tree.paths):
        add(rings.obs, envs.obs_routes[index], ("obs", index), by_path[path], False)
        if options.same_step:
            add(outcome, envs.final_obs_routes[index], ("final_obs", index), by_path[path], False)
    for index, field in enumerate(blueprint.kernel.info.fields):
        add(outcome, envs.info_routes[index], ("info", index), field, True)
        if options.same_step:
            add(outcome, envs.final_info_routes[index], ("final_info", index), field, True)
    if recorder:
        recorder.add_columns(outcome)
    for index, name in enumerate(end_masks(recorder, options)):
        envs.end_masks[index] = outcome.add(name, (count,), np.bool_)
        envs.end_mask_count += 1
    for name in ("reward", "terminated", "truncated"):
        setattr(envs, name, outcome.regions[name].offset)
    envs.obs_slot_size, envs.outcome_slot_size = rings.obs.size, outcome.size
    return rings
