"""Calls: of operations, of Python functions, which are translated in place, and of objects."""

import ast
import functools
import random
import sys
import types
import typing
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shmvec.translate import attributes, cursors, sources
from shmvec.translate.errors import (
    GLOBAL_STREAM_HINT,
    Foreign,
    GlobalDraw,
    Mixed,
    Raises,
    Unsupported,
)
from shmvec.translate.heap.pools import DICTS, Handle
from shmvec.translate.operations.table import (
    CLASSES,
    FALLBACKS,
    FOREIGN,
    FUNCTIONS,
    HEAP_METHODS,
    SPECIALS,
    Operation,
)
from shmvec.translate.places import Node
from shmvec.translate.scopes import Closure, Scope
from shmvec.translate.statements import Body
from shmvec.translate.values import (
    NONE,
    Array,
    Bound,
    Const,
    Entries,
    Items,
    Live,
    Native,
    Ref,
    Scalar,
    Union,
    Value,
    parts,
)

if TYPE_CHECKING:
    from shmvec.translate.context import Context

Keywords = dict[str, Value]
_DEEPEST = 60
_DISPATCHER = functools.singledispatch(id).__code__  # type: ignore[attr-defined]
_GENERATOR_FLAGS = 0x20 | 0x80 | 0x200
_GLOBAL_STREAMS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]


def call(cx: "Context", function: Value, args: Sequence[Value], kwargs: Keywords) -> Value:
    if isinstance(function, Union):
        return cx.split(function, lambda each: call(cx, each, args, kwargs))
    if isinstance(function, Bound):
        return call(cx, function.function, [function.receiver, *args], kwargs)
    if isinstance(function, Native):
        return function.run(cx, *args, **kwargs)
    if isinstance(function, Closure):
        return _enter(cx, function, args, kwargs)
    if isinstance(function, Const):
        return _call_constant(cx, function.value, args, kwargs)
    if isinstance(function, Handle):
        return call(cx, attributes.special(cx, function, "__call__"), args, kwargs)
    if not isinstance(function, Live):
        raise Raises("TypeError")
    node = function.node

    def field(name: str) -> Value:
        return cx.read(node.place("field", name))

    if node.kind is types.FunctionType:
        return _call_function(cx, node, args, kwargs)
    if any(getattr(node.objects[0], "__self__", None) is each for each in _GLOBAL_STREAMS):
        raise _missing(node.objects[0])
    if node.kind is types.MethodType:
        return call(cx, field("__func__"), [field("__self__"), *args], kwargs)
    if node.is_shared and isinstance(origin := typing.get_origin(node.objects[0]), type):
        return call(cx, Const(origin), args, kwargs)
    if node.kind is functools.partial:
        args, kwargs = [*cx.items(field("args")), *args], cx.entries(field("keywords")) | kwargs
        return call(cx, field("func"), args, kwargs)
    if not attributes.has_special(cx, function, "__call__"):
        raise _missing(node.objects[0])
    return call(cx, attributes.special(cx, function, "__call__"), args, kwargs)


def _missing(function: Any) -> Unsupported:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", "this object")
    if any(owner is each for each in _GLOBAL_STREAMS) or function is np.random.seed:
        return GlobalDraw(f"`{name}` uses a global generator.", GLOBAL_STREAM_HINT)
    return Foreign(f"A call of `{name}` is not translated.")


def _call_constant(cx: "Context", function: Any, args: Sequence[Value], kwargs: Keywords) -> Value:
    if operation := FUNCTIONS.get(id(function)):
        return _operate(cx, operation, args, kwargs)
    if isinstance(function, types.FunctionType):
        return _call_function(cx, cx.survey.shared_node(function), args, kwargs)
    for (module, name), run in FOREIGN.items():
        is_native = isinstance(function, types.BuiltinFunctionType)
        if is_native and function is getattr(sys.modules.get(module), name, None):
            return _operate(cx, Operation(function, run, False, False), args, kwargs)
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        try:
            make: Any = function
            return Items(function, tuple(map(cx.lift, make(*args, **kwargs))))
        except TypeError:
            raise Raises("TypeError") from None
    for construct in CLASSES if isinstance(function, type) else ():
        if (made := construct(cx, function, args, kwargs)) is not NotImplemented:
            return made  # type: ignore[no-any-return]
    raise _missing(function)


def _operate(cx: "Context", operation: Operation, args: Sequence[Value], kwargs: Keywords) -> Value:
    def run(values: list[Value]) -> Value:
        own, named = values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))
        is_pure = operation.pure and "out" not in kwargs
        if is_pure and (folded := cx.fold(operation.function, own, named)):
            return folded
        origins = cx.origins_of(values) if is_pure else None
        try:
            result = _dispatch(cx, operation, own, named)
        except Mixed as mixed:
            if not any(each is mixed.sequence for each in values):
                raise Unsupported("The types of the values in a list vary.") from None
            array = cx.call(np.asarray, mixed.sequence)
            return cx.resolve([array if each is mixed.sequence else each for each in values], run)
        except Unsupported as gap:
            cx.pin(origins)
            could_help = gap.kind == "unsupported" and id(operation.function) in HEAP_METHODS
            if could_help and own and cx.kind_of(own[0]) in (list, deque, set, *DICTS):
                cx.demand(own[0])
            raise
        if origins and isinstance(result, Scalar | Array) and result.origins is None:
            is_given = any(result is part for each in values for part in parts(each, cx.store))
            return result if is_given else replace(result, origins=origins)
        return result

    values = [*args, *kwargs.values()]
    if not operation.whole:
        return cx.resolve(values, run)
    if args and id(operation.function) in SPECIALS and isinstance(args[0], Union):
        return cx.split(args[0], lambda first: run([first, *values[1:]]))
    return run(values)


