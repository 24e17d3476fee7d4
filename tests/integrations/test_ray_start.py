"""How `shmvec.ray.make_vec` starts a local Ray. `ray.init` is a mock here, so none is started."""

import os
import site
from pathlib import Path

import pytest
import ray
from ray._common.usage import usage_lib
from ray._private import ray_constants, services, utils

import shmvec
from shmvec.backends.ray import start


class Stop(Exception):
    pass


@pytest.fixture
def init(monkeypatch, tmp_path):
    """A machine with Ray's defaults. Gives what `ray.init` got, and what a head would have done."""
    asked = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda *_: "outward")
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(utils, "read_ray_address", lambda: None)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray._private.worker, "_global_node", None)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)

    def record(*args, **kwargs):
        usage_lib.get_cluster_config_to_report(os.path.expanduser("~/ray_bootstrap_config.yaml"))
        raise Stop(
            {
                "args": args,
                "kwargs": kwargs,
                "environment": dict(os.environ),
                "asks_metadata": bool(asked),
                "address": services.resolve_ip_for_localhost("127.0.0.1"),
                "reports_to": usage_lib._usage_stats_report_url(),
                "reports": usage_lib.usage_stats_enabled(),
            }
        )

    def run():
        before = dict(os.environ)
        with pytest.raises(Stop) as caught:
            shmvec.ray.make_vec("CartPole-v1", 2)
        assert dict(os.environ) == before and ray_constants.ENABLE_RAY_CLUSTER
        return caught.value.args[0]

    monkeypatch.setattr(ray, "init", record)
    return run


def test_a_new_cluster_contacts_no_outside_address(init):
    seen = init()
    assert seen["args"] == ("local",)
    assert seen["address"] == seen["kwargs"]["_node_ip_address"] == "127.0.0.1"
    assert not (seen["asks_metadata"] or seen["reports"] or seen["reports_to"])
    assert seen["environment"]["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"


def test_its_shards_keep_the_users_home_packages_and_settings(init, tmp_path, monkeypatch):
    inherited = init()["environment"]
    assert inherited["PYTHONUSERBASE"] == site.getuserbase()
    assert Path(inherited["HOME"], ".ray").resolve(strict=True) == tmp_path / ".ray"
    monkeypatch.setattr(os, "environ", inherited)
    start.return_home()
    assert inherited["HOME"] == str(tmp_path)


@pytest.mark.parametrize("how", ["variable", "ray start"])
def test_a_cluster_that_is_there_is_joined_with_rays_own_settings(init, monkeypatch, how):
    if how == "variable":
        monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    else:
        monkeypatch.setattr(utils, "read_ray_address", lambda: "127.0.0.1:1")
    seen = init()
    assert (seen["args"], seen["kwargs"]) == ((), {"include_dashboard": False})
    assert seen["asks_metadata"] and seen["address"] == "outward"  # so the mocks can tell
