"""A kernel calls the libm functions that its source names, as Python does."""

import ctypes
import math
import shutil
import subprocess
from pathlib import Path

import pytest

from shmvec import _binding
from shmvec.kernels.user import compiler

LIBRARIES = sorted(Path(_binding.__file__).parent.glob("kernels/libkernels_*.so"))
EXPORTED = '#include <math.h>\n__attribute__((visibility("default")))\n'
needs_nm = pytest.mark.skipif(not shutil.which("nm"), reason="needs nm")


def imports(library):
    listing = subprocess.check_output(["nm", "--dynamic", "--undefined-only", library], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@pytest.fixture
def build(tmp_path, monkeypatch):
    def as_a_users_kernel(function):
        (tmp_path / "main.c").write_text(EXPORTED + function)
        return compiler.build(compiler.read_sources([tmp_path / "main.c"]))

    monkeypatch.setenv("SHMVEC_CACHE_DIR", str(tmp_path / "cache"))
    return as_a_users_kernel


@needs_nm
@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_the_built_in_kernels_never_call_sincos(library):
    assert imports(library) & {"sin", "cos", "sincos"} == {"sin", "cos"}


@needs_nm
def test_a_users_sine_and_cosine_stay_two_calls(build):
    library = build("double f(double x, float y) { return sin(x) * cos(x) + sinf(y) * cosf(y); }")
    calls = {name for name in imports(library) if name.startswith(("sin", "cos"))}
    assert calls == {"sin", "cos", "sinf", "cosf"}


def test_a_function_of_a_constant_is_rounded_by_libm_and_not_by_the_compiler(build):
    names = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asinh", "expm1", "log10", "erfc")
    calls = [(name, n / 37) for name in names for n in range(1, 60)]
    body = "".join(f"*out++ = {name}({x.hex()});" for name, x in calls)
    results = (ctypes.c_double * len(calls))()
    ctypes.CDLL(str(build(f"void f(double *out) {{ {body} }}"))).f(results)
    assert list(results) == [getattr(math, name)(x) for name, x in calls]
