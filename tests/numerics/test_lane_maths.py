"""The lane maths gives the bits of libm, NumPy and Python, and seldom needs libm for that."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from gymnasium.envs.classic_control.acrobot import wrap

from shmvec.kernels.abi.library import usable_instruction_sets
from tests.numerics.probe import EXACT, Probe, differ, samples

_POSITIVE = [0.0, 5e-324, 1e-300, 1e-160, 2.0**-32, 2.0**-27, 0.125, 0.126, 0.25, 1.0, 2.0**16]
_POSITIVE += [np.pi / 4, np.pi / 2, np.pi, 2 * np.pi, 2.0**32, 2.0**53, 1e22, 1e155, 1e308]
_AROUND = [np.nextafter(x, to) for x in _POSITIVE for to in (0, x, np.inf)] + [np.inf, np.nan]
EDGES = np.concatenate([_AROUND, np.negative(_AROUND)])


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    build = partial(Probe, folder=tmp_path_factory.mktemp("probe"))
    isas = usable_instruction_sets()
    with ThreadPoolExecutor() as compilers:
        return dict(zip(isas, compilers.map(build, isas), strict=True))


@pytest.fixture(params=usable_instruction_sets())
def probe(request, probes):
    return probes[request.param]


@pytest.fixture
def lane_probe(probes):
    probe = probes[usable_instruction_sets()[-1]]
    if not probe.in_lanes:
        pytest.skip("without FMA or glibc, everything is left to libm")
    return probe


def inputs(count):
    rng = np.random.default_rng(0)
    sparse_edges = np.full((len(EDGES), 64), 0.01)  # each in a bundle of its own
    sparse_edges[:, 5] = EDGES
    return np.concatenate([*samples(rng, count), EDGES, sparse_edges.ravel()])


def narrow(x):
    with np.errstate(over="ignore"):
        return x.astype(np.float32)


@pytest.mark.parametrize("name", EXACT)
def test_a_bundle_function_has_the_bits_of_libm(probe, name):
    x = inputs(100_000 if probe.in_lanes else 2_000)
    assert x[differ(probe(name, x), probe(EXACT[name], x))].tolist() == []


def test_the_square_of_a_float32_has_the_bits_of_powf(probe):
    x = narrow(inputs(50_000))
    assert x[differ(probe("square_float32", x), probe("libm_square_float32", x))].tolist() == []


def test_libm_is_what_python_and_numpy_call(probe):
    x = np.random.default_rng(0).uniform(-4, 4, 20_000)
    assert not differ(probe("libm_sin", x), np.sin(x)).any()
    assert not differ(probe("libm_cos", x), [math.cos(value) for value in x]).any()
    assert not differ(probe("libm_square", x), [value**2 for value in x]).any()
    x = narrow(x)
    assert not differ(probe("libm_square_float32", x), [value**2 for value in x]).any()


def test_these_inputs_tell_libm_from_correct_rounding(lane_probe):
    x = np.random.default_rng(0).uniform(0.12, 0.14, 100_000)
    nearest = np.sin(x.astype(np.longdouble)).astype(np.float64)
    assert differ(lane_probe("sin", x), nearest).sum() > 100
    assert differ(lane_probe("square", x), x * x).sum() > 20


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_rough_value_is_close_and_rounds_to_the_float32_of_libm(probe, name):
    # Angles whose result lies almost midway between two float32s.
    below = np.random.default_rng(0).uniform(-1, 1, 20_000).astype(np.float32)
    ties = (below.astype(np.float64) + np.nextafter(below, np.float32(2))) / 2
    x = np.concatenate([inputs(20_000), np.arcsin(ties), np.arccos(ties)])
    rough, exact = probe(f"rough_{name}", x), probe(f"libm_{name}", x)
    assert x[differ(narrow(rough), narrow(exact))].tolist() == []
    assert np.nanmax(abs(rough - exact)) < 2.0**-40


def test_modulo_has_the_bits_of_numpy(probe):
    x = inputs(20_000)
    with np.errstate(invalid="ignore"):
        assert x[differ(probe("modulo_turn", x), x % (2 * np.pi))].tolist() == []


@pytest.mark.parametrize(
    ("name", "limit", "calls_per_value"),
    [
        ("sin", np.pi, 0.07),
        ("cos", np.pi, 0.07),
        ("small_sin", 0.1, 0.03),
        ("rough_sin", np.pi, 0.002),
        ("square", 8, 0.04),
        ("square_float32", 2, 0.03),
    ],
)
def test_few_values_are_left_to_libm(lane_probe, name, limit, calls_per_value):
    x = np.random.default_rng(0).uniform(-limit, limit, 100_000)
    before = lane_probe.libm_calls
    lane_probe(name, narrow(x) if name == "square_float32" else x)
    assert 0 < lane_probe.libm_calls - before < calls_per_value * len(x)


@pytest.mark.parametrize(("name", "function"), [("numpy_sinf", np.sin), ("numpy_cosf", np.cos)])
def test_float32_sine_and_cosine_have_the_bits_of_numpy(probe, name, function):
    x = narrow(np.concatenate([inputs(10_000), np.linspace(7e4, 1.2e5, 50_000)]))
    if np.__version__.startswith("2.0."):  # which differs from later ones at a few larger angles
        x = x[np.abs(x) < 3.9]
    with np.errstate(invalid="ignore"):
        assert x[differ(probe(name, x), function(x))].tolist() == []


def test_unwinding_rounds_once_per_turn_as_acrobot_does(probe):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], 600) * 2 ** rng.uniform(0, 17, 600)
    x = np.concatenate([x, [0.0, -0.0, np.pi, -np.pi, 2 * np.pi, -2 * np.pi, 128, 1024, -3e6]])
    expected = [wrap(value, -math.pi, math.pi) for value in x.tolist()]
    assert x[differ(probe("unwind_angle", x), expected)].tolist() == []


def test_unwinding_ends_for_angles_that_gymnasium_never_finishes(probe):
    x = np.concatenate([2.0 ** np.arange(20, 1024), -(1.9 ** np.arange(20, 1024))])
    assert (abs(probe("unwind_angle", x)) <= np.pi).all()
    assert np.isnan(probe("unwind_angle", [np.inf, -np.inf, np.nan])).all()
