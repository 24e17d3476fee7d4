"""The extension in csrc/binding/quick.c."""

from typing import Any

def step(
    plan: tuple[Any, ...] | None, actions: Any, /
) -> tuple[Any, Any, Any, Any, Any] | int | None:
    """The five results; or the pool's summary or status; or `None` if no env was stepped."""

def references(address: int, /) -> int:
    """The reference count of the live object with this `id`."""
