"""Finds the inconsistencies in a user's declaration, which would otherwise be silently wrong."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from shmvec._binding import lib
from shmvec.kernels.abi.library import Configuration, Kernel, is_static
from shmvec.kernels.abi.records import Field, Record, as_bound
from shmvec.options import NAMES as OPTION_NAMES

_ATTRIBUTES = (
    "np_random np_random_seed has_reset spec metadata render_mode observation_space action_space "
    "reset step render close episode_count episode_returns episode_lengths"
)
_ARGUMENTS = "id wrappers max_episode_steps disable_env_checker"
_INFO_KEYS = "final_obs final_info episode env_id restarted"
_RESERVED = {
    "params": {*_ATTRIBUTES.split(), *_ARGUMENTS.split(), *OPTION_NAMES},
    "options": {"reset_mask"},
    "state": set(_ATTRIBUTES.split()),
    "info": set(_INFO_KEYS.split()),
}


def faults(kernel: Kernel) -> Iterator[str]:
    """All but those of the spaces' sizes and bounds, which `configure` may yet change."""
    declared = kernel.c
    for name in ("reset", "step"):
        if not getattr(declared, name) and not getattr(declared, f"{name}_block"):
            yield f"it gives neither .{name} nor .{name}_block"
    if declared.state.size == 0:
        yield "it gives no .state; use SHMVEC_OPAQUE(State) if no member is an attribute"
    if declared.block_size > lib.SHMVEC_MAX_BLOCK:
        yield f".block_size is {declared.block_size}, and the most is {lib.SHMVEC_MAX_BLOCK}"
    for name in ("observation", "action", "info"):
        count, least = getattr(declared, name).count, int(name != "info")
        if not least <= count <= lib.SHMVEC_MAX_FIELDS:
            yield f".{name} has {count} fields, and needs {least} to {lib.SHMVEC_MAX_FIELDS}"

    for name in ("params", "options", "state", "observation", "action", "info"):
        record = Record(getattr(declared, name))
        yield from _within(name, _layout_faults(record))
        for field in record.fields:
            if name in ("observation", "action", "info") and (field.hidden or field.read_only):
                yield f"in .{name}, `{field.name}` has .flags, which are for attributes and options"
            if name in _RESERVED:
                yield from _within(name, _value_faults(field, name))
    for name in kernel.params.by_name.keys() & kernel.state.by_name.keys():
        yield f"`{name}` names a field of both .params and .state"


def space_faults(configuration: Configuration) -> Iterator[str]:
    for name in ("observation", "action"):
        record = getattr(configuration, name)
        found = [*_pointer_faults(record, configuration), *_layout_faults(record)] or [
            fault for field in record.fields for fault in _leaf_faults(field, name)
        ]
        if not found:
            try:
                record.space(np.float32 if name == "action" else None)
            except ValueError as error:
                found.append(str(error).rstrip("."))
        yield from _within(name, found)


def refuse(name: str, found: Iterable[str]) -> None:
    if listed := "; ".join(found):
        raise ValueError(f"The declaration of {name} is inconsistent: {listed}.")


def _within(record: str, found: Iterable[str]) -> Iterator[str]:
    return (f"in .{record}, {fault}" for fault in found)


def _layout_faults(record: Record) -> Iterator[str]:
    for field in record.fields:
        if field.offset + field.size > record.size:
            yield f"`{field.name}` lies outside the struct; does its SHMVEC_FIELD name another?"
        if record.by_name[field.name] is not field:
            yield f"two fields have the name `{field.name}`"
    for first, second in pairwise(sorted(record.fields, key=lambda field: field.offset)):
        if first.offset + first.size > second.offset:
            yield f"`{first.name}` and `{second.name}` overlap"


def _pointer_faults(record: Record, configuration: Configuration) -> Iterator[str]:
    """An array that was local to `configure` is gone by the time that it is read."""
    params = configuration.params
    for field in record.fields:
        for setting, address in field.addresses.items():
            if address in configuration.lasting:
                continue
            if not (0 <= address - params.ctypes.data < params.size or is_static(address)):
                yield (
                    f"the .{setting} of `{field.name}` must outlive `configure`; keep that array "
                    "in the params struct"
                )


def _value_faults(field: Field, record: str) -> Iterator[str]:
    name = field.name
    is_info = record == "info"
    if (is_info or not field.hidden) and (name in _RESERVED[record] or name.startswith("_")):
        yield f"the name `{name}` is reserved; give the field another with .name"
    if field.choices is not None:
        yield f"`{name}` has .n or .nvec, which are for spaces; use .low and .high"
    if is_info and field.is_text:
        yield f"`{name}` is text, which an info cannot hold; use an array of uint8_t"
    # State needs no default, since `reset` gives it its values.
    if record in ("params", "options") or np.any(field.default):
        default = field.default if field.is_text else np.broadcast_to(field.default, field.shape)
        try:
            field.encode(default if field.is_text or field.shape else default.item())
        except ValueError as error:
            yield f"the default is wrong: {str(error).rstrip('.')}"


def _leaf_faults(field: Field, record: str) -> Iterator[str]:
    name, dtype = field.name, field.dtype
    if field.gives_text and record == "observation":
        is_index = dtype.kind in "iu" and not field.shape
        if not (field.is_text or is_index) or field.choices is not None or field.bounded:
            yield f"`{name}` is text, so it must be a char array or one integer, with no bounds"
    elif field.gives_text or field.is_number:
        yield f"`{name}` must have a plain number type, such as float or int64_t"
    elif field.is_binary and not (field.shape and np.all(field.choices == 2) and not field.start):
        yield f"`{name}` is SHMVEC_BINARY, so it must be an array with .n = 2 and no .start"
    elif field.choices is not None:
        yield from _discrete_faults(field, field.choices, record)
    elif field.start:
        yield f"`{name}` has .start, which needs .n or .nvec"
    elif record == "action" and dtype.kind != "f":
        yield f"`{name}` needs .n or .nvec to be discrete, or the type float or double to be a Box"
    elif not np.all(field.low <= field.high):
        yield f"`{name}` has a .low above its .high"
    elif field.bounded and dtype.kind != "f":
        bounds = np.append(field.low, field.high)
        if np.any(np.isfinite(bounds) & (as_bound(bounds, dtype) != bounds)):
            yield f"`{name}` has bounds that {dtype} cannot hold"


def _discrete_faults(field: Field, choices: Any, record: str) -> Iterator[str]:
    name = field.name
    own = "int8" if field.is_binary else "int64"
    allowed = (own,) if record == "observation" else ("int32", "int64")
    if field.dtype.name not in allowed:
        yield f"`{name}` is discrete, so its type must be {' or '.join(f'{t}_t' for t in allowed)}"
    elif choices.min() < 1:
        yield f"`{name}` has a size of {choices.min()}; .n and .nvec must be positive"
    elif not (
        np.iinfo(field.dtype).min <= field.start
        and field.start + int(choices.max()) - 1 <= np.iinfo(field.dtype).max
    ):
        yield f"`{name}` has values that {field.dtype} cannot hold"
    if field.bounded:
        yield f"`{name}` has both a discrete size and bounds; use .n and .start alone"
