"""The caller's record of one pool in a shard."""

from dataclasses import dataclass, field
from typing import Any

from shmvec.transport.arena import Array


@dataclass
class Channel:
    """A pool of envs in a shard. It has at most one message on its way."""

    index: int
    envs: range
    shard: int
    actor: Any
    is_open: bool = False
    request: tuple[str, tuple[Any, ...]] = ("", ())
    pending: Any = None
    """The reference to the reply, until that is collected."""
    reply: Any = None
    error: BaseException | None = None
    placing: tuple[Any, float] | None = None
    """A ping, and when it is overdue."""
    stepped: Array | None = None
    """The envs of the latest message, if they are not all in order."""
    attributes: dict[str, dict[int, bytes]] = field(default_factory=dict)
    has_reset: bool = False
    is_ahead: bool = False
    """Whether its envs may have moved since the caller last noted their observations."""
    lifetimes: list[int] = field(default_factory=lambda: [0])
    """How many messages each incarnation has answered."""

    @property
    def rows(self) -> slice:
        return slice(self.envs.start, self.envs.stop)

    def __str__(self) -> str:
        return f"shard {self.shard} (envs {self.envs[0]} to {self.envs[-1]})"
