"""No env's ground is fine enough to fill the engine's arrays, so this builds one that is."""

import ctypes
from pathlib import Path

from tests.native.toolchain import CSRC, load


def test_one_contact_too_many_is_an_error(tmp_path):
    sources = [Path(__file__).with_name("crowded.c"), CSRC / "numerics/sincos_f32.c"]
    sources += CSRC.glob("physics/*.c")
    fault = load(tmp_path / "crowded.so", sources).fault_on_edges
    fault.argtypes, fault.restype = [ctypes.c_int, ctypes.c_float], ctypes.c_char_p

    assert fault(32, 0.1) is None
    assert b"is near more pieces of ground" in fault(33, 0.1)
    assert fault(12, 0) is None
    assert b"touches more pieces of ground" in fault(13, 0)
