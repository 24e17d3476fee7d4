"""Compares the float32 lanes' sine and cosine with libm's, for every angle that they compute.

Run it from the repository's root after a change to csrc/numerics/sincos_f32.h, or on a new glibc:

    python -m tests.long.verify_sincos_f32

glibc picks its own code by the processor. To check the variant without FMA as well, set
GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4.
"""

import sys
import tempfile

import numpy as np

from shmvec.kernels.abi.library import usable_instruction_sets
from tests.numerics.sincos_f32_probe import SincosProbe


def main() -> int:
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for isa in usable_instruction_sets():
            probe = SincosProbe(isa, folder)
            count = int(np.float32(probe.trusted_range).view(np.uint32))
            mismatches = sum(probe.count_mismatches(sign, 1, count) for sign in (0, 2**31))
            print(f"{isa}: {mismatches} of {2 * count} angles below {probe.trusted_range} differ")
            failed |= mismatches > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
