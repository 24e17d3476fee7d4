import gc
import inspect
import os
import sys

import gymnasium
import pytest

import shmvec
from shmvec.kernels import catalogue, user

ORACLE = "1.4.0"


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory):
    os.environ["SHMVEC_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="session", autouse=True)
def bytecode_for_new_interpreters(tmp_path_factory):
    """Where none may be written beside the sources, each of them would compile shmvec again."""
    if sys.dont_write_bytecode:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.mktemp("bytecode"))


def pytest_collection_finish():
    """Keeps modules and tests out of garbage collections, whose pauses would break time bounds."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Under another Gymnasium than the oracle, skips the tests that name an env that differs."""
    if gymnasium.__version__ == ORACLE:
        return
    listed = shmvec.list_kernels()
    differing = [twin for twin in catalogue.twins().values() if twin.ids[0] not in listed]
    names = {twin.ids[0].split("-")[0] for twin in differing} | {twin.kernel for twin in differing}
    if "frozen_lake" in names:
        names |= {"toy_text", "toy-text"}
    for item in items:
        text = item.nodeid + inspect.getsource(item.function)
        if found := sorted(name for name in names if name in text):
            item.add_marker(pytest.mark.skip(f"{found[0]} differs in this Gymnasium"))


@pytest.fixture
def own_registry():
    """Forgets what the test registers, with shmvec or with Gymnasium."""
    registries = [(each, dict(each)) for each in (user.registered, gymnasium.registry)]
    yield
    for registry, before in registries:
        registry.clear()
        registry.update(before)
