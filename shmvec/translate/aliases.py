"""The state holds copies. So once C has given an array a second name, nobody may write into it.

Python could not make such a write either, since the objects that it gets from C are copies too.
"""

import ast
import contextlib
import functools
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shmvec.translate import sources
from shmvec.translate.errors import Exit, Refusal, Unsupported
from shmvec.translate.heap import access
from shmvec.translate.heap.pools import handles_in
from shmvec.translate.merging import unboxed
from shmvec.translate.places import Place
from shmvec.translate.survey import Survey
from shmvec.translate.values import Array, Buffer, Entries, Items, Ref, Value, parts

if TYPE_CHECKING:
    from shmvec.translate.context import Context

_ONLY_READ = frozenset({"print", "debug", "info", "warn", "warning", "error", "log", "format"})


def exposed(statement: ast.AST, by_calls: bool = True) -> Iterator[ast.AST]:
    """The attributes and names whose arrays a statement might write into, if not translated."""
    for node in ast.walk(statement):
        reached: list[ast.AST] = []
        if isinstance(node, ast.Call):
            if by_calls and _name_of(node.func) not in _ONLY_READ:
                reached = [*node.args, *node.keywords, getattr(node.func, "value", ast.Pass())]
        elif isinstance(node, ast.AugAssign):
            reached = [node.target]
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            reached = [node.value]
        elif by_calls and isinstance(node, ast.For | ast.Assign):  # through the name that it gets
            reached = [node.iter if isinstance(node, ast.For) else node.value]
        for each in reached:
            while isinstance(each, ast.Subscript | ast.keyword):
                each = each.value
            if isinstance(each, ast.Attribute | ast.Name):
                yield each


def _name_of(node: ast.AST) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))


def note_exposed(cx: "Context", statement: ast.stmt, scope: object) -> None:
    for each in exposed(statement):
        if isinstance(each, ast.Attribute):
            cx.survey.in_place[each.attr] = cx.where
        elif value := cx.store.get((scope, _name_of(each))):
            arrays = (part for part in parts(value, cx.store) if isinstance(part, Array))
            places = (root.place for array in arrays for root in array.roots if root.place)
            cx.survey.in_place.update(dict.fromkeys(places, cx.where))


@functools.lru_cache(256)
def _written_by_methods(kind: type) -> dict[str, tuple[str, int]]:
    """Where each attribute is plainly written into, by methods that `call` may run."""
    found = {}
    for base in (each for each in kind.__mro__ if not sources.is_library(each.__module__)):
        for method in (each for each in sources.methods_of(base) if each.__name__ != "__init__"):
            with contextlib.suppress(Unsupported):
                source = sources.source_of(method.__code__, method.__globals__)
                for each in exposed(source.definition, by_calls=False):
                    if isinstance(each, ast.Attribute):
                        found[each.attr] = source.file, each.lineno
    return found


def require_unchanged(survey: Survey) -> None:
    written = {key: where for key, where in survey.in_place.items() if isinstance(key, Place)}
    for place, use in survey.uses.items():
        pools = [each.pool.root.place for each in handles_in(use.value) if place.is_heap]
        if any(each.aliased for each in (place, *pools)) and (
            where := survey.in_place.get(place.key)
            or _written_by_methods(place.node.kind).get(place.key)
        ):
            written = dict.fromkeys([place, *pools], where) | written
    for place, where in written.items():
        if place.aliased:
            survey.demand([place] if place in survey.uses else [])
            array = f"The array in `{place.name}`" if place in survey.uses else "An array"
            reason = f"{array} has two names, and may be changed in place."
            raise Refusal(Exit("unsupported", reason, *where, "Keep a copy() under one of them."))


def note_arrays(survey: Survey, assigned: dict[Place, Value]) -> None:
    """The state holds copies, so an array that ends up in two places must never change."""

    def roots(value: Value) -> Counter[Buffer]:
        """How many arrays in it may lie in each buffer."""
        if isinstance(value, Array):
            return Counter(value.roots)
        found: Counter[Buffer] = Counter()
        for part in getattr(value, "options", ()):
            found |= roots(part)
        for part in (*getattr(value, "items", ()), *getattr(value, "entries", {}).values()):
            found += roots(part)
        return found

    held = {place: roots(value) for place, value in assigned.items()}
    total: Counter[Buffer] = sum(held.values(), Counter())
    for place, own in held.items():
        for root in own:
            stays = root.place is not None and root.place not in assigned
            if root.frozen or stays or total[root] > 1 or (root.place and root.place.aliased):
                for each in filter(None, (place, root.place)):
                    survey.note(each, "aliased")


def keep_identities(cx: "Context", assigned: dict[Place, Value]) -> None:
    """Moves a list or dict to the heap if it may end up in two places."""

    def containers(value: Value) -> Counter[Value]:
        found: Counter[Value] = Counter()
        for option in getattr(value, "options", ()):
            found |= containers(option)
        if isinstance(value, Ref):
            return Counter(value.merged or (value,)) + containers(unboxed(value, cx.store))
        if isinstance(value, Items | Entries) and value.home and not issubclass(value.kind, tuple):
            found[value] += 1 if value.home in assigned else 2
        for part in (*getattr(value, "items", ()), *getattr(value, "entries", {}).values()):
            found += containers(part)
        return found

    held = {place: containers(value) for place, value in assigned.items() if not place.is_heap}
    total: Counter[Value] = sum(held.values(), Counter())
    for place, own in held.items():
        if any(total[each] > 1 for each in own):
            access.demand(cx, assigned[place], place)
