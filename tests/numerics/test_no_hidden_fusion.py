"""GCC 12 fuses a vectorized rotation's products in spite of -ffp-contract=off."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from shmvec import _binding

FOLDER = Path(_binding.__file__).parent
LIBRARIES = [FOLDER / "libshmvec_runtime.so", *sorted(FOLDER.glob("kernels/libkernels_*.so"))]


@pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")
@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_the_compiler_fused_no_rotation(library):
    listing = subprocess.run(["objdump", "-d", library], capture_output=True, text=True, check=True)
    functions = re.split(r"^[0-9a-f]+ <(.+)>:$", listing.stdout, flags=re.MULTILINE)
    assert listing.stdout.count("\n") > 1000  # of instructions; an installed library has few names
    # No source asks for these instructions.
    fused = re.compile(r"\t(vfmaddsub|vfmsubadd|fcmla)")
    names, bodies = functions[1::2], functions[2::2]
    assert [name for name, body in zip(names, bodies, strict=True) if fused.search(body)] == []
