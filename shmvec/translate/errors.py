"""The ways in which a translation, or one path through it, ends."""

from dataclasses import dataclass
from typing import Literal

from shmvec.errors import NoKernelError

Kind = Literal["unsupported", "raises", "rare", "shared", "source", "core", "limit", "compiler"]
GLOBAL_STREAM_HINT = "Draw from `self.np_random`, which each env has to itself."


@dataclass(frozen=True)
class Exit:
    """A place where C hands one env's call over to its Python objects."""

    kind: Kind
    """Python "raises" here, or meets a "rare" value. All other kinds are code that C lacks."""
    reason: str
    file: str = ""
    line: int = 0
    hint: str = ""

    @property
    def is_gap(self) -> bool:
        return self.kind not in ("raises", "rare")

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}: " if self.file else ""
        return f"{place}{self.reason} {self.hint}".strip()


class Refusal(NoKernelError):
    """The envs stay in Python altogether."""

    def __init__(self, cause: Exit | str) -> None:
        super().__init__(str(cause))
        self.cause = cause if isinstance(cause, Exit) else Exit("unsupported", cause)
        self.kind, self.file = self.cause.kind, self.cause.file
        self.line, self.hint = self.cause.line, self.cause.hint


class Unsupported(Exception):
    """The path that is being translated goes on in Python."""

    def __init__(
        self, reason: str, hint: str = "", kind: Kind = "unsupported", fatal: bool = False
    ) -> None:
        """If it is `fatal`, Python could not take the path exactly either, beside a kernel."""
        super().__init__(reason)
        self.reason, self.hint, self.kind, self.fatal = reason, hint, kind, fatal
        self.subject: object = None
        """The place or object that all envs share, and that the path changes."""


class Raises(Unsupported):
    """Python raises an exception on this path."""

    def __init__(self, what: object) -> None:
        super().__init__(f"Python raises {what}.", kind="raises")


class Foreign(Unsupported):
    """A call of something that the translator knows nothing of."""


class GlobalDraw(Unsupported):
    """An env that does this anywhere stays in Python, where it can have a stream of its own."""


class Mixed(Exception):
    """An operation has met a list of values whose types vary, where it needs an array."""

    def __init__(self, sequence: object) -> None:
        self.sequence = sequence


class PathEnded(Exception):
    """The path has jumped or left, so what follows it is not reached."""


class Restart(Exception):
    """An assumption was wrong. The survey has noted that, and the pass begins again."""
