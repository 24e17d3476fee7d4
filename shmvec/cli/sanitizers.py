"""Runs a user's kernel under AddressSanitizer and UndefinedBehaviorSanitizer."""

import dataclasses
import os
import subprocess
from pathlib import Path

import numpy as np
from gymnasium.vector.utils import batch_space

from shmvec.cli.watchdog import Watchdog
from shmvec.kernels.abi.records import Record
from shmvec.kernels.twin import Fields
from shmvec.kernels.user import compiler
from shmvec.kernels.user.registry import UserKernel
from shmvec.transport import host

_DRIVER = Path(__file__).with_name("sanitizer_driver.c")
_FLAGS = (
    "-O1",
    "-g",
    "-fno-omit-frame-pointer",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
)
_BLOCK_SIZES = (1, 19)  # one shows any overrun of a struct; a prime, that of a block's last lanes
_HUNG = 124  # the driver's exit status when a call takes too long


def build(sources: compiler.Sources) -> Path:
    """The kernel and the driver, as one program."""
    name = f"shmvec_{_DRIVER.name}"
    files = {**sources.files, name: _DRIVER.read_bytes()}
    both = dataclasses.replace(sources, files=files, units=(*sources.units, name))
    return compiler.build(both, _FLAGS)


def first_report(
    program: Path, declared: UserKernel, arguments: Fields, steps: int, watchdog: Watchdog
) -> str | None:
    """What the sanitizers say of random episodes, if anything. The program times its own calls."""
    kernel = declared.opened(arguments) if declared.c.open else declared
    configuration = kernel.configure(arguments)
    records = (kernel.options, kernel.state, configuration.observation, kernel.info)
    structs = [kernel.params.filled(arguments), *(record.defaults() for record in records)]
    if declared.c.open:
        structs.insert(0, declared.params.filled(arguments))
    runs = [(count, False) for count in _BLOCK_SIZES] + [(1, True)] * bool(kernel.c.draw)
    for count, rendering in runs:
        actions = _random_actions(configuration.action, count * steps)
        settings = (
            count,
            kernel.c.max_episode_steps,
            int(rendering),
            watchdog.seconds,
            os.getpid(),
        )
        done = subprocess.run(
            [program, *map(str, settings)],
            input=b"".join(struct.tobytes() for struct in structs) + actions,
            capture_output=True,
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},
        )
        report = done.stderr.decode(errors="replace").partition("Shadow bytes")[0]
        if done.returncode == _HUNG:
            raise watchdog.error(report)
        if done.returncode != 0:
            return report.strip("=\n") or f"It ended with the status {done.returncode}."
    return None


def _random_actions(record: Record, count: int) -> bytes:
    if count * record.size > host.available_memory():
        raise MemoryError("The actions for that many steps do not fit in memory. Lower --steps.")
    raw = np.zeros((count, record.size), np.uint8)
    for seed, field in enumerate(record.fields):
        space = batch_space(field.space(np.float32), count)
        space.seed(seed)
        field.column(raw)[:] = space.sample()
    return raw.tobytes()
