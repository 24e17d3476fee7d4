"""The wheel names older versions of some of libm's functions than Python calls. They must agree.

glibc keeps each old version as a shell around the current function, which only reports errors in
an older way. This compares the two on the machine at hand, at the edges and at random.
"""

import ctypes
import itertools
import math
import random
import re
import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile

import shmvec

EDGES = [0.0, 5e-324, 1e-300, 1e-45, 0.5, 1.0, 2.0, 3.0, 710.0, 746.0, 1e38, 1e308, math.inf]
EDGES += [math.nan, *(-edge for edge in EDGES)]
BINARY = re.compile("(pow|fmod|hypot|remainder|atan2)f?")
UNARY = re.compile("((exp|log)(2|10)?|a?(sin|cos|tan)h?|sqrt|[lt]gamma)f?")


def imports(library):
    """Pairs of a name and a version."""
    with open(library, "rb") as file:
        elf = ELFFile(file)
        needs, versions = map(elf.get_section_by_name, (".gnu.version_r", ".gnu.version"))
        for index, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols()):
            found = needs.get_version(versions.get_symbol(index)["ndx"])
            if found and found[0].name == "libm.so.6":
                yield symbol.name, found[1].name


def compare(name, *addresses):
    assert BINARY.fullmatch(name) or UNARY.fullmatch(name), f"The arguments of {name} are unknown."
    count = 2 if BINARY.fullmatch(name) else 1
    number = ctypes.c_float if name.endswith("f") else ctypes.c_double
    ours, current = map(ctypes.CFUNCTYPE(number, *[number] * count), addresses)
    rng = random.Random(0)
    drawn = ([rng.lognormvariate(0, 2) for _ in range(count)] for _ in range(100_000))
    for arguments in itertools.chain(itertools.product(EDGES, repeat=count), drawn):
        a, b = ours(*arguments), current(*arguments)
        is_same = struct.pack("d", a) == struct.pack("d", b) or (math.isnan(a) and math.isnan(b))
        assert is_same, f"{name}{tuple(arguments)} is {a!r} in the wheel, and {b!r} in Python."


if __name__ == "__main__":
    libm, dlvsym = ctypes.CDLL("libm.so.6"), ctypes.CDLL(None).dlvsym
    dlvsym.restype = ctypes.c_void_p
    used = {each for path in Path(shmvec.__file__).parent.rglob("*.so") for each in imports(path)}
    assert "pow" in dict(used)
    for name, version in sorted(used):
        ours = dlvsym(ctypes.c_void_p(libm._handle), name.encode(), version.encode())
        if ours != (current := ctypes.cast(libm[name], ctypes.c_void_p).value):
            compare(name, ours, current)
            print(f"{name}@{version} gives what this machine's {name} gives.")
