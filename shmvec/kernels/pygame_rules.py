"""Tells how the installed pygame draws, so that built-in kernels can give Gymnasium's frames.

It goes by the package's metadata, because importing pygame is slow and prints a greeting.
"""

import functools
import importlib.util
import math
import re
from pathlib import Path

from shmvec._binding import lib

_NEVER = (math.inf,)
_GIVEN_UP_IN: dict[int, dict[str, tuple[float, ...]]] = {
    lib.SHMVEC_UNJOINED_AALINES: {"pygame": _NEVER, "pygame-ce": (2, 5, 2)},
    lib.SHMVEC_CLIPPED_LINES: {"pygame": _NEVER, "pygame-ce": (2, 2, 0)},
    lib.SHMVEC_TRUNCATED_CROSSINGS: {"pygame": _NEVER, "pygame-ce": (2, 4, 0)},
    lib.SHMVEC_INTEGER_CROSSINGS: {"pygame": (2, 6, 0), "pygame-ce": (2, 4, 0)},
}


def rules_of(distribution: str, version: str) -> int:
    """The bits of `enum shmvec_older_rules` for a version of "pygame" or "pygame-ce"."""
    release = tuple(map(int, re.findall(r"\d+", version)[:3]))
    return sum(rule for rule, ends in _GIVEN_UP_IN.items() if release < ends[distribution])


@functools.cache
def installed_rules() -> int:
    """Those of what `import pygame` would find. Without pygame, no older rule holds."""
    from importlib import metadata  # which is slow to import

    spec = importlib.util.find_spec("pygame")
    if spec is None or spec.origin is None:
        return 0
    module = Path(spec.origin)
    # The two install into one folder, over each other. The record that fits the file is the last.
    wanted = (f"pygame/{module.name}", module.stat().st_size)
    for name in ("pygame-ce", "pygame"):
        for found in metadata.distributions(name=name, path=[str(module.parents[1])]):
            if any((str(file), file.size) == wanted for file in found.files or ()):
                return rules_of(name, found.version)
    return 0
