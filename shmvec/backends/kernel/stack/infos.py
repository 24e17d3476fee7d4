"""Builds Gymnasium's batched info from the columns that C wrote, and from what Python gave."""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.batching.infos import Info, add_info, final_objects, merged_numbers
from shmvec.options import Options
from shmvec.translate.edges import Column, Results
from shmvec.translate.values import Array as ArrayForm
from shmvec.translate.values import Scalar
from shmvec.transport.arena import Array
from shmvec.transport.ring import Rows, Slot

_BITS: int = lib.SHMVEC_COLUMN_BITS
_FIRST: int = lib.SHMVEC_SAW_INFO
_MOST_RECIPES = 4096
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
        layout = results.final and results.final.layout
        self._ends_in_array = bool(layout and layout[1] and results.tree.is_leaf)
        self._recipes: dict[int, list[tuple[int, str, str, Any, Any]]] = {}
        self._is_plain = [
            column.form is None
            or (column.layout and getattr(column.form, "kind", 0) is not np.bool_)
            for column in self._columns
        ]

    def plain_columns(self, slot: Slot) -> list[tuple[str, int]]:
        """For `Shortcut`: the keys of the first columns, as long as each is a key to itself."""
        places, found = {key: at for at, key in enumerate(slot.arrays)}, dict[str, int]()
        for at, column, _, values, mask in (
            self._keys["info"] if len(self._columns) <= _BITS else ()
        ):
            name, *deeper = map(str, column.path)
            if deeper or name in found or column.form is None or not self._is_plain[at]:
                break
            found |= {name: places[values], f"_{name}": places[mask]}
        return list(found.items())

    def read_whole(self, slot: Slot, summary: int) -> Info:
        """For all envs of a step that C took alone, whose summary says which columns they gave."""
        if (steps := self._recipes.get(summary)) is None:
            steps = self._recipes[summary] = self._recipe(summary)
            if len(self._recipes) > _MOST_RECIPES:
                self._recipes.clear()
        if not steps:
            return self.read(slot, summary, {})
        hand, arrays, dicts = slot.hand, slot.arrays, [Info()]
        for parent, name, mask_name, values, mask in steps:
            holder = dicts[parent]
            if values:
                holder[name] = hand(arrays[values])
            else:
                dicts.append(holder.setdefault(name, {}))
            holder[mask_name] = hand(arrays[mask])
        if summary & lib.SHMVEC_SAW_END:
            self._add_final_obs(dicts[0], slot, {})
        return dicts[0]

    def _recipe(self, summary: int) -> list[tuple[int, str, str, Any, Any]]:
        """For each key: the number of its dict, its name, its mask's, and their columns.

        It is empty if some key is not one plain column.
        """
        steps: list[tuple[int, str, str, Any, Any]] = []
        dicts: dict[Any, int] = {("info",): 0}
        if summary & lib.SHMVEC_SAW_END:
            steps.append((0, "final_info", "_final_info", None, "_final_info"))
            dicts["final_info",] = 1
        for group, keys in self._keys.items():
            present = [each for each in keys if summary & each[2]]
            is_plain = all(self._is_plain[each[0]] for each in present) and len(keys) <= _BITS
            if not is_plain or len({each[1].path for each in present}) < len(present):
                return []
            for _, column, _, values, mask in present:
                *parents, name = column.path
                if (parent := dicts.get((group, *parents))) is None:
                    return []
                steps.append((parent, name, f"_{name}", column.form and values, mask))
                if column.form is None:
                    dicts[(group, *column.path)] = len(dicts)
        return steps

    def read(self, slot: Slot | Rows, summary: int, extras: Mapping[int, Extra]) -> Info:
        """The extras are by row."""
        info = self._group(slot, "info", summary, {row: e.info for row, e in extras.items()})
        if not (self._same_step and summary & lib.SHMVEC_SAW_END):
            return info
        if np.count_nonzero(slot.arrays["_final_obs"]):
            ended = {row: each for row, each in extras.items() if each.final_info is not None}
            finals = {row: each.final_info or {} for row, each in ended.items()}
            info["final_info"] = self._group(slot, "final_info", summary, finals)
            info["_final_info"] = slot.hand(slot.arrays["_final_info"])
            self._add_final_obs(info, slot, ended)
        return info

    def _add_final_obs(self, info: Info, slot: Slot | Rows, extras: Mapping[int, Extra]) -> None:
        hand, arrays, tree, final = slot.hand, slot.arrays, self._results.tree, self._results.final
        ended = info["_final_obs"] = hand(arrays["_final_obs"])
        if self._dense:
            leaves = [hand(arrays["final_obs", at]) for at in range(len(tree.paths))]
            info["final_obs"] = tree.build(leaves)
            return
        objects = info["final_obs"] = np.empty(len(ended), object)
        rows = ended.nonzero()[0]
        if self._ends_in_array:
            final_objects(tree, [arrays["final_obs"]], rows, objects)
        elif final:
            in_c = [row for row in rows.tolist() if row not in extras]
            _put(objects, final, arrays["final_obs"], np.array(in_c, np.intp))
        for row, extra in extras.items():
            objects[row] = extra.final_obs

    def _group(
        self, slot: Slot | Rows, group: str, summary: int, extras: Mapping[int, Info]
    ) -> Info:
        arrays, hand = slot.arrays, slot.hand
        by_path: dict[Any, list[Any]] = {}
        for each in self._keys[group]:
            if summary & each[2] and np.count_nonzero(arrays[each[4]]):
                by_path.setdefault(each[1].path, []).append(each)
        slow, batches = {key for info in extras.values() for key in info}, {}
        for path, keys in by_path.items():
            at, column, _, values, mask = keys[0]
            if path[0] in slow:
                continue
            if len(keys) == 1 and self._is_plain[at]:
                batch: Any = {} if column.form is None else hand(arrays[values])
                batches[path] = batch, hand(arrays[mask])
            elif merged := _merged([(each[1], arrays[each[3]], arrays[each[4]]) for each in keys]):
                batches[path] = merged
            else:
                slow.add(path[0])
        info: Info = {}
        each_env: dict[int, Info] = {}
        for path, keys in by_path.items():
            if path[0] not in slow:
                holder = functools.reduce(operator.getitem, path[:-1], info)
                holder[path[-1]], holder[f"_{path[-1]}"] = batches[path]
                continue
            for _, column, _, values, mask in keys:  # env by env, as Gymnasium does it
                for row in arrays[mask].nonzero()[0].tolist():
                    enter(each_env.setdefault(row, {}), column, arrays[values][row])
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


