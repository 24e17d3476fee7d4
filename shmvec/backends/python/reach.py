"""For those who follow references from a user's factory: where they lead, and where to stop."""

import sys
import types
from collections.abc import Iterator

LIBRARIES = {*sys.stdlib_module_names, "numpy", "torch", "gymnasium", "shmvec"}
"""Their functions, classes and modules count as constants. Instances of their classes do not."""


def is_users(module: object) -> bool:
    """Takes the name of a module, or whatever an object has for its `__module__`."""
    return str(module).partition(".")[0] not in LIBRARIES


def names_in(code: types.CodeType) -> Iterator[str]:
    """The global and attribute names that it uses, with those of the functions within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)
