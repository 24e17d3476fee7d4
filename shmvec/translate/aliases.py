"""The state holds copies. So once C has given an array a second name, nobody may write into it.

Python could not make such a write either, since the objects that it gets from C are copies too.
"""

import ast
from collections.abc import Iterator

from shmvec.translate.errors import Exit, Refusal
from shmvec.translate.survey import Survey

_ONLY_READ = frozenset({"print", "debug", "info", "warn", "warning", "error", "log", "format"})


def exposed_names(statement: ast.stmt) -> Iterator[str]:
    """The attributes whose arrays a statement might write into, if it is not translated."""
    for node in ast.walk(statement):
        reached: list[ast.AST] = []
        if isinstance(node, ast.Call):
            if getattr(node.func, "attr", getattr(node.func, "id", "")) not in _ONLY_READ:
                reached = [*node.args, *node.keywords, getattr(node.func, "value", ast.Pass())]
        elif isinstance(node, ast.AugAssign):
            reached = [node.target]
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            reached = [node.value]
        for each in reached:
            while isinstance(each, ast.Subscript | ast.keyword):
                each = each.value
            if isinstance(each, ast.Attribute):
                yield each.attr


def require_unchanged(survey: Survey) -> None:
    for place in survey.uses:
        where = survey.in_place.get(place) or survey.in_place.get(place.key)
        if where and place.aliased:
            survey.demand([place])
            reason = f"The array in `{place.name}` has two names, and may be changed in place."
            raise Refusal(Exit("unsupported", reason, *where, "Keep a copy() under one of them."))
