"""Pythons and kernels that lack something, as conda's builds and sandboxes do."""

import platform

import pytest

from tests.faults import tools


def test_nothing_is_needed_that_a_python_build_may_lack():
    tools.run("with_a_sparse_python")


def test_a_worker_closes_its_descriptors_where_close_range_is_refused():
    if platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("The filter is written for little-endian, 64-bit machines.")
    tools.run("without_close_range")
