"""Translates expressions, and assignments to their targets."""

import ast
import math
import operator
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from shmvec.translate import attributes, cursors, iteration, recipes
from shmvec.translate.attributes import Super
from shmvec.translate.errors import PathEnded, Raises, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.scopes import Closure, Scope
from shmvec.translate.sources import Definition
from shmvec.translate.values import NONE, Const, Entries, Items, Ref, Value, serials

if TYPE_CHECKING:
    from shmvec.translate.context import Context

BINARY = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_OTHERS: dict[type, Any] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
}
_CONSUMERS = (sum, min, max, tuple, list, dict, deque, set, sorted, math.prod)
_MAKERS = (
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.Subscript,
    ast.List,
    ast.Dict,
    ast.Set,
)
_LONGEST_WRITTEN_OUT = 256
_NAMES = {
    "GeneratorExp": "a generator expression in this place",
    "Delete": "`del`",
}


def untranslated(node: ast.AST) -> Unsupported:
    name = type(node).__name__
    return Unsupported(f"Python's syntax for {_NAMES.get(name, name)} is not translated.")


class Expressions:
    def __init__(self, cx: "Context", scope: Scope) -> None:
        self.cx, self.scope = cx, scope

    def value(self, node: ast.expr) -> Value:
        translate = getattr(self, f"_{type(node).__name__}", None)
        if translate is None:
            raise untranslated(node)
        if not isinstance(node, _MAKERS):
            return translate(node)  # type: ignore[no-any-return]
        return self._made(node, lambda: translate(node))

    def _made(self, node: ast.expr, make: Callable[[], Value]) -> Value:
        cx, outer, since = self.cx, self.cx.site, next(serials)
        cx.site = outer, node
        try:
            return access.born(cx, make(), since, cx.site)
        finally:
            cx.site = outer

    def condition(self, node: ast.expr) -> Value:
        """A `bool`. Only the truth of the operands of `and` and `or` is kept."""
        if isinstance(node, ast.BoolOp):
            return self._chain(node, node.values, self.condition)
        return self.cx.truth(self.value(node))

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += self.cx.items(self.value(node.value))
            else:
                found.append(self.value(node))
        return found

    def assign(self, target: ast.expr, value: Value) -> None:
        cx = self.cx
        if isinstance(target, ast.Name):
            self.scope.store(cx, target.id, value)
        elif isinstance(target, ast.Attribute):
            attributes.assign(cx, self.value(target.value), self.scope.mangled(target.attr), value)
        elif isinstance(target, ast.Subscript):
            cx.call(operator.setitem, self.value(target.value), self.value(target.slice), value)
        elif isinstance(target, ast.Tuple | ast.List):
            is_open = any(isinstance(each, ast.Starred) for each in target.elts)
            count = None if is_open else len(target.elts)
            cx.split(value, lambda each: self._unpack(target.elts, cx.items(each, count)))
        else:
            raise untranslated(target)

    def _unpack(self, targets: list[ast.expr], items: list[Value]) -> None:
        for at, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(items) >= len(targets) - 1:
                end = len(items) - (len(targets) - at - 1)
                items[at:end] = [Ref(Items(list, tuple(items[at:end])))]
                break
        if len(items) != len(targets):
            raise Raises("ValueError")
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def closure(self, node: Definition) -> Closure:
        defaults = self.values(node.args.defaults)
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        named = {name.arg: self.value(default) for name, default in pairs if default}
        scope: Scope | None = self.scope
        while scope:
            scope.is_captured, scope = True, scope.outer

        def default(name: str, from_end: int | None) -> Value | None:
            if from_end is None:
                return named.get(name)
            return defaults[-from_end] if from_end <= len(defaults) else None

        return Closure(node, self.scope, default)

    _Lambda = closure

    def _Constant(self, node: ast.Constant) -> Value:
        return self.cx.lift(node.value)

    def _Name(self, node: ast.Name) -> Value:
        return self.scope.load(self.cx, node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, value := self.value(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return attributes.read(self.cx, self.value(node.value), self.scope.mangled(node.attr))

    def _Subscript(self, node: ast.Subscript) -> Value:
        return self.cx.call(operator.getitem, self.value(node.value), self.value(node.slice))

    def _Slice(self, node: ast.Slice) -> Value:
        bounds = (node.lower, node.upper, node.step)
        return self.cx.call(slice, *(self.value(each) if each else NONE for each in bounds))

    def _Tuple(self, node: ast.Tuple) -> Value:
        return Items(tuple, tuple(self.values(node.elts)))

    def _List(self, node: ast.List) -> Value:
        return Ref(Items(list, tuple(self.values(node.elts))))

    def _Set(self, node: ast.Set) -> Value:
        members = self.values(node.elts)
        if len(members) > 2 and all(map(self.cx.is_known, members)):
            # Python may fill it from a frozenset, which gives it another order.
            raise Unsupported("A set of constants is translated only after `in`.", "Use a tuple.")
        return self.cx.call(recipes.set_of, tuple(members))

    def _SetComp(self, node: ast.SetComp) -> Value:
        made = self._made(node, lambda: self.cx.call(set))
        self._comprehend(
            node, made, lambda inner: self.cx.call(set.add, made, inner.value(node.elt))
        )
        return made

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        return self.cx.call(str.join, "", tuple(self.values(node.values)))

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value, convert = (
            self.value(node.value),
            {114: repr, 115: str, 97: ascii}.get(node.conversion),
        )
        spec = self.value(node.format_spec) if node.format_spec else Const("")
        return self.cx.call(format, self.cx.call(convert, value) if convert else value, spec)

    def _Dict(self, node: ast.Dict) -> Value:
        made: Value = Ref(Entries({}))
        if not all(isinstance(key, ast.Constant) for key in node.keys):
            made = self._made(node, lambda: Ref(Entries({})))
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                self.cx.call(dict.update, made, self.value(value))
            else:
                self.cx.call(operator.setitem, made, self.value(key), self.value(value))
        return made

    def _BinOp(self, node: ast.BinOp) -> Value:
        function = getattr(operator, f"__{BINARY[type(node.op)]}__")
        return self.cx.call(function, self.value(node.left), self.value(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        translate = self.condition if isinstance(node.op, ast.Not) else self.value
        return self.cx.call(_OTHERS[type(node.op)], translate(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self._chain(node, node.values, self.value)

    def _chain(
        self, node: ast.BoolOp, rest: list[ast.expr], translate: Callable[[ast.expr], Value]
    ) -> Value:
        first = translate(rest[0])
        if len(rest) == 1:
            return first
        arms = (lambda: self._chain(node, rest[1:], translate), lambda: first)
        return self.cx.branch(
            self.cx.truth(first), *arms[:: 1 if isinstance(node.op, ast.And) else -1]
        )

    def _IfExp(self, node: ast.IfExp) -> Value:
        arms = (lambda: self.value(node.body), lambda: self.value(node.orelse))
        return self.cx.branch(self.condition(node.test), *arms)

    def _Compare(self, node: ast.Compare, at: int = 0, left: Value | None = None) -> Value:
        cx, kind = self.cx, type(node.ops[at])
        left = left or self.value(node.left)
        other = node.comparators[at]
        if isinstance(other, ast.Set) and kind in (ast.In, ast.NotIn):
            cx.call(recipes.require_key, left)
            right: Value = Items(tuple, tuple(self.values(other.elts)))
        else:
            right = self.value(other)
        if kind in (ast.In, ast.NotIn):
            result = cx.call(operator.contains, right, left)
        else:
            result = cx.call(_OTHERS.get(kind, operator.is_), left, right)
        if kind in (ast.NotIn, ast.IsNot):
            result = cx.call(operator.not_, result)
        if at + 1 == len(node.ops):
            return result
        return cx.branch(
            cx.truth(result), lambda: self._Compare(node, at + 1, right), lambda: result
        )

    def _Call(self, node: ast.Call) -> Value:
        cx, function = self.cx, self.value(node.func)
        if isinstance(function, Const) and function.value is super:
            if node.args:
                after, receiver = self.values(node.args)
            else:
                after, receiver = self.scope.load(cx, "__class__"), self.scope.receiver or NONE
            return Super(cx.static(after), receiver)
        consumer = getattr(function, "value", None)
        first = node.args[0] if node.args else None
        if (
            isinstance(first, ast.GeneratorExp)
            and consumer in (any, all, next)
            and not node.keywords
        ):
            return self._search(first, consumer, node.args[1:])
        if isinstance(first, ast.GeneratorExp) and consumer in _CONSUMERS:
            args = [self._ListComp(first), *self.values(node.args[1:])]
        else:
            args = self.values(node.args)
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            more = {keyword.arg: value} if keyword.arg else cx.entries(value)
            if more.keys() & kwargs.keys():
                raise Raises("TypeError")
            kwargs.update(more)
        return cx.call(function, *args, **kwargs)

    def _comprehend(self, node: Any, made: Value, add: Callable[["Expressions"], object]) -> None:
        """Unless what is `made` is on the heap, or is nothing, each round is written out."""
        cx, inner = self.cx, Expressions(self.cx, self.scope.inner(node))

        def level(at: int) -> None:
            if at == len(node.generators):
                add(inner)
                return
            clause = node.generators[at]

            def tested(tests: list[ast.expr]) -> Value | None:
                if tests:
                    return cx.branch(
                        inner.condition(tests[0]), lambda: tested(tests[1:]), lambda: None
                    )
                level(at + 1)
                return None

            def round_(item: Value) -> None:
                inner.assign(clause.target, item)
                tested(clause.ifs)
                if len(getattr(cx.contents(made), "items", ())) > _LONGEST_WRITTEN_OUT:
                    cx.demand(made)

            def through(source: Value) -> None:
                if cursors.wants_loop(cx, source, _LONGEST_WRITTEN_OUT):
                    cx.demand(made)
                if isinstance(made, Ref):
                    iteration.one_by_one(cx, source, round_)
                    return
                inner.scope.drop_before_loop(cx, clause)
                iteration.for_each(cx, source, round_, (cx.site, clause))

            cx.split((inner if at else self).value(clause.iter), through)

        level(0)
        if not inner.scope.is_captured:
            for name in inner.scope.variables:
                cx.store.pop((inner.scope, name), None)

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        cx, made = self.cx, self._made(node, lambda: Ref(Items(list, ())))
        self._comprehend(
            node, made, lambda inner: cx.call(list.append, made, inner.value(node.elt))
        )
        return made

    def _search(self, node: ast.GeneratorExp, consumer: Any, rest: list[ast.expr]) -> Value:
        """`any`, `all` or `next`, which stop at the first item that settles it."""
        cx, found, default = self.cx, self.cx.join(), self.values(rest)

        def stop(result: Value) -> None:
            cx.arrive(found, result)
            raise PathEnded

        def test(inner: Expressions) -> None:
            if consumer is next:
                stop(inner.value(node.elt))
            arms = (lambda: stop(Const(consumer is any)), lambda: None)
            cx.branch(inner.condition(node.elt), *arms[:: 1 if consumer is any else -1])

        def whole() -> Value:
            self._comprehend(node, NONE, test)
            if len(default) != (consumer is next):
                raise Raises("an exception")
            return default[0] if default else Const(consumer is all)

        cx.attempt(whole, found)
        return cx.land(found)

    def _DictComp(self, node: ast.DictComp) -> Value:
        made = self._made(node, lambda: Ref(Entries({})))
        self._comprehend(
            node,
            made,
            lambda inner: self.cx.call(
                operator.setitem, made, inner.value(node.key), inner.value(node.value)
            ),
        )
        return made
