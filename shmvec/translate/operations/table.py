"""The table of operations: for each function or method that is not translated from its source,
the code that gives its C.

An operation takes the context and then values, under the Python function's own signature. Unless
it is `whole`, none of those is a `Union`: it is run once for each of their types.
"""

import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from shmvec import originals
from shmvec.translate.sources import is_library
from shmvec.translate.values import Value

Run = TypeVar("Run", bound=Callable[..., Value | None])


@dataclass(frozen=True)
class Operation:
    function: Any
    run: Callable[..., Value | None] | None
    """None if it is translated only where all arguments are constants."""
    pure: bool
    """It has no effect, and depends on the arguments alone, so Python can run it on constants."""
    whole: bool

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__qualname__", None) or self.function.__name__)


FUNCTIONS: dict[int, Operation] = {}
"""By the identity of the function."""
FOREIGN: dict[tuple[str, str], Callable[..., Value | None]] = {}
"""By module and name, for the C functions of packages that may not be installed."""
ATTRIBUTES: dict[tuple[type, str], Callable[..., Value]] = {}

# Each of the following may give `NotImplemented`, to leave the call to the next.
Test = Callable[[Any, Sequence[Value]], bool]
SPECIALS: dict[int, list[tuple[Test, Callable[..., Any]]]] = {}
"""What is run in place of an operation, for the positional arguments that pass a test."""
FALLBACKS: list[Callable[..., Any]] = []
"""Asked next, for any operation. They take the context, the operation and its arguments."""
CLASSES: list[Callable[..., Any]] = []
"""Asked for a call of a class that is no operation."""
HEAP_METHODS: set[int] = set()
"""The functions that can do more with a first argument that is on the heap."""

_IMPOSTORS = originals.impostors()


def _enter(function: Any, run: Any, pure: bool, whole: bool) -> None:
    if id(function) in _IMPOSTORS:
        return
    # What a program has put in a library function's place is translated as the program's own.
    if not isinstance(function, types.FunctionType) or is_library(function.__globals__["__name__"]):
        FUNCTIONS[id(function)] = Operation(function, run, pure, whole)


def operation(*functions: Any, pure: bool = True, whole: bool = False) -> Callable[[Run], Run]:
    """A method is named through its class, as in `np.ndarray.sum`."""

    def enter(run: Run) -> Run:
        for function in functions:
            _enter(function, run, pure, whole)
        return run

    return enter


def of_constants(*functions: Any) -> None:
    """Enters pure functions that have no C."""
    for function in functions:
        _enter(function, None, True, False)


def special(test: Test, *functions: Any, pure: bool = True) -> Callable[[Run], Run]:
    def enter(run: Run) -> Run:
        for function in functions:
            if id(function) not in FUNCTIONS:
                _enter(function, None, pure, False)
            SPECIALS.setdefault(id(function), []).append((test, run))
        return run

    return enter


def fallback(run: Run) -> Run:
    FALLBACKS.append(run)
    return run


def foreign(module: str, name: str) -> Callable[[Run], Run]:
    def enter(run: Run) -> Run:
        FOREIGN[module, name] = run
        return run

    return enter


def attribute(kind: type, name: str) -> Callable[[Run], Run]:
    def enter(run: Any) -> Any:
        ATTRIBUTES[kind, name] = run
        return run

    return enter
