"""Compiles sincos_f32_probe.c."""

import ctypes
import os
import shlex
import subprocess
from pathlib import Path

from tests.numerics.probe import CSRC, ISA_FLAGS


class SincosProbe:
    def __init__(self, isa, folder):
        path = Path(folder) / f"sincos_f32_{isa}.so"
        flags = ["-O2", "-shared", "-fPIC", "-ffp-contract=off", f"-I{CSRC}", *ISA_FLAGS[isa]]
        compiler = shlex.split(os.environ.get("CC", "cc"))
        source = Path(__file__).with_suffix(".c")
        subprocess.run([*compiler, *flags, source, "-o", path, "-lm"], check=True)
        library = ctypes.CDLL(str(path))
        self.trusted_range = ctypes.c_float.in_dll(library, "f32_sincos_trusted_range").value
        self.count_mismatches = library.count_mismatches
        self.count_mismatches.argtypes = [ctypes.c_uint32, ctypes.c_uint32, ctypes.c_long]
        self.count_mismatches.restype = ctypes.c_long
