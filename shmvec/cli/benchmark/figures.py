"""Measurements in words: three digits and a unit, and the machine that they come from."""

import contextlib
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from shmvec.transport import host

TIMES = "\N{MULTIPLICATION SIGN}"
_PACKAGES = (
    "shmvec",
    "numpy",
    "gymnasium",
    "envpool",
    "pufferlib",
    "pufferlib-core",
    "stable-baselines3",
    "box2d",
    "box2d-py",
    "pygame-ce",
    "mujoco",
    "ale-py",
    "torch",
    "ray",
)


def digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _scaled(value: float, base: int, units: tuple[str, ...]) -> str:
    for unit in units:
        if value < 999.5 or unit == units[-1]:
            break
        value /= base
    return f"{digits(value)} {unit}".strip()


def rate(per_second: float) -> str:
    return _scaled(per_second, 1000, ("", "k", "M", "G"))


def duration(microseconds: float) -> str:
    return _scaled(microseconds, 1000, ("\N{MICRO SIGN}s", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB"))


def ratio(value: float) -> str:
    return digits(value) + TIMES


def machine() -> dict[str, Any]:
    """The hardware, and the versions of those of the packages concerned that are installed."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "cpu": next(models, platform.machine()),
        "cores": host.usable_cores(),
        "memory": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}, {' '.join(platform.libc_ver())}",
        "versions": versions,
    }
