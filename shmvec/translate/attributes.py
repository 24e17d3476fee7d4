"""Reads and writes attributes, by Python's rules for classes, descriptors and instances."""

import enum
import types
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate import queues
from shmvec.translate.errors import Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import Handle, is_helper
from shmvec.translate.operations.table import ATTRIBUTES, FUNCTIONS
from shmvec.translate.places import Place
from shmvec.translate.records import describe, detached, is_constant, is_data
from shmvec.translate.survey import shared_write
from shmvec.translate.values import (
    ABSENT,
    LOST,
    MISSING,
    Bound,
    Compound,
    Const,
    Items,
    Live,
    Namespace,
    Ref,
    Union,
    Value,
    options_of,
    same,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_METHODS = (types.FunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
Otherwise = Callable[[], Value]


@dataclass(eq=False)
class Super(Value):
    after: type
    receiver: Value


def _raise() -> Value:
    raise Raises("AttributeError")


def _in_class(cx: "Context", bases: tuple[type, ...], name: str) -> Place | None:
    for base in bases:
        node = cx.survey.shared_node(base)
        if name in vars(base):
            return node.place("attribute", name)
        if node.is_watched:
            cx.read(node.place("attribute", name))  # so that it is noticed if the class gains it
    return None


def _member(cx: "Context", place: Place | None) -> Any:
    if place is None:
        return MISSING
    member = cx.survey.objects(place)[0]
    if place.node.is_watched and (is_constant(member) or isinstance(member, _METHODS)):
        cx.read(place)
    return member


def _bound(cx: "Context", place: Place, receiver: Value | None, kind: type) -> Value:
    """What a member of a class gives when it is read through an instance, or through the class."""
    member = _member(cx, place)
    if isinstance(member, staticmethod):
        return cx.lift(member.__func__)
    if isinstance(member, classmethod):
        return Bound(cx.lift(member.__func__), Const(kind))
    if isinstance(member, _METHODS) or (id(member) in FUNCTIONS and hasattr(member, "__get__")):
        return Const(member) if receiver is None else Bound(Const(member), receiver)
    if receiver is not None and type(member) is property:
        return cx.call(member.fget, receiver)
    if isinstance(receiver, Handle) and isinstance(member, types.MemberDescriptorType):
        return cx.present(_field(cx, receiver, place.key), _raise)
    if isinstance(receiver, Live) and isinstance(member, types.MemberDescriptorType):
        return cx.present(cx.load(receiver.node.place("field", place.key)), _raise)
    if hasattr(type(member), "__get__") and not isinstance(member, enum.Enum):
        raise Unsupported(f"`{kind.__name__}.{place.key}` is not translated.")
    return cx.load(place)


def _field(cx: "Context", owner: Handle, name: str) -> Value:
    if not access.is_instance(owner):
        raise Unsupported(f"`{owner.kind.__name__}.{name}` is not translated.")
    return access.load(cx, owner, name)


def special(cx: "Context", receiver: Value, name: str) -> Value:
    """A method such as `__len__`, which Python looks for in the class alone."""
    kind = cx.kind_of(receiver)
    place = _in_class(cx, kind.__mro__, name)
    if place is None or not isinstance(_member(cx, place), types.FunctionType):
        raise Unsupported(f"`{name}` of a {kind.__name__} is not translated.")
    return _bound(cx, place, receiver, kind)


def has_special(cx: "Context", receiver: Value, name: str) -> bool:
    place = _in_class(cx, cx.kind_of(receiver).__mro__, name)
    return isinstance(_member(cx, place), types.FunctionType)


def read(cx: "Context", owner: Value, name: str, otherwise: Otherwise = _raise) -> Value:
    if isinstance(owner, Union):
        return cx.split(owner, lambda each: read(cx, each, name, otherwise))
    if isinstance(owner, Namespace):
        return owner.attribute(name)
    if isinstance(owner, Super):
        kind = cx.kind_of(owner.receiver)
        if owner.after not in kind.__mro__:
            raise Unsupported("`super()` is translated only in the methods of instances.")
        place = _in_class(cx, kind.__mro__[kind.__mro__.index(owner.after) + 1 :], name)
        return _bound(cx, place, owner.receiver, kind) if place else otherwise()
    kind = cx.kind_of(owner)
    if name == "__class__":
        return Const(kind)
    if isinstance(owner, Const) and (found := _of_constant(cx, owner.value, name, otherwise)):
        return found
    if isinstance(owner, Items) and name in getattr(kind, "_fields", ()):
        return owner.items[kind._fields.index(name)]  # type: ignore[attr-defined]
    if isinstance(owner, Compound) and (run := ATTRIBUTES.get((type(owner), name))):
        return run(cx, owner)
    if isinstance(owner, Compound) and (np.ndarray, name) in ATTRIBUTES and kind is np.ndarray:
        if (owner := owner.settled(cx)) and isinstance(owner, Compound):
            raise Unsupported(f"`{name}` is not translated for this array.")
        return read(cx, owner, name, otherwise)
    for base in kind.__mro__:
        if run := ATTRIBUTES.get((base, name)):
            return run(cx, owner)
    if isinstance(owner, Live) or (isinstance(owner, Handle) and access.is_instance(owner)):
        return _of_instance(cx, owner, name, otherwise)
    if issubclass(kind, np.generic) and hasattr(kind, name):
        kind = np.ndarray if isinstance(vars(np.ndarray).get(name), _METHODS) else kind
    place = _in_class(cx, kind.__mro__, name)
    return _bound(cx, place, owner, kind) if place else otherwise()


def _of_constant(cx: "Context", obj: Any, name: str, otherwise: Otherwise) -> Value | None:
    if isinstance(obj, types.ModuleType):
        node = cx.survey.shared_node(obj)
        return cx.present(
            cx.load(node.place("field" if node.is_fixed else "attribute", name)), otherwise
        )
    if isinstance(obj, enum.EnumMeta) and name in obj.__members__:
        return Const(obj[name])
    if isinstance(obj, type) and name in ("__name__", "__qualname__"):
        return Const(getattr(obj, name))
    if isinstance(obj, type):
        place = _in_class(cx, obj.__mro__, name)
        return _bound(cx, place, None, obj) if place else otherwise()
    if isinstance(obj, enum.Enum) and name in ("name", "value", *vars(obj)):
        return cx.lift(getattr(obj, name))
    if isinstance(obj, np.dtype | np.iinfo | np.finfo | range | slice) and hasattr(obj, name):
        return cx.lift(getattr(obj, name))
    if isinstance(obj, types.FunctionType):
        raise Unsupported("The attributes of a function are not translated.")
    return None


def _require_plain(cx: "Context", kind: type, hook: str) -> None:
    if isinstance(_member(cx, _in_class(cx, kind.__mro__, hook)), types.FunctionType):
        raise Unsupported(f"{kind.__name__} has a `{hook}` of its own.")


def _of_instance(cx: "Context", owner: Live | Handle, name: str, otherwise: Otherwise) -> Value:
    kind = cx.kind_of(owner)
    if _is_kernels(cx, owner) and cx.core and (found := cx.core.attribute(cx, name)):
        return found
    _require_plain(cx, kind, "__getattribute__")
    place = _in_class(cx, kind.__mro__, name)

    def beyond() -> Value:
        if place:
            return _bound(cx, place, owner, kind)
        if not has_special(cx, owner, "__getattr__"):
            return otherwise()
        if otherwise is not _raise:
            raise Unsupported(f"Whether {kind.__name__} has `{name}` is up to its `__getattr__`.")
        return cx.call(special(cx, owner, "__getattr__"), name)

    if hasattr(type(_member(cx, place)), "__set__") or not _has_dict(owner):
        return beyond()
    if isinstance(owner, Handle):
        return cx.present(_field(cx, owner, name), beyond)
    return cx.present(cx.load(owner.node.place("attribute", name)), beyond)


def _is_kernels(cx: "Context", owner: Value) -> bool:
    is_core = cx.core is not None and isinstance(owner, Live) and owner.node is cx.core.node
    return is_core and not cx.survey.is_whole


def _has_dict(owner: Live | Handle) -> bool:
    if isinstance(owner, Handle):
        return bool(owner.kind.__dictoffset__)
    return hasattr(owner.node.objects[0], "__dict__")


def assign(cx: "Context", owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, Union):
        cx.split(owner, lambda each: assign(cx, each, name, value))
        return
    if isinstance(owner, Const) and isinstance(owner.value, type | types.ModuleType):
        raise shared_write(cx.survey.shared_node(owner.value).place("attribute", name))
    kind = cx.kind_of(owner)
    if not isinstance(owner, Live | Handle) or (isinstance(owner, Handle) and not is_helper(kind)):
        raise Unsupported(f"Setting `{name}` of a {kind.__name__} is not translated.")
    if cx.core and _is_kernels(cx, owner):
        cx.core.require_own(name)
    _require_plain(cx, kind, "__setattr__")
    member = _member(cx, _in_class(cx, kind.__mro__, name))
    is_slot = isinstance(member, types.MemberDescriptorType)
    if type(member) is property and member.fset:
        cx.call(member.fset, owner, value)
    elif not is_slot and (hasattr(type(member), "__set__") or not _has_dict(owner)):
        raise Unsupported(f"Setting `{kind.__name__}.{name}` is not translated.")
    elif isinstance(owner, Handle):
        access.store(cx, owner, name, "0", value)
    else:
        write(cx, owner.node.place("field" if is_slot else "attribute", name), value)


def write(cx: "Context", place: Place, value: Value) -> None:
    """Assigns to a place. The state itself changes only when the call ends."""
    survey, contents = cx.survey, cx.contents(value)
    if place.node.is_shared:
        raise shared_write(place)
    if same(value, cx.read(place)):
        return
    cx.effects += 1
    value = access.settled(cx, value)
    if not place.is_heap and (access.needs_heap(cx, value) or access.is_heavy(cx, value)):
        access.demand(cx, value, place)
    if not place.is_heap and isinstance(contents, Items) and contents.kind is deque:
        survey.will_be_queue(place, (deque, contents.maxlen))
    if place.is_queue:
        if not isinstance(value, Ref) or not isinstance(contents, Items) or contents.frozen:
            raise Unsupported(
                f"`{place.name}` is a list that changes, and is given something else."
            )
        survey.note(place, "written")
        queues.rebind(cx, place, contents)
        cx.store[value] = LOST
        return
    if any(same(each, ABSENT) for each in options_of(value)):
        raise Unsupported("What Python gives here is not known.")
    if place.is_heap:
        value = access.kept(cx, value)
    else:
        detached(value, cx.store)
    try:
        for each in () if place.written or place.is_heap else survey.objects(place):
            describe(each)
    except Unsupported:
        if all(is_data(each) or survey.heap.sort_of(each) for each in survey.objects(place)):
            access.demand(cx, value, place)
        raise
    survey.note(place, "written")
    for option in options_of(value):
        cx.code.name(getattr(option, "text", ""), place.name)
    cx.store[place] = value
    if cx.has_left:
        cx.foresee(place)
