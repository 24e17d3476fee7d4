"""What a worker is given in order to build its envs."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import gymnasium

from shmvec.backends.base import Progress
from shmvec.backends.python.arrangement import Arrangement
from shmvec.backends.python.streams import Streams
from shmvec.options import Options
from shmvec.transport import host

Env = gymnasium.Env[Any, Any]
Factory = Callable[[], Env]


@dataclass
class Legacy:
    """What a worker's successor needs to carry on. Values are pickled, and keyed by env."""

    arrangement: Arrangement
    attributes: dict[int, dict[str, bytes]]
    reset_options: bytes | None
    observations: dict[int, Any]
    """The latest of each env that has had one."""


@dataclass
class Setup:
    channel: int
    envs: range
    factories: Sequence[Factory | bytes]
    options: Options
    file: host.Descriptor
    """The arena's, which is empty until there is an arrangement."""
    max_concurrency: int | None = None
    survey: Callable[[Env], Any] | None = None
    has_peers: bool = False
    """Whether there are other workers."""
    streams: Streams | None = None
    progress: dict[int, Progress] = field(default_factory=dict, repr=False)
    legacy: Legacy | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """A factory is pickled once, however many envs it makes, and each unpickles its own."""
        distinct = {id(factory): factory for factory in self.factories}
        pickles = {key: cloudpickle.dumps(factory) for key, factory in distinct.items()}
        return {**vars(self), "factories": [pickles[id(each)] for each in self.factories]}

    def factory(self, env: int) -> Factory:
        found = self.factories[env - self.envs.start]
        factory: Factory = pickle.loads(found) if isinstance(found, bytes) else found
        return factory


def build_env(factory: Factory, index: int) -> Env:
    env = factory()
    if not hasattr(env, "observation_space"):
        raise TypeError(f"The factory of env {index} returned {env!r}, not an env.")
    if callable(env.observation_space):  # as PettingZoo has it
        raise TypeError(
            f"The factory of env {index} returned {env}, which has several agents. Use "
            "shmvec.pettingzoo.ParallelVectorEnv."
        )
    return env