def _merged(parts: list[tuple[Column, Array, Array]]) -> tuple[Array, Array] | None:
    """The batch of one key and its mask, unless the key's values must be taken env by env."""
    forms, masks = [column.form for column, _, _ in parts], [mask for _, _, mask in parts]
    if any(form is None or isinstance(form, ArrayForm) for form in forms):
        return None
    first = min(parts, key=lambda part: part[2].argmax())[0].form
    if not isinstance(first, Scalar) or first.kind is np.bool_:
        batch: Any = np.empty(len(masks[0]), object)
        for column, cells, mask in parts:
            _put(batch, column, cells, mask)
    elif all(isinstance(form, Scalar) for form in forms):
        if (batch := merged_numbers([part[1:] for part in parts])) is None:
            return None
    else:
        return None
    return batch, functools.reduce(operator.or_, masks[1:], masks[0].copy())


def _put(objects: Array, column: Column, cells: Array, rows: Array) -> None:
    assert column.form
    structs = cells.reshape(len(cells), -1)[rows].view(np.uint8)
    found = column.record.read_each(column.form, structs)
    objects[rows] = np.fromiter(found, object, len(found))


def enter(info: Info, column: Column, cell: Any) -> None:
    """A dict's column comes before those of its entries."""
    for key in column.path[:-1]:
        info = info[key]
    form, memory = column.form, np.ascontiguousarray(cell).data
    info[column.path[-1]] = {} if form is None else column.record.read(form, memory)
