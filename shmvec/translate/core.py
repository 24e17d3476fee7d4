"""The env beneath the wrappers, which runs as its kernel."""

import contextlib
import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec import internals
from shmvec._binding import lib
from shmvec.batching.trees import Tree
from shmvec.kernels.abi.records import KINDS, Field, Record
from shmvec.kernels.blueprint import Blueprint, keeper_of
from shmvec.translate import arrays
from shmvec.translate.errors import Refusal, Unsupported
from shmvec.translate.merging import address, loops
from shmvec.translate.places import Node
from shmvec.translate.records import detached
from shmvec.translate.values import (
    ABSENT,
    NONE,
    Array,
    Buffer,
    Entries,
    Namespace,
    Native,
    Ref,
    Rng,
    Scalar,
    Union,
    Value,
    c_strides,
    c_type,
    literal,
    same,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_MOST_TEXTS = 256  # the options that the tag of a `Union` tells apart
_ONLY_IN_PYTHON = ("render", "close", "np_random_seed", internals.SEED, internals.GENERATOR)


def lacking(blueprint: Blueprint, name: str) -> Unsupported:
    return Unsupported(f"The {blueprint.name} kernel has no `{name}`.", kind="core", fatal=True)


class Core:
    def __init__(self, blueprint: Blueprint, node: Node) -> None:
        self.blueprint, self.node = blueprint, node
        self._owners = {
            name: Namespace(functools.partial(self._method, name))
            for name in blueprint.twin.method_owners
        }
        configuration = blueprint.kernel.configure(blueprint.plans[0].fields)
        self._observation, self._action = configuration.observation, configuration.action
        for field in self._observation.fields:
            if field.is_text or len(field.lines or ()) > _MOST_TEXTS:
                raise Refusal(f"The observation's `{field.name}` has too many texts to translate.")

    def attribute(self, cx: "Context", name: str) -> Value | None:
        """None if the Python object still has it."""
        if name in ("step", "reset"):
            return Native(self._step if name == "step" else self._reset)
        if name == "np_random":
            return Rng("call->rng")
        if name in _ONLY_IN_PYTHON:
            raise Unsupported(f"The env's `{name}` is not translated.", kind="core")
        if name in self._owners:
            return self._owners[name]
        keeper = keeper_of(self.blueprint, self.node.kind, name)
        if keeper == "nobody":
            raise lacking(self.blueprint, name)
        if keeper == "object":
            return None
        attribute = self.blueprint.twin.attributes.get(name)
        fields = self._fields(cx, None if attribute else name)
        value = cx.call(attribute.read, fields) if attribute else fields.entries[name]
        cx.freeze_all(value)
        return detached(value, cx.store)

    def _fields(self, cx: "Context", only: str | None = None) -> Entries:
        """Those that nothing reads are dropped from the C."""
        kernel = self.blueprint.kernel
        fields = {
            field.name: _read(cx, base, field)
            for base, record in (("core_params", kernel.params), ("core_state", kernel.state))
            for field in record.fields
            if field.name == only or not (only or field.is_text)
        }
        for each in fields.values():
            for root in each.roots if isinstance(each, Array) else ():
                root.frozen = root.settled = True
        return Entries(fields)

    def _method(self, owner: str, name: str) -> Value:
        method = self.blueprint.twin.methods.get(f"{owner}.{name}")
        if method is None:
            raise lacking(self.blueprint, f"{owner}.{name}")
        return Native(
            lambda cx, *args, **kwargs: cx.call(method, self._fields(cx), *args, **kwargs)
        )

    def require_own(self, name: str) -> None:
        """Raises unless the attribute may be set on the Python object."""
        twin = self.blueprint.twin
        keeper = keeper_of(self.blueprint, self.node.kind, name)
        if keeper == "nobody" or name in twin.static:
            raise lacking(self.blueprint, name)
        if keeper == "kernel" or "np_random" in name:
            raise Unsupported(f"Setting the env's `{name}` is not translated.", kind="core")

    def _step(self, cx: "Context", action: Value) -> Value:
        cx.code.emit("call->action_kind = SHMVEC_NP_FLOAT64;")
        for path, field in zip(self._action.paths(), self._action.fields, strict=True):
            leaf = action
            for key in path:
                leaf = cx.call(operator.getitem, leaf, key)
            cx.split(leaf, lambda each, field=field: _give(cx, field, each))  # type: ignore[misc]
        obs, info = self._wait(cx, "STEP")
        if self.blueprint.twin.observed:  # a write to it would be one to the env's state
            cx.freeze_all(obs)
        reward = _of_kind(cx, "call->reward", "call->reward_kind")
        flags = (cx.scalar(bool, f"call->{name}") for name in ("terminated", "truncated"))
        return cx.lift((obs, reward, *flags, info))

    def _reset(self, cx: "Context", *, seed: Value = NONE, options: Value = NONE) -> Value:
        def check(given: Sequence[Value]) -> None:
            if not same(given[0], NONE) or not (same(given[1], NONE) or not cx.entries(given[1])):
                raise Unsupported("A reset with a seed or options is not translated.", kind="core")

        cx.resolve([seed, options], check)
        return cx.lift(self._wait(cx, "RESET"))

    def _wait(self, cx: "Context", want: str) -> tuple[Value, Value]:
        cx.effects += 1
        cx.code.wait_for_core(want)
        entries: dict[str, Value] = {}
        for bit, field in enumerate(self.blueprint.kernel.info.fields):
            omitted = cx.scalar(np.uint8, f"call->omitted_info >> {bit} & 1").text
            entries[field.name] = Union(omitted, (_read(cx, "core_info", field), ABSENT))
        observe = self.blueprint.twin.observe
        obs = cx.call(observe, self._fields(cx)) if observe else _observation(cx, self._observation)
        return obs, Ref(Entries(entries))


def _observation(cx: "Context", record: Record) -> Value:
    tree = Tree(record.space())
    fields = dict(zip(record.paths(), record.fields, strict=True))

    def boxed(part: Any) -> Value:
        if isinstance(part, dict):
            return Ref(Entries({key: boxed(each) for key, each in part.items()}))
        return cx.lift(tuple(map(boxed, part)) if isinstance(part, tuple) else part)

    leaves = [_read(cx, "core_obs", fields[path], as_box=True) for path in tree.paths]
    return boxed(tree.build(leaves))


def _at(base: str, dtype: Any, offset: int) -> str:
    return f"SHMVEC_AT({c_type(dtype)}, call->{base}, {offset})"


def _of_kind(cx: "Context", value: str, kind: str) -> Value:
    """A `shmvec_number`."""
    options: list[Value] = []
    for _, each in sorted(KINDS.items()):
        text = cx.code.variable(each)
        converted = f"({c_type(each)}){value}"
        with cx.code.into(cx.code.reserve(only_for=text)):
            cx.code.emit(f"if ({kind} == {len(options)}) {text} = {converted};")
        options.append(Scalar(each, text))
    return Union(cx.scalar(np.uint8, kind).text, tuple(options))


def _read(cx: "Context", base: str, field: Field, as_box: bool = False) -> Value:
    """A copy of a member, of the type that it has in Python."""
    if field.is_text:
        raise Unsupported(f"The text `{field.name}` is not translated.", kind="core")
    if field.is_number:
        value, kind = _at(base, float, field.offset), _at(base, int, field.offset + 8)
        return _of_kind(cx, f"*{value}", f"*{kind}")
    pointer = _at(base, field.dtype, field.offset)
    if as_box and field.lines is not None:
        texts = tuple(map(cx.lift, field.lines))
        return Union(cx.scalar(np.uint8, f"*{pointer}").text, texts) if texts[1:] else texts[0]
    if field.shape or (as_box and field.choices is None):
        roots = frozenset({Buffer()})
        return arrays.copy(
            cx, Array(field.dtype, field.shape, c_strides(field.shape), pointer, roots)
        )
    own = field.dtype.type if field.is_numpy_scalar else type(field.dtype.type(0).item())
    text = cx.code.variable(own)
    with cx.code.into(cx.code.reserve(only_for=text)):
        cx.code.emit(f"{text} = *{pointer};")
    return Scalar(own, text)


def _give(cx: "Context", field: Field, action: Value) -> None:
    """Stores a part of the action. What the kernel would refuse, Python is left to refuse."""
    leaves = arrays.leaves(arrays.nested(cx, action))
    if any(isinstance(leaf, Union) for leaf in leaves):
        raise Unsupported("The types in an action that is a list vary.", "Make it an array.")
    given = arrays.as_array(cx, action)
    kinds = {
        lib.SHMVEC_PY_FLOAT
        if arrays.is_weak(leaf)
        else lib.SHMVEC_NP_FLOAT32
        if arrays.dtype_of(leaf) == np.float32
        else lib.SHMVEC_NP_FLOAT64
        for leaf in leaves
    }
    if given.shape != field.shape or len(kinds) > 1:
        raise Unsupported(
            f"The env is given an action of the shape {given.shape}, or of mixed types.",
            kind="core",
        )
    head, index = loops(given.shape)
    element = address(given, index)
    if field.choices is None:
        cx.code.emit(f"call->action_kind = {kinds.pop()};")
        fault = f"{element} != {element}"
    elif given.dtype.kind == "f":
        raise Unsupported("The env is given a float as a discrete action.", kind="core")
    else:
        choices = cx.survey.tables.constant(np.asarray(field.choices, np.uint64), Buffer())
        fault = (
            f"(uint64_t){element} - {literal(field.start)} >= {arrays.reader(cx, choices)(index)}"
        )
    with cx.code.braces(head) if head else contextlib.nullcontext():
        cx.leave_if(fault, "The env refuses its action.")
    pointer = _at("core_action", field.dtype, field.offset)
    arrays.put(
        cx, Array(field.dtype, field.shape, c_strides(field.shape), pointer, frozenset()), given
    )
