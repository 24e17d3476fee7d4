"""Translates the body of a function, where it is called."""

import ast
import importlib
import operator
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shmvec.translate import attributes, iteration
from shmvec.translate.aliases import note_exposed
from shmvec.translate.errors import PathEnded, Raises, Unsupported
from shmvec.translate.expressions import BINARY, Expressions, untranslated
from shmvec.translate.flow import Join
from shmvec.translate.scopes import Scope
from shmvec.translate.sources import Definition
from shmvec.translate.values import ABSENT, NONE, Const, Value

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_MOST_ROUNDS = 10_000_000


class Body(Expressions):
    def __init__(self, cx: "Context", scope: Scope) -> None:
        super().__init__(cx, scope)
        self._returned = cx.join()
        self._loops: list[tuple[Join, Join]] = []  # where `continue` and `break` lead

    def run(self, definition: Definition) -> Value:
        cx, scope = self.cx, self.scope
        before = cx.where, cx.blames_user
        # What goes wrong in a library's helper is reported at the user's line that called it.
        if not scope.is_library or getattr(definition, "name", "") in ("step", "reset"):
            cx.blames_user = not scope.is_library
        if isinstance(definition, ast.Lambda):
            body: list[ast.stmt] = [ast.copy_location(ast.Return(definition.body), definition.body)]
        else:
            body = definition.body
        try:
            cx.attempt(lambda: self.block(body), self._returned)
        finally:
            cx.where, cx.blames_user = before
        return cx.land(
            self._returned,
            lambda key: isinstance(key, tuple) and key[0] is scope and not scope.is_captured,
        )

    def block(self, statements: Sequence[ast.stmt]) -> None:
        cx, scope = self.cx, self.scope
        for node in statements:
            if not (scope.is_library and cx.blames_user):
                cx.where = scope.file, node.lineno
            cx.code.locate(scope.file, node.lineno)
            translate = getattr(self, f"_{type(node).__name__}", None)
            try:
                if translate is None:
                    raise untranslated(node)
                translate(node)
            except Unsupported as gap:
                if isinstance(node, ast.Raise) or (
                    gap.kind in ("raises", "rare") and not cx.has_left
                ):
                    raise
                cx.leave(gap)
                self._forget(node)

    def _forget(self, node: ast.stmt) -> None:
        """After a statement that was passed over, nothing is known of what it assigns."""
        if not self.scope.is_library:
            note_exposed(self.cx, node, self.scope)
        if isinstance(node, ast.Return):
            self._jump(self._returned, ABSENT)
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                self.cx.store.pop((self.scope, each.id), None)

    def _jump(self, join: Join, value: Value = NONE) -> None:
        self.cx.arrive(join, value)
        raise PathEnded

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Nonlocal = _Global = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _Return(self, node: ast.Return) -> None:
        self._jump(self._returned, self.value(node.value) if node.value else NONE)

    def _Continue(self, node: ast.Continue) -> None:
        self._jump(self._loops[-1][0])

    def _Break(self, node: ast.Break) -> None:
        self._jump(self._loops[-1][1])

    def _Raise(self, node: ast.Raise) -> None:
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        raise Raises(ast.unparse(raised) if raised else "an exception")

    def _Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            raise Raises("AssertionError")

        if not sys.flags.optimize:
            self.cx.branch(self.condition(node.test), lambda: None, fail)

    def _Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        cx, target = self.cx, node.target
        function = getattr(operator, f"__i{BINARY[type(node.op)]}__")

        def updated(old: Value) -> Value:
            return cx.call(function, old, self.value(node.value))

        if isinstance(target, ast.Attribute):
            owner, name = self.value(target.value), self.scope.mangled(target.attr)
            attributes.assign(cx, owner, name, updated(attributes.read(cx, owner, name)))
        elif isinstance(target, ast.Subscript):
            owner, index = self.value(target.value), self.value(target.slice)
            cx.call(
                operator.setitem, owner, index, updated(cx.call(operator.getitem, owner, index))
            )
        else:
            self.assign(target, updated(self.value(target)))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.cx.call(operator.delitem, self.value(target.value), self.value(target.slice))
            elif isinstance(target, ast.Name) and target.id in self.scope.variables:
                self.scope.load(self.cx, target.id)
                self.assign(target, ABSENT)
            else:
                raise untranslated(node)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list or any(
            isinstance(e, ast.Yield | ast.YieldFrom) for e in ast.walk(node)
        ):
            raise Unsupported("A generator, or a function with a decorator, is defined here.")
        self.scope.store(self.cx, node.name, self.closure(node))

    def _Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = getattr(node, "module", alias.name)
            if getattr(node, "level", 0) or name not in sys.modules:
                raise Unsupported(
                    f"`{name}` is imported here.", "Import it at the top of the file."
                )
            top = alias.name.partition(".")[0]
            if isinstance(node, ast.ImportFrom):
                value = attributes.read(self.cx, Const(sys.modules[name]), alias.name)
            else:
                value = Const(importlib.import_module(name if alias.asname else top))
            self.scope.store(self.cx, alias.asname or top, value)

    _ImportFrom = _Import

    def _If(self, node: ast.If) -> None:
        arms = (lambda: self.block(node.body), lambda: self.block(node.orelse))
        self.cx.branch(self.condition(node.test), *arms)

    def _Match(self, node: ast.Match) -> None:
        subject = self.value(node.subject)

        def cases(rest: list[ast.match_case]) -> None:
            if rest:
                fits, guard = self._fits(rest[0].pattern, subject), rest[0].guard
                if guard:
                    fits = self.cx.branch(fits, lambda: self.condition(guard), lambda: fits)
                self.cx.branch(fits, lambda: self.block(rest[0].body), lambda: cases(rest[1:]))

        cases(node.cases)

    def _fits(self, pattern: ast.pattern, subject: Value) -> Value:
        cx = self.cx
        if isinstance(pattern, ast.MatchValue):
            return cx.truth(cx.call(operator.eq, subject, self.value(pattern.value)))
        if isinstance(pattern, ast.MatchSingleton):
            return cx.call(operator.is_, subject, Const(pattern.value))
        if isinstance(pattern, ast.MatchOr):
            return cx.call(any, [self._fits(each, subject) for each in pattern.patterns])
        if isinstance(pattern, ast.MatchAs) and not pattern.pattern and not pattern.name:
            return Const(True)
        raise Unsupported("`match` is translated for values, their alternatives, and `_`.")

    def _Try(self, node: ast.Try) -> None:
        """C leaves wherever Python would raise, so the handlers are Python's alone."""
        if node.finalbody:
            raise Unsupported("`finally` is not translated.")
        self.block([*node.body, *node.orelse])

    def _With(self, node: ast.With) -> None:
        """C leaves wherever NumPy would warn, so `np.errstate` is Python's alone as well."""
        for item in node.items:
            manager = item.context_expr
            function = self.value(manager.func) if isinstance(manager, ast.Call) else NONE
            if item.optional_vars or getattr(function, "value", None) is not np.errstate:
                raise Unsupported("`with` is not translated.")
        self.block(node.body)

    def _round(self, body: Sequence[ast.stmt], broken: Join) -> None:
        continued = self.cx.join()
        self._loops.append((continued, broken))
        try:
            self.cx.attempt(lambda: self.block(body), continued)
        finally:
            self._loops.pop()
        self.cx.land(continued)

    def _loop(
        self, node: ast.For | ast.While, repeat: Callable[[Callable[[], None]], None]
    ) -> None:
        """`repeat` calls what it is given for each round, and returns when they have run out."""
        cx = self.cx
        broken = cx.join()
        self.scope.drop_before_loop(cx, node)

        def whole() -> None:
            repeat(lambda: self._round(node.body, broken))
            self.block(node.orelse)

        cx.attempt(whole, broken)
        cx.land(broken)

    def _While(self, node: ast.While) -> None:
        cx = self.cx

        def repeat(round_: Callable[[], None]) -> None:
            rounds = cx.scalar(int, "0").text

            def body(done: Join) -> None:
                # Only Python can be interrupted, but only a worker can be ended at a deadline.
                is_long = f"++{rounds} > {_MOST_ROUNDS} && !call->has_deadline"
                cx.leave_if(is_long, "A loop goes on for very long.", "rare")
                cx.branch(self.condition(node.test), round_, lambda: self._jump(done))

            cx.loop(body)

        self._loop(node, repeat)

    def _For(self, node: ast.For) -> None:
        def repeat(round_: Callable[[], None]) -> None:
            def body(item: Value) -> None:
                self.assign(node.target, item)
                round_()

            source, site = self.value(node.iter), (self.cx.site, node)
            self.cx.split(source, lambda each: iteration.for_each(self.cx, each, body, site))

        self._loop(node, repeat)
