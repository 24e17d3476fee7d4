"""The float32 lanes' sine and cosine, against libm's."""

import platform

import pytest

from shmvec.kernels.abi.library import usable_instruction_sets
from tests.numerics.sincos_f32_probe import SincosProbe


@pytest.mark.parametrize("isa", usable_instruction_sets())
def test_every_kind_of_float_gives_libms_result(isa, tmp_path):
    probe = SincosProbe(isa, tmp_path)
    if platform.libc_ver()[0] == "glibc":
        assert probe.trusted_range > 0, "libm was compared with itself"
    assert probe.count_mismatches(0, 1021, 2**32 // 1021) == 0
