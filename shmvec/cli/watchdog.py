"""Interrupts the main thread, as Ctrl-C would, when a user's code makes no progress."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import dataclass


class HungError(BaseException):
    """Like `KeyboardInterrupt`, it passes an `except Exception` in the code that hangs."""


@dataclass(frozen=True)
class Watchdog:
    seconds: float

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Raises `HungError` in the block once `seconds` have passed since the last `feed`."""
        earlier_handler = signal.signal(signal.SIGALRM, self._interrupt)
        earlier_timer = signal.setitimer(signal.ITIMER_REAL, self.seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *earlier_timer)
            signal.signal(signal.SIGALRM, earlier_handler)

    def feed(self, extra_seconds: float = 0) -> None:
        """Notes progress. Only for use while watching."""
        signal.setitimer(signal.ITIMER_REAL, self.seconds + extra_seconds)

    def error(self, details: str = "") -> HungError:
        return HungError(
            f"A call of the env did not return in {self.seconds:g} s. Look for an endless loop, "
            f"or raise --timeout.\n{details}".strip()
        )

    def _interrupt(self, *_: object) -> None:
        raise self.error()
