"""Connects to Ray. A cluster that has to be started for it stays on this machine's loopback."""

import atexit
import contextlib
import os
import shutil
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ray
from ray._private import ray_constants, utils

_OWN_HOME = "SHMVEC_OWN_HOME"
_QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # else it takes the outward interface for 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # else it may report that they are off
}


def connect() -> None:
    if ray.is_initialized():
        return
    if os.environ.get("RAY_ADDRESS", "") not in ("", "local") or _started_here():
        ray.init(include_dashboard=False)
        return
    with _on_loopback({**_QUIET, **_other_home()}):
        # On a machine with TPUs, Ray would ask a metadata address about them.
        ray.init(
            "local", include_dashboard=False, resources={"TPU": 0}, _node_ip_address="127.0.0.1"
        )


def _other_home() -> dict[str, str]:
    """Unless a head finds this file in its home folder, it asks the clouds' metadata addresses
    where it is running. Its processes still find the user's own packages and Ray's token."""
    own, other = os.path.expanduser("~"), tempfile.mkdtemp(prefix="shmvec-ray-")
    atexit.register(_remove, other, os.getpid())
    Path(other, "ray_bootstrap_config.yaml").write_text("{}\n")
    with contextlib.suppress(OSError):  # in a home that is read-only, the other keeps the token
        os.makedirs(settings := os.path.join(own, ".ray"), exist_ok=True)
        os.symlink(settings, os.path.join(other, ".ray"))
    return {"HOME": other, _OWN_HOME: own, "PYTHONUSERBASE": site.getuserbase()}


def return_home() -> None:
    """For a shard, whose envs are to have the user's home folder."""
    if own := os.environ.pop(_OWN_HOME, None):
        os.environ["HOME"] = own


def _started_here() -> bool:
    """Whether `ray start` has left the address that `ray.init` would join."""
    return os.environ.get("RAY_ADDRESS") != "local" and bool(utils.read_ray_address())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _on_loopback(variables: dict[str, str]) -> Iterator[None]:
    """Ray's processes inherit the variables. This one read the first of them on import."""
    before = {name: os.environ.get(name) for name in variables}
    was_open, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        os.environ.update(variables)
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_open
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
