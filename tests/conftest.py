import os

import gymnasium
import pytest

from shmvec.kernels import user


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory):
    os.environ["SHMVEC_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def own_registry():
    """Forgets what the test registers, with shmvec or with Gymnasium."""
    registries = [(each, dict(each)) for each in (user.registered, gymnasium.registry)]
    yield
    for registry, before in registries:
        registry.clear()
        registry.update(before)
