"""Compiles sincos_f32_probe.c."""

import ctypes
from pathlib import Path

from tests.native.toolchain import ISA_FLAGS, load


class SincosProbe:
    def __init__(self, isa, folder):
        path = Path(folder) / f"sincos_f32_{isa}.so"
        library = load(path, [Path(__file__).with_suffix(".c")], "-O2", *ISA_FLAGS[isa])
        self.trusted_range = ctypes.c_float.in_dll(library, "f32_sincos_trusted_range").value
        self.count_mismatches = library.count_mismatches
        self.count_mismatches.argtypes = [ctypes.c_uint32, ctypes.c_uint32, ctypes.c_long]
        self.count_mismatches.restype = ctypes.c_long
