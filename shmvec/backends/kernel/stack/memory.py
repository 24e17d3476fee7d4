"""A second arena, for the wrappers' structs and for the rings of what they give."""

import mmap
from typing import Any

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.options import Options
from shmvec.translate import Translation
from shmvec.translate.edges import Column
from shmvec.transport.arena import Arena, Array, Layout
from shmvec.transport.ring import RingLayout

_BLOCK_BYTES = 1 << 18  # a block's structs should stay in cache between two turns


class StackMemory:
    """Points the runtime's `shmvec_envs` at itself."""

    def __init__(self, envs: Any, translation: Translation, options: Options, step_ns: int) -> None:
        count, program, compiled = options.num_envs, translation.program, translation.library
        self.stack = stack = ffi.new("shmvec_stack *")
        self._kept: list[Any] = []  # what the stack points to
        rings = RingLayout(count, options)
        self._lay_out_rings(envs, rings, translation, options)

        layout = Layout()
        for name in ("state", "action", "result"):
            layout.add(name, (count, getattr(compiled, f"{name}_size")))
        layout.add("left", (count,), np.uint16)
        rings.add_to(layout)
        self.arena = Arena(layout)
        self.arrays: dict[str, Array] = {name: self.arena.array(name) for name in layout.regions}
        self.obs_ring, self.outcome_ring = rings.open(self.arena)
        for name in layout.regions:
            setattr(
                envs if name.endswith("ring") else stack, name, self.arena.pointer(name, "void")
            )

        tables = program.survey.tables
        stack.program, stack.step_ns = compiled, step_ns
        stack.has_deadline = options.worker_timeout is not None
        stack.observes = program.core.blueprint.twin.observe is not None
        stack.tables = self._keep(
            ffi.from_buffer(np.frombuffer(tables.data + b"\0", np.uint8).copy())
        )
        loops = [ffi.cast("shmvec_loop *", address) for address in tables.loops]
        stack.loops = self._keep(ffi.new("shmvec_loop *[]", loops))
        size = compiled.frame_size + compiled.small_size + compiled.result_size
        longest = envs.kernel.block_size or lib.SHMVEC_MAX_BLOCK
        stack.block_size = min(longest, count, max(16, _BLOCK_BYTES // size // 16 * 16))
        envs.stack = stack
        # Private, so that each worker gets its own. Only the pages that are used take memory.
        workspace = mmap.mmap(-1, lib.shmvec_workspace_size(ffi.addressof(envs)), mmap.MAP_PRIVATE)
        stack.workspace = self._keep(ffi.from_buffer(workspace))

        record = program.results.record
        self.observations = [
            self.column("result", record.members[leaf.text].offset, leaf.dtype, leaf.shape)
            for leaf in program.results.leaves
        ]
        """Each env's latest, leaf by leaf."""

    def column(self, struct: str, offset: int, dtype: Any, shape: tuple[int, ...]) -> Array:
        """A member of every env's struct, as a view."""
        raw, size = self.arrays[struct], int(np.prod(shape)) * np.dtype(dtype).itemsize
        part: Array = raw[:, offset : offset + size].view(dtype)
        return part.reshape((len(raw), *shape))

    def _keep(self, pointer: Any) -> Any:
        self._kept.append(pointer)
        return pointer

    def _lay_out_rings(
        self, envs: Any, rings: RingLayout, translation: Translation, options: Options
    ) -> None:
        results, count, outcome = translation.program.results, options.num_envs, rings.outcome

        def route(slot: Layout, key: Any, offset: int, dtype: Any, shape: Any) -> dict[str, int]:
            values = slot.add(key, (count, *shape), dtype)
            return {"offset": offset, "size": slot.regions[key].size // count, "values": values}

        def leaves(slot: Layout, group: str) -> list[dict[str, int]]:
            return [
                route(
                    slot,
                    (group, at),
                    results.record.members[leaf.text].offset,
                    leaf.dtype,
                    leaf.shape,
                )
                for at, leaf in enumerate(results.leaves)
            ]

        def whole(key: Any, column: Column) -> dict[str, int]:
            layout = column.layout or (np.uint8, (column.record.size,))
            return route(outcome, key, column.offset, *layout)

        def infos(group: str) -> list[dict[str, int]]:
            return [
                whole((group, at), column)
                | {"mask": outcome.add((group, at, "mask"), (count,), np.bool_)}
                for at, column in enumerate(results.columns)
            ]

        routes = {"obs": leaves(rings.obs, "obs"), "info": infos("info")}
        envs.end_mask_count = 0
        if options.same_step:
            assert results.final
            is_dense = options.final_obs == "dense"
            routes["final_obs"] = (
                leaves(outcome, "final_obs") if is_dense else [whole("final_obs", results.final)]
            )
            routes["final_info"] = infos("final_info")
            for name in ("_final_obs", "_final_info"):
                envs.end_masks[envs.end_mask_count] = outcome.add(name, (count,), np.bool_)
                envs.end_mask_count += 1
        for name, listed in routes.items():
            setattr(self.stack, name, self._keep(ffi.new("shmvec_route[]", listed)))
            if name != "final_info":
                setattr(self.stack, f"{name}_count", len(listed))
        for name in ("reward", "terminated", "truncated"):
            setattr(envs, name, outcome.regions[name].offset)
        envs.obs_slot_size, envs.outcome_slot_size = rings.obs.size, outcome.size
