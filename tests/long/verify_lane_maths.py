"""Compares the lane maths with libm on far more values than the tests do.

Run it from the repository's root after a change to csrc/numerics, or on a new glibc:

    python -m tests.long.verify_lane_maths --millions 100

glibc picks its own code by the processor. To check the variant without FMA as well, set
GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4.
"""

import argparse
import sys
import tempfile

import numpy as np

from shmvec.kernels.abi.library import usable_instruction_sets
from tests.numerics.probe import EXACT, Probe, differ, samples

CHUNK = 1 << 13


def check_random_doubles(probe: Probe, count: float, seed: int) -> int:
    rng = np.random.default_rng(seed)
    mismatches = dict.fromkeys(EXACT, 0)
    tried = 0
    while tried < count:
        for x in samples(rng, CHUNK):
            expected = {name: probe(name, x) for name in set(EXACT.values())}
            for name, reference in EXACT.items():
                mismatches[name] += int(differ(probe(name, x), expected[reference]).sum())
            tried += len(x)
    for name, found in mismatches.items():
        print(f"{name}: {found} mismatches in {tried:,} values")
    return sum(mismatches.values())


def check_float32_squares(probe: Probe) -> int:
    """Every float32 from 2^-33 to 2^33. libm squares the rest itself, and ignores the sign."""
    first, end = np.array([2.0**-33, 2.0**33], np.float32).view(np.int32).tolist()
    found = 0
    for start in range(first, end, CHUNK):
        x = np.arange(start, start + CHUNK, dtype=np.int32).view(np.float32)
        found += int(differ(probe("square_float32", x), probe("libm_square_float32", x)).sum())
    print(f"square_float32: {found} mismatches in all {end - first:,} values")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--millions", type=float, default=100, help="of doubles per function")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        probe = Probe(usable_instruction_sets()[-1], folder)
    if not probe.in_lanes:
        print("This build leaves everything to libm, so there is nothing to compare.")
        return 0
    found = check_random_doubles(probe, arguments.millions * 1e6, arguments.seed)
    return 1 if found + check_float32_squares(probe) else 0


if __name__ == "__main__":
    sys.exit(main())
