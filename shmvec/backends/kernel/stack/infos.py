"""Builds Gymnasium's batched info from the columns that C wrote, and from what Python gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.batching.infos import Info, add_info, final_objects
from shmvec.options import Options
from shmvec.translate.edges import Column, Results
from shmvec.translate.values import Array as ArrayForm
from shmvec.transport.ring import Rows, Slot

_BITS: int = lib.SHMVEC_COLUMN_BITS
_FIRST: int = lib.SHMVEC_SAW_INFO
EVERYTHING = (2 ** (2 * _BITS) - 1) * _FIRST | lib.SHMVEC_SAW_END
"""A summary that leaves out nothing."""


@dataclass
class Extra:
    """What an env that ran in Python adds to the info."""

    info: Info
    final_obs: Any = None
    final_info: Info | None = None


class StackInfos:
    def __init__(self, results: Results, options: Options) -> None:
        self._results, self._columns = results, results.columns
        self._dense = options.final_obs == "dense"
        self._same_step = options.same_step
        self._keys = {
            group: [
                (at, column, _FIRST << shift + at % _BITS, (group, at), (group, at, "mask"))
                for at, column in enumerate(self._columns)
            ]
            for group, shift in (("info", 0), ("final_info", _BITS))
        }
        self._is_plain = [
            column.form is None
            or (column.layout and getattr(column.form, "kind", 0) is not np.bool_)
            for column in self._columns
        ]

    def read(self, slot: Slot | Rows, summary: int, extras: Mapping[int, Extra]) -> Info:
        """The extras are by row."""
        info = self._group(slot, "info", summary, {row: e.info for row, e in extras.items()})
        if not (self._same_step and summary & lib.SHMVEC_SAW_END):
            return info
        hand, arrays = slot.hand, slot.arrays
        if not np.count_nonzero(ended := arrays["_final_obs"]):
            return info
        finals = {row: e.final_info for row, e in extras.items() if e.final_info is not None}
        info["final_info"] = self._group(slot, "final_info", summary, finals)
        info["_final_info"], info["_final_obs"] = hand(arrays["_final_info"]), hand(ended)
        tree, final = self._results.tree, self._results.final
        if self._dense:
            leaves = [hand(arrays["final_obs", at]) for at in range(len(tree.paths))]
            info["final_obs"] = tree.build(leaves)
            return info
        assert final
        objects, rows = np.empty(len(ended), object), ended.nonzero()[0]
        if final.layout and isinstance(final.form, ArrayForm) and final.form.shape and tree.is_leaf:
            final_objects(tree, [arrays["final_obs"]], rows, objects)
        else:
            for row in set(rows.tolist()) - finals.keys():
                objects[row] = value_of(final, arrays["final_obs"][row])
        for row in finals:
            objects[row] = extras[row].final_obs
        info["final_obs"] = objects
        return info

    def _group(
        self, slot: Slot | Rows, group: str, summary: int, extras: Mapping[int, Info]
    ) -> Info:
        arrays, hand = slot.arrays, slot.hand
        present = [
            each
            for each in self._keys[group]
            if summary & each[2] and np.count_nonzero(arrays[each[4]])
        ]
        # A key that is not one plain column is put together env by env, as Gymnasium does it.
        slow, paths = {key for info in extras.values() for key in info}, set()
        for at, column, *_ in present:
            if column.path in paths or not self._is_plain[at]:
                slow.add(column.path[0])
            paths.add(column.path)
        info: Info = {}
        each_env: dict[int, Info] = {}
        for _, column, _, values, mask in present:
            if column.path[0] in slow:
                for row in arrays[mask].nonzero()[0].tolist():
                    enter(each_env.setdefault(row, {}), column, arrays[values][row])
                continue
            holder = info
            for key in column.path[:-1]:
                holder = holder[key]
            name = column.path[-1]
            holder[name] = {} if column.form is None else hand(arrays[values])
            holder[f"_{name}"] = hand(arrays[mask])
        for row, own in sorted({**each_env, **extras}.items()):
            add_info(info, own, row, len(slot.columns[0]))
        return info

    def latest(self, result: Any) -> Info:
        """The info in one env's result struct."""
        info: Info = {}
        present = int.from_bytes(result[16:48].tobytes(), "little")
        for at, column in enumerate(self._columns):
            if present >> at & 1:
                enter(info, column, result[column.offset : column.offset + column.record.size])
        return info


def value_of(column: Column, cell: Any) -> Any:
    assert column.form
    return column.record.read(column.form, np.ascontiguousarray(cell).data)


def enter(info: Info, column: Column, cell: Any) -> None:
    """A dict's column comes before those of its entries."""
    for key in column.path[:-1]:
        info = info[key]
    info[column.path[-1]] = {} if column.form is None else value_of(column, cell)
