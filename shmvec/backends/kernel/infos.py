"""Builds Gymnasium's batched info from the columns that the runtime wrote into a slot."""

from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.batching.infos import Info, final_objects
from shmvec.batching.trees import Tree
from shmvec.kernels.abi.records import KINDS
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.transport.arena import Array
from shmvec.transport.ring import Rows, Slot

_END: int = lib.SHMVEC_SAW_END
_NARROW: int = lib.SHMVEC_SAW_NARROW_NUMBER


class InfoReader:
    def __init__(self, blueprint: Blueprint, obs_tree: Tree, options: Options) -> None:
        self._tree = obs_tree
        self._same_step = options.same_step
        self._dense = options.final_obs == "dense"
        self._final_keys = [("final_obs", leaf) for leaf in range(len(obs_tree.paths))]
        self._stats_key = blueprint.statistics.stats_key if blueprint.statistics else None
        self._stats_mask = f"_{self._stats_key}"
        self._fields = {
            group: [
                (
                    field.name,
                    f"_{field.name}",
                    lib.SHMVEC_SAW_INFO << index,
                    (group, index),
                    (group, index, "mask"),
                    (group, index, "kinds") if field.is_number else None,
                )
                for index, field in enumerate(blueprint.kernel.info.fields)
            ]
            for group in ("info", "final_info")
        }

    def survey(self, slot: Slot | Rows) -> int:
        """The summary that a job would have given for these rows."""
        summary = _NARROW | self._present(slot, "info")
        end = slot.arrays.get("_final_obs" if self._same_step else "_episode")
        return summary | (_END if end is not None and np.count_nonzero(end) else 0)

    def read(self, slot: Slot | Rows, summary: int) -> Info:
        info = self._read_fields(slot, "info", summary) if self._fields["info"] else {}
        if not summary & _END:
            return info
        hand, arrays, ending = slot.hand, slot.arrays, info
        if self._same_step:
            present = self._present(slot, "final_info") | summary & _NARROW
            ending = info["final_info"] = self._read_fields(slot, "final_info", present)
            info["_final_info"] = hand(arrays["_final_info"])
            ended = info["_final_obs"] = hand(arrays["_final_obs"])
            batches = [arrays[key] for key in self._final_keys]
            if self._dense:
                info["final_obs"] = self._tree.build([hand(batch) for batch in batches])
            else:
                objects = np.empty(len(ended), object)
                info["final_obs"] = final_objects(self._tree, batches, ended.nonzero()[0], objects)
        if self._stats_key is not None:
            totals = hand(arrays["r"])
            if summary & _NARROW:
                totals = _narrowed(totals, arrays["r_kinds"], arrays["_r"])
            ending[self._stats_key] = {
                "r": totals,
                "_r": hand(arrays["_r"]),
                "l": hand(arrays["l"]),
                "_l": hand(arrays["_l"]),
                "t": hand(arrays["t"]),
                "_t": hand(arrays["_t"]),
            }
            ending[self._stats_mask] = hand(arrays["_episode"])
        return info

    def _present(self, slot: Slot | Rows, group: str) -> int:
        fields = self._fields[group]
        return sum(bit for _, _, bit, _, mask, _ in fields if np.count_nonzero(slot.arrays[mask]))

    def _read_fields(self, slot: Slot | Rows, group: str, summary: int) -> Info:
        hand, arrays = slot.hand, slot.arrays
        info: dict[str, Any] = {}
        for name, mask_name, bit, values, mask, kinds in self._fields[group]:
            if summary & bit:
                info[name] = hand(arrays[values])
                info[mask_name] = hand(arrays[mask])
                if kinds and summary & _NARROW:
                    info[name] = _narrowed(info[name], arrays[kinds], arrays[mask])
        return info


def _narrowed(values: Array, kinds: Array, mask: Array) -> Array:
    """Gives a column the type of its first value, as Gymnasium does, unless that loses a value."""
    first = KINDS[kinds.item(mask.argmax())]
    if first is float or first is np.float64:
        return values
    with np.errstate(all="ignore"):
        narrow: Array = values.astype(first)
    return values if np.count_nonzero(narrow != values) else narrow
