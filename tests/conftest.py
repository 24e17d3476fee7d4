import os
import re

import gymnasium
import pytest

from shmvec.errors import NoKernelError
from shmvec.kernels import user

ORACLE = "1.4.0"


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory):
    os.environ["SHMVEC_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Under another Gymnasium than the oracle, skips what needs an env that differs there."""
    try:
        return (yield)
    except (NoKernelError, gymnasium.error.UnregisteredEnv) as error:
        if gymnasium.__version__ != ORACLE and re.search("known to match|Taxi|Cliff", str(error)):
            pytest.skip(str(error))
        raise


@pytest.fixture
def own_registry():
    """Forgets what the test registers, with shmvec or with Gymnasium."""
    registries = [(each, dict(each)) for each in (user.registered, gymnasium.registry)]
    yield
    for registry, before in registries:
        registry.clear()
        registry.update(before)
