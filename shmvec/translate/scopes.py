"""Where a name in a function leads: to a variable, a cell of its closure, or a global."""

import ast
import builtins
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from shmvec.translate import attributes, cursors
from shmvec.translate.errors import Raises, Restart, Unsupported
from shmvec.translate.places import Node, Place
from shmvec.translate.sources import Definition
from shmvec.translate.values import ABSENT, LOST, Array, Live, Ref, Value, parts

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(eq=False)
class Scope:
    """One call of a function. The values of its variables are in the flow's store."""

    file: str
    owner: str
    namespace: Node
    cells: dict[str, Place]
    is_library: bool
    outer: "Scope | None" = None
    variables: frozenset[str] = field(default_factory=frozenset)
    receiver: Value | None = None
    """The first argument, for `super()`."""
    is_captured: bool = False

    def inner(self, node: ast.AST) -> "Scope":
        return replace(self, outer=self, variables=_variables(node), is_captured=False)

    def mangled(self, name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__") and self.owner.strip("_")
        return f"_{self.owner.lstrip('_')}{name}" if is_private else name

    def _key(self, cx: "Context", name: str) -> Any:
        scope: Scope | None = self
        while scope:
            if name in scope.variables:
                return scope, name
            scope = scope.outer
        name = self.mangled(name)
        if name not in self.cells:
            return self.namespace.place("item", name)
        cell = cx.read(self.cells[name])
        assert isinstance(cell, Live)
        cell.node.name = name
        return cell.node.place("field", "cell_contents")

    def load(self, cx: "Context", name: str) -> Value:
        key = self._key(cx, name)

        def otherwise() -> Value:
            if isinstance(key, Place) and key.node is self.namespace and hasattr(builtins, name):
                return cx.read(cx.survey.shared_node(builtins).place("attribute", name))
            raise Raises("NameError")

        if (value := cx.load(key) if isinstance(key, Place) else cx.read(key)) is LOST:
            if (self.file, name) in cx.survey.carried:
                raise Unsupported(f"What `{name}` holds is not known.")
            cx.survey.carried.add((self.file, name))
            raise Restart
        return cx.present(value, otherwise)

    def drop_before_loop(self, cx: "Context", loop: ast.AST) -> None:
        """Most of what a loop assigns is of no use to its next round, and need not be carried."""
        for name in _variables(loop) & self.variables:
            value = cx.read((self, name))
            is_costly = any(isinstance(each, Array | Ref) for each in parts(value, {}))
            if (is_costly or value is ABSENT) and (self.file, name) not in cx.survey.carried:
                cx.store[self, name] = LOST

    def store(self, cx: "Context", name: str, value: Value) -> None:
        cursors.require_no_iterator(cx, value)
        if isinstance(key := self._key(cx, name), Place):
            attributes.write(cx, key, value)
        else:
            cx.code.name(getattr(value, "text", ""), name)
            cx.store[key] = value


@dataclass(eq=False)
class Closure(Value):
    definition: Definition
    scope: Scope
    default: Callable[[str, int | None], Value | None]
    """By a parameter's name and its position from the end, or None if it is keyword-only."""


@functools.lru_cache(4096)
def _variables(node: ast.AST) -> frozenset[str]:
    if isinstance(node, (*_COMPREHENSIONS, ast.comprehension)):
        clauses = [node] if isinstance(node, ast.comprehension) else node.generators
        targets = (part for each in clauses for part in ast.walk(each.target))
        return frozenset(each.id for each in targets if isinstance(each, ast.Name))
    names, foreign = set(), set()
    for each in _within(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names.add(each.id)
        elif isinstance(each, ast.arg):
            names.add(each.arg)
        elif isinstance(each, ast.FunctionDef | ast.ClassDef):
            names.add(each.name)
        elif isinstance(each, ast.alias):
            names.add(each.asname or each.name.partition(".")[0])
        elif isinstance(each, ast.Global | ast.Nonlocal):
            foreign.update(each.names)
    return frozenset(names - foreign)


def _within(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that belong to a function itself, and not to one within it."""
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.comprehension):
            yield from (each for each in _within(child) if each not in ast.walk(child.target))
        elif not isinstance(child, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield from _within(child)
