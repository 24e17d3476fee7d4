import pytest

from shmvec.kernels.user import registry
from shmvec.transport import host
from tests.faults import trap

pytest.register_assert_rewrite("tests.faults.tools")


@pytest.fixture(scope="package", autouse=True)
def trap_kernel():
    trap.register()
    yield
    del registry.registered[trap.ID]


@pytest.fixture(params=trap.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def three_cores(monkeypatch):
    """So that the default is to have workers, on any machine."""
    monkeypatch.setattr(host, "usable_cores", lambda: 3)
