"""The extension in csrc/binding/quick.h. Functions and C objects go by their addresses."""

from collections.abc import Callable
from typing import Any

class Turnstile:
    def enter(self) -> bool:
        """Gives false at once if another thread is in. A thread may enter many times."""

    def leave(self) -> None:
        """Undoes one `enter`. It does nothing for a thread that is not in."""

def references(views: tuple[Any, ...], /) -> int:
    """The sum of the reference counts of these arrays' bases."""

def shortcut(
    step: int,
    pool: int,
    action_shape: tuple[int, ...],
    obs_ring: tuple[Any, ...],
    outcome_ring: tuple[Any, ...],
    obs_is_leaf: bool,
    is_brief: bool,
    /,
) -> object:
    """What `step` needs. A brief step keeps the GIL.

    A ring has, for each slot, its witnesses, whether to copy it, and then its columns.
    """

def step(shortcut: object, actions: Any, /) -> tuple[Any, Any, Any, Any, Any] | int | None:
    """The five results; or the pool's summary or status; or `None` if no env was stepped."""

def serve(
    take: int,
    complete: int,
    handoff: int,
    channel: int,
    conclude: Callable[[], int],
    routine: tuple[Any, ...],
    /,
) -> bool:
    """Runs a Python worker's usual jobs. Gives true at another job, and false at a signal.

    `conclude` gives the reply to a job in which the group had a hand.
    """
