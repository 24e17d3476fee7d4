"""Builds Gymnasium's batched info from the columns that the runtime wrote into a slot."""

from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.backends.kernel.memory import end_masks
from shmvec.backends.kernel.numbers import NARROW, narrowed
from shmvec.backends.kernel.observations import ObservationReader
from shmvec.backends.kernel.statistics import Recorder
from shmvec.batching.infos import Info
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.transport.ring import Rows, Slot

_END: int = lib.SHMVEC_SAW_END


class InfoReader:
    def __init__(
        self,
        blueprint: Blueprint,
        observations: ObservationReader,
        options: Options,
        recorder: Recorder | None,
    ) -> None:
        self._observations = observations
        self._same_step = options.same_step
        self._dense = options.final_obs == "dense"
        self._final_keys = [("final_obs", leaf) for leaf in range(len(observations.fields))]
        self._recorder = recorder
        self._end_mask = next(iter(end_masks(recorder, options)), None)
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

    def plain_columns(self, slot: Slot) -> list[tuple[str, int]]:
        """The info's keys for a step in which no episode adds to it, and their columns' places."""
        places = {key: place for place, key in enumerate(slot.arrays)}
        return [
            (key, places[column])
            for name, mask_name, _, values, mask, _ in self._fields["info"]
            for key, column in ((name, values), (mask_name, mask))
        ]

    def kind_columns(self, slot: Slot) -> tuple[int | None, ...]:
        """For each of those fields that is a number, the place of its kinds."""
        places = {key: place for place, key in enumerate(slot.arrays)}
        return tuple(places[kinds] if kinds else None for *_, kinds in self._fields["info"])

    def survey(self, slot: Slot | Rows) -> int:
        """The summary that a job would have given for these rows."""
        summary = NARROW | self._present(slot, "info")
        end = slot.arrays.get(self._end_mask)
        return summary | (_END if end is not None and np.count_nonzero(end) else 0)

    def read(self, slot: Slot | Rows, summary: int) -> Info:
        info = self._read_fields(slot, "info", summary) if self._fields["info"] else {}
        if not summary & _END:
            return info
        hand, arrays, ending = slot.hand, slot.arrays, info
        if self._same_step:
            present = self._present(slot, "final_info") | summary & NARROW
            ending = info["final_info"] = self._read_fields(slot, "final_info", present)
            info["_final_info"] = hand(arrays["_final_info"])
            if self._final_keys[0] in arrays:  # a rollout may leave the observations out
                self._read_final_obs(slot, info)
        if self._recorder:
            self._recorder.report(ending, slot, summary)
        return info

    def _read_final_obs(self, slot: Slot | Rows, info: Info) -> None:
        hand, arrays = slot.hand, slot.arrays
        ended = info["_final_obs"] = hand(arrays["_final_obs"])
        batches = [arrays[key] for key in self._final_keys]
        if self._dense:
            info["final_obs"] = self._observations.batch(batches, hand)
        else:
            info["final_obs"] = self._observations.objects(batches, ended.nonzero()[0])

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
                if kinds and summary & NARROW:
                    info[name] = narrowed(info[name], arrays[kinds], arrays[mask])
        return info
