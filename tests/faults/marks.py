"""Cases for `make test-slow`. A new interpreter takes about half a second to start."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


START_METHODS = ["fork", slow("spawn"), slow("forkserver")]
