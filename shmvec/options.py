"""The options that both constructors share, checked."""

import math
import numbers
import operator
from dataclasses import dataclass, fields
from typing import Any

from gymnasium.vector import AutoresetMode

_LARGEST_RING = 4096  # each step searches the slots for a free one
_CHOICES = {
    "backend": ("auto", "kernel", "python"),
    "final_obs": ("object", "dense"),
    "on_worker_failure": ("raise", "restart"),
    "start_method": (None, "fork", "forkserver", "spawn"),
}


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise TypeError(f"`{name}` must be an integer, not {value!r}.")
    if value < least:
        raise ValueError(f"`{name}` must be at least {least}, not {value!r}.")
    return operator.index(value)


def _seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number of seconds or None, not {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"`{name}` must be finite and above 0, not {value!r}.")
    return float(value)


@dataclass
class Options:
    num_envs: int
    backend: str = "auto"
    num_workers: int | None = None
    autoreset_mode: Any = AutoresetMode.NEXT_STEP
    copy: bool = True
    final_obs: str = "object"
    ring_size: int = 4
    batch_size: int | None = None
    on_worker_failure: str = "raise"
    start_method: str | None = None
    worker_timeout: float | None = None

    def __post_init__(self) -> None:
        self.num_envs = whole_number("num_envs", self.num_envs, 1)
        self.ring_size = whole_number("ring_size", self.ring_size, 1)
        if self.ring_size > _LARGEST_RING:
            raise ValueError(f"`ring_size` must be at most {_LARGEST_RING}, not {self.ring_size}.")
        self.copy = bool(self.copy)
        if self.num_workers is not None:
            self.num_workers = min(whole_number("num_workers", self.num_workers, 0), self.num_envs)
        if self.batch_size is not None:
            self.batch_size = whole_number("batch_size", self.batch_size, 1)
            if self.batch_size > self.num_envs:
                raise ValueError(
                    f"`batch_size` ({self.batch_size}) cannot exceed `num_envs` ({self.num_envs})."
                )
        if self.worker_timeout is not None:
            self.worker_timeout = _seconds("worker_timeout", self.worker_timeout)
            if self.num_workers == 0:
                raise ValueError("`worker_timeout` needs workers to end, and `num_workers` is 0.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"`{name}` must be one of {choices}, not {getattr(self, name)!r}.")
        try:
            self.autoreset_mode = AutoresetMode(self.autoreset_mode)
        except ValueError as error:
            modes = tuple(mode.value for mode in AutoresetMode)
            raise ValueError(f"{error}. `autoreset_mode` must be one of {modes}.") from None

    @property
    def same_step(self) -> bool:
        return self.autoreset_mode is AutoresetMode.SAME_STEP


NAMES = tuple(field.name for field in fields(Options))