def _dispatch(cx: "Context", operation: Operation, args: list[Value], kwargs: Keywords) -> Value:
    def attempt(run: Any) -> Any:
        return _with_these_arguments(operation, lambda: run(cx, *args, **kwargs))

    for test, run in SPECIALS.get(id(operation.function), ()):
        if args and test(cx, args) and (result := attempt(run)) is not NotImplemented:
            return result  # type: ignore[no-any-return]
    if not all(isinstance(each, Scalar | Array) for each in (*args, *kwargs.values())):
        for run in FALLBACKS:
            if (result := run(cx, operation, args, kwargs)) is not NotImplemented:
                return result  # type: ignore[no-any-return]
    if operation.run is None:
        raise Unsupported(f"`{operation.name}` is not translated for these arguments.")
    return attempt(operation.run)  # type: ignore[no-any-return]


def _with_these_arguments(operation: Operation, run: Callable[[], Value | None]) -> Value:
    try:
        return NONE if (result := run()) is None else result
    except TypeError as error:
        depth, trace = 0, error.__traceback__
        while trace := trace and trace.tb_next:
            depth += 1
        if depth > 1:  # from within the operation, and not from binding its arguments
            raise
        raise Unsupported(f"`{operation.name}` is not translated with these arguments.") from None


def _call_function(cx: "Context", node: Node, args: Sequence[Value], kwargs: Keywords) -> Value:
    def field(name: str) -> Value:
        return cx.read(node.place("field", name))

    function = node.objects[0]
    code = cx.static(field("__code__"), "A function")
    if code is _DISPATCHER and args:
        return cx.split(
            args[0],
            lambda first: cx.call(function.dispatch(cx.kind_of(first)), first, *args[1:], **kwargs),
        )
    module = function.__globals__.get("__name__")
    is_opaque = sources.is_library(module) and not module.startswith(("gymnasium", "shmvec"))
    if is_opaque or code.co_flags & _GENERATOR_FLAGS or module == "gymnasium.logger":
        raise _missing(function)
    source = sources.source_of(code, function.__globals__)
    namespace, cells = field("__globals__"), {}
    if code.co_freevars:
        closure = field("__closure__")
        assert isinstance(closure, Live)
        for at, name in enumerate(code.co_freevars):
            cells[name] = closure.node.place("item", at)
    assert isinstance(namespace, Live)
    scope = Scope(source.file, source.owner, namespace.node, cells, sources.is_library(module))

    def default(name: str, from_end: int | None) -> Value | None:
        holder = field("__kwdefaults__" if from_end is None else "__defaults__")
        if isinstance(holder, Const):
            return None
        if from_end is None:
            return cx.entries(holder).get(name)
        items = cx.items(holder)
        return items[-from_end] if from_end <= len(items) else None

    return _enter(cx, Closure(source.definition, scope, default), args, kwargs)


def _enter(cx: "Context", closure: Closure, args: Sequence[Value], kwargs: Keywords) -> Value:
    if cx.depth > _DEEPEST:
        raise Unsupported(f"Calls nest more than {_DEEPEST} deep.", kind="limit", fatal=True)
    bound = _bind(closure, list(args), dict(kwargs))
    scope = closure.scope.inner(closure.definition)
    scope.receiver = args[0] if args else scope.receiver
    for name, value in bound.items():
        if not scope.is_library:
            cursors.require_no_iterator(cx, value)
        cx.store[scope, name] = value
    cx.depth += 1
    try:
        return Body(cx, scope).run(closure.definition)
    finally:
        cx.depth -= 1


def _bind(closure: Closure, args: list[Value], kwargs: Keywords) -> Keywords:
    declared: ast.arguments = closure.definition.args
    names = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    bound = dict(zip(names, args, strict=False))
    if declared.vararg:
        bound[declared.vararg.arg] = Items(tuple, tuple(args[len(names) :]))
    elif len(args) > len(names):
        raise Raises("TypeError")
    wanted: list[tuple[str, int | None]] = [(n, len(names) - at) for at, n in enumerate(names)]
    wanted += [(each.arg, None) for each in declared.kwonlyargs]
    for at, (name, from_end) in enumerate(wanted):
        given = kwargs.pop(name, None) if at >= len(declared.posonlyargs) else None
        if name in bound and given is None:
            continue
        if name in bound or not (given := given or closure.default(name, from_end)):
            raise Raises("TypeError")
        bound[name] = given
    if declared.kwarg:
        bound[declared.kwarg.arg] = Ref(Entries(kwargs))
    elif kwargs:
        raise Raises("TypeError")
    return bound
