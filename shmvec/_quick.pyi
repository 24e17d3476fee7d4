"""The extension in csrc/binding/quick.h. A struct of the runtime's comes as an array of bytes."""

from collections.abc import Callable
from typing import Any, Protocol

from numpy.typing import NDArray

_Array = NDArray[Any]

class Turnstile:
    def enter(self) -> bool:
        """Gives false at once if another thread is in. A thread may enter many times."""

    def leave(self) -> None:
        """Undoes one `enter`. It does nothing for a thread that is not in."""

def references(views: tuple[Any, ...], /) -> int:
    """The sum of the reference counts of these arrays' bases."""

def unchanged(guards: tuple[Any, ...], /) -> bool:
    """Takes a marker, and then a holder, a key and what was seen there, for each guard in turn.

    The key is that of an item, or an attribute's name. The marker is what was seen if there was
    nothing, and the key for the holder's length. What was seen of an array is its bytes.
    """

class _Slot(Protocol):
    witnesses: tuple[_Array, ...]
    columns: tuple[_Array, ...]
    @property
    def copies(self) -> bool: ...

class Ring:
    """Chooses among slots. It must be made while none of them is leased."""

    def __init__(self, leased: list[Any], spare: _Slot) -> None: ...
    def free(self) -> int:
        """The position of the first slot that nothing refers to, or else of the spare."""

class Shortcut:
    """A kernel's usual step. It is valid for as long as the arena that the pool points into."""

    def __init__(
        self,
        *,
        pool: _Array,
        action_shape: tuple[int, ...],
        obs: Ring,
        outcomes: Ring,
        obs_is_leaf: bool,
        is_brief: bool,
        info_keys: tuple[str, ...] = (),
        info_columns: tuple[int, ...] = (),
        kind_columns: tuple[int | None, ...] = ...,
    ) -> None:
        """A brief step keeps the GIL.

        For each info field in turn, `info_keys` has its key and its mask's, `info_columns` their
        places among an outcome slot's columns, and `kind_columns` that of its kinds if it is a
        number. A step with any other info is left to Python, as are narrow numbers without kinds.
        """

    def step(self, actions: Any, /) -> tuple[Any, Any, Any, Any, Any] | int | None:
        """The five results; or the pool's summary or status; or `None` if no env was stepped."""

class _Group(Protocol):
    def record(self, obs_slot: int, outcome_slot: int, index: int, result: Any) -> None: ...
    def fail(self, index: int, error: BaseException) -> None: ...

class Routine:
    """A Python worker's usual step. All but the plainest results go to its group."""

    def __init__(
        self,
        *,
        group: _Group,
        envs: tuple[Any, ...],
        first: int,
        latest: list[Any],
        upcoming: _Array,
        schema_ids: _Array,
        generation: int,
        format: int,
        posted_format: _Array,
        actions: _Array,
        obs: _Array,
        obs_slot_size: int,
        rewards: _Array,
        terminations: _Array,
        truncations: _Array,
        outcome_slot_size: int,
    ) -> None:
        """`first` is the index of the first of `envs`. All that is per env goes by such indices.

        Args:
            latest: Gets each env's observation.
            upcoming: A byte per env, which is 0 unless the group is to make its next step.
            schema_ids: An int64 per env, which is 0 unless its last info was packed.
            generation: A job is usual if it has this generation, and its actions this `format`.
            posted_format: The byte in which the caller gives the format of a job's actions.
            obs: Like the three outcomes, a column of its ring's first slot.
        """

    def serve(self, handoff: _Array, channel: int, conclude: Callable[[], int], /) -> bool:
        """Runs usual jobs. Gives true at another job, and false at a signal.

        `conclude` gives the reply to a job in which the group had a hand.
        """
