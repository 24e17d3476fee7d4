import gc
import os
import signal
import sys

import gymnasium
import pytest

import shmvec
import shmvec.translate  # now, so that no test has patched what it looks at
from shmvec.kernels.user import registry

ORACLE = "1.4.0"
# PettingZoo and mpe2 need Python 3.11.
collect_ignore_glob = ["agents/*", "*_agents.py"] if sys.version_info < (3, 11) else []


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory):
    os.environ["SHMVEC_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(scope="session", autouse=True)
def small_envs_stay_in_python():
    """Most tests with an env of their own are about the Python backend. See `own_envs`."""
    os.environ["SHMVEC_OWN_ENVS"] = "python"


@pytest.fixture
def own_envs(monkeypatch):
    monkeypatch.delenv("SHMVEC_OWN_ENVS")


@pytest.fixture(scope="session", autouse=True)
def bytecode_for_new_interpreters(tmp_path_factory):
    """Where none may be written beside the sources, each of them would compile shmvec again."""
    if sys.dont_write_bytecode:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.mktemp("bytecode"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A shell has its background jobs ignore the signal, and Python would leave it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Keeps modules and tests out of garbage collections, whose pauses would break time bounds."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    """Under another Gymnasium than the oracle, skips a test whose env differs and has no kernel."""
    if gymnasium.__version__ != ORACLE:
        for id in needed_kernels(item):
            if id not in shmvec.list_kernels():
                pytest.skip(f"{id} has no kernel under this Gymnasium")


def needed_kernels(item):
    """A `kernels` marker gives ids, and names the parameter that holds an id or a case."""
    for marker in item.iter_markers("kernels"):
        yield from marker.args
        if parameter := marker.kwargs.get("parameter"):
            value = item.callspec.params[parameter]
            yield getattr(value, "id", value)


@pytest.fixture
def own_registry():
    """Forgets what the test registers, with shmvec or with Gymnasium."""
    registries = [(each, dict(each)) for each in (registry.registered, gymnasium.registry)]
    yield
    for table, before in registries:
        table.clear()
        table.update(before)
