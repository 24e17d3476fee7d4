"""Finds the syntax tree of a live function, and proves that it is the code which runs."""

import __future__

import ast
import copy
import dis
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from shmvec.translate.errors import Unsupported

Definition = ast.FunctionDef | ast.Lambda
_LIBRARIES = frozenset({"numpy", "gymnasium", "shmvec", "cv2", *sys.stdlib_module_names})
_SAME = ("co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_argcount")
_MOST_DECORATORS = 8
_FAR_LINE = 10**7


@dataclass(frozen=True)
class Source:
    definition: Definition
    owner: str
    """The name of the class around it, with which private names are mangled."""
    file: str = ""


def is_library(module: object) -> bool:
    """Whether a module of this name is one whose globals nobody changes while envs run."""
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def source_of(code: types.CodeType, namespace: dict[str, Any]) -> Source:
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename, namespace))
        if found := _find(code, text):
            return replace(found, file=code.co_filename)
        linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    # A pickled function has lost its file's name. Any text will do that compiles to its code.
    word = "lambda" if code.co_name == "<lambda>" else code.co_name
    for file in () if text else (str(namespace.get("__file__")), *linecache.cache):
        lines = linecache.getlines(file)
        is_likely = word in "".join(lines[code.co_firstlineno - 1 :][:_MOST_DECORATORS])
        if is_likely and (found := _find(code, "".join(lines))):
            return replace(found, file=file)
    if not text:
        raise Unsupported(
            f"The source of `{code.co_name}` cannot be found.",
            "Define it in a file or a notebook.",
            "source",
        )
    raise Unsupported(
        f"`{code.co_name}` is not what {code.co_filename} now says.",
        "Reload the module, or restart the program.",
        "source",
    )


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


def methods_of(kind: type) -> Iterator[types.FunctionType]:
    """The class's own functions, those of its properties included."""
    for member in vars(kind).values():
        parts = (member.fget, member.fset) if isinstance(member, property) else (member,)
        for part in parts:
            function = part.__func__ if isinstance(part, staticmethod | classmethod) else part
            if isinstance(function, types.FunctionType):
                yield function


@functools.lru_cache(256)
def reassigned(kind: type) -> frozenset[str]:
    """The attributes that some method other than the constructor assigns."""
    return frozenset(
        instruction.argval
        for base in kind.__mro__
        for function in methods_of(base)
        if function.__name__ != "__init__"
        for code in nested_code(function.__code__)
        for instruction in dis.get_instructions(code)
        if instruction.opname == "STORE_ATTR"
    )


@functools.lru_cache(64)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the import has given them once
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(4096)
def _find(code: types.CodeType, text: str) -> Source | None:
    if (module := _parse(text)) is None:
        return None
    line, flags = code.co_firstlineno, code.co_flags & __future__.annotations.compiler_flag
    for statement in module.body:
        found = list(_definitions(statement, code.co_name, line, ""))
        for index, source in enumerate(found):
            marked, mark = statement, line
            if len(found) > 1:  # lambdas on one line are told apart by moving one away
                marked, mark = copy.deepcopy(statement), _FAR_LINE
                moved = list(_definitions(marked, code.co_name, line, ""))[index].definition
                moved.lineno = moved.end_lineno = mark
            # Imports change how calls are compiled, but a notebook compiles each statement alone.
            for imports in (_imports(module), ()):
                compiled = _compile((*imports, marked), flags)
                if any(each.co_firstlineno == mark and _same(each, code) for each in compiled):
                    return source
    return None


def _definitions(node: ast.AST, name: str, line: int, owner: str) -> Iterator[Source]:
    decorators = getattr(node, "decorator_list", ())
    first = decorators[0].lineno if decorators else getattr(node, "lineno", line)
    if not first <= line <= (getattr(node, "end_lineno", None) or line):
        return
    if isinstance(node, Definition) and (first, getattr(node, "name", "<lambda>")) == (line, name):
        yield Source(node, owner)
    for child in ast.iter_child_nodes(node):
        yield from _definitions(
            child, name, line, node.name if isinstance(node, ast.ClassDef) else owner
        )


@functools.lru_cache(64)
def _imports(module: ast.Module) -> tuple[ast.stmt, ...]:
    def within(node: ast.AST) -> Iterator[ast.stmt]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            if getattr(node, "module", None) != "__future__":
                yield node
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            for child in ast.iter_child_nodes(node):
                yield from within(child)

    return tuple(within(module))


@functools.lru_cache(256)
def _compile(statements: tuple[ast.stmt, ...], flags: int) -> list[types.CodeType]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            whole = compile(ast.Module(list(statements), []), "", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError):
        return []
    return list(nested_code(whole))


def _same(a: Any, b: Any) -> bool:
    if not isinstance(a, types.CodeType) or not isinstance(b, types.CodeType):
        return type(a) is type(b) and (a == b if type(a) is frozenset else repr(a) == repr(b))
    return (
        all(getattr(a, name) == getattr(b, name) for name in _SAME)
        and len(a.co_consts) == len(b.co_consts)
        and all(map(_same, a.co_consts, b.co_consts))
    )
