"""Compiles parts of csrc/ for tests, with the flags and instruction sets of the real build."""

import ctypes
import json
import os
import shlex
import subprocess
from pathlib import Path

from shmvec.kernels.abi.library import usable_instruction_sets

CSRC = Path(__file__).parents[2] / "csrc"
EXACT_FLAGS = (CSRC / "include/shmvec/exact.flags").read_text().split()
ISA_FLAGS = {
    each["name"]: [f"-m{feature}" for feature in each["features"]]
    + (["-DWIDE_LANES"] if "widens" in each else [])
    for each in json.loads((CSRC / "instruction_sets.json").read_text())
    if each["name"] in usable_instruction_sets()
}
"""For each instruction set that this CPU runs, from the slowest to the fastest."""


def load(path, sources, *flags):
    """Builds a shared library at `path`, and loads it."""
    compiler = shlex.split(os.environ.get("CC", "cc"))
    common = ["-shared", "-fPIC", *EXACT_FLAGS, f"-I{CSRC}", f"-I{CSRC / 'include'}"]
    subprocess.run([*compiler, *common, *flags, *sources, "-o", path, "-lm"], check=True)
    return ctypes.CDLL(str(path))
