"""What the oracle harness runs. Each module here has a list `CASES`, for one family."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """One comparison with Gymnasium from the seed, run in each of `modes`."""

    id: str
    name: str
    steps: int
    policy: Callable | None = None
    """(batch of observations, generator) -> batch of actions; random if None.

    A policy that remembers is given as a class, of which each run makes an instance.
    """
    num_envs: int = 5
    kwargs: dict = field(default_factory=dict)
    options: dict | None = None
    attributes: dict = field(default_factory=dict)
    """Set on both sides with `set_attr`, before the reset."""
    seed: int = 0
    terminates: bool = False
    """The run must reach a termination, or it shows less than it claims."""
    truncates: bool = False
    inspect: Callable | None = None
    """(envs, oracle) -> None; runs after every reset and step, and may raise `Mismatch`."""
    modes: tuple = ("NextStep", "SameStep", "Disabled")
    player: Callable | None = None
    """oracle -> policy, in place of `policy`, for one that looks into the Python envs."""

    def policy_beside(self, oracle):
        if self.player:
            return self.player(oracle)
        return self.policy() if isinstance(self.policy, type) else self.policy

    def __str__(self):
        return f"{self.id}-{self.name}"


def all_cases():
    names = [f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__)]
    return [case for name in names for case in importlib.import_module(name).CASES]
