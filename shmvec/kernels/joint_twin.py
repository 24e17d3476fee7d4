"""What ties a built-in kernel with several agents to the PettingZoo env that it reproduces."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shmvec.kernels.twin import Twin
from shmvec.transport.arena import Array


@dataclass(frozen=True, kw_only=True)
class JointTwin(Twin):
    """`entry_point` is the innermost env's class, and `ids` are those of PettingZoo's registry.

    `recover` and `restore` get the innermost env. `inert` holds for every layer, and `static` names
    the methods that change nothing. Python envs that have the kernel's state serve all attributes.
    """

    maker: str
    """The function in the class's module that makes the parallel env from the class's arguments."""
    adjustable: frozenset[str]
    """The arguments that envs of one batch may differ in. The rest must be equal."""
    settable: frozenset[str]
    """Those of them that are also attributes, and may be set at any time."""
    comparable: Callable[[Any], Mapping[str, Any]]
    """Copies of the innermost env's attributes that hold an episode, in one and the same state."""
    owned: Callable[[Any], tuple[Any, ...]]
    """The objects of the innermost env that stepping changes."""
    info: Callable[[int, Array], Any]
    """An agent's info, from its position and its row of the kernel's only info field."""

    @property
    def build(self) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(importlib.import_module(self.module), self.maker)
        return found
