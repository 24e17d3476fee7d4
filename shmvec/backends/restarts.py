"""What becomes of the episodes that a dead worker or shard took with it.

The next step truncates each at its latest observation, with no reward and with `restarted` in the
info. From there the autoreset mode has its way, as after any truncation. A reset that comes first
has the same mark. For kernels, `abort_span` in csrc/runtime/envs.c writes that step.
"""

import secrets

from gymnasium.vector import AutoresetMode

from shmvec.batching.infos import Info
from shmvec.transport.arena import Array

MARK = "restarted"
REWARD, TERMINATED, TRUNCATED = 0.0, False, True

# What the next step does with an env. C takes anything but 0 as a step for Python to make.
RUNS, BEGINS, IS_CUT_SHORT = range(3)


def after_end(mode: AutoresetMode) -> int:
    """What the step after an episode's last one does."""
    return BEGINS if mode is AutoresetMode.NEXT_STEP else RUNS


def fresh_seed() -> int:
    """For a Python env, which would otherwise replay old episodes. A `RandomState` takes it too."""
    return secrets.randbits(31)


def mark(info: Info, restarted: Array) -> None:
    """Adds the mark to a batched info, if any env is to have it. The info keeps the array."""
    if restarted.any():
        info[MARK], info[f"_{MARK}"] = restarted, restarted.copy()
