"""Checks that another build of the kernels gives this one's bits.

Usage: compare_kernels.py COMMAND..., which runs kernel_driver and lacks only the kernel's symbol.
"""

import struct
import subprocess
import sys

import numpy as np

import shmvec
from shmvec._binding import ffi
from shmvec.envs import catalogue

NUM_ENVS = 9  # a whole set of lanes, and a remainder


def record(id, steps):
    """The driver's symbol and input, and what it must write after the reset and each step."""
    envs = shmvec.make_vec(id, NUM_ENVS, backend="kernel", num_workers=0)
    memory, expected = envs._backend.memory, []
    arrays, arena = memory.arrays, memory.arena.memory
    envs._backend.generators._seed_all(0)
    arrays["options"][:] = arrays["default_options"]
    address = int(ffi.cast("uintptr_t", ffi.from_buffer(arena)))
    layout = ffi.buffer(ffi.addressof(memory.pool.envs))
    recording = [struct.pack("QQ", address, len(arena)), bytes(layout), bytes(arena)]

    def note(reward, terminated):
        job = ffi.new("shmvec_job *", memory.pool.job)
        job.first, job.count = 0, NUM_ENVS
        recording.extend([bytes(ffi.buffer(job)), arrays["action"].tobytes()])
        expected.append(arrays["obs"].tobytes() + reward.tobytes() + terminated.tobytes())

    envs.reset()
    note(np.zeros(NUM_ENVS), np.zeros(NUM_ENVS, bool))
    envs.action_space.seed(0)
    for _ in range(steps):
        note(*envs.step(envs.action_space.sample())[1:3])
    return f"shmvec_export_{envs._backend.blueprint.twin.kernel}", b"".join(recording), expected


def main(command):
    failed = False
    # The driver cannot give a kernel's `open` what Python links it to.
    opened = {id for twin in catalogue.twins().values() if twin.open for id in twin.ids}
    for id in sorted({*shmvec.list_kernels()} - opened):
        steps = 60 if id.startswith("CarRacing") else 300
        symbol, recording, expected = record(id, steps)
        output = subprocess.check_output([*command, symbol], input=recording)
        size = len(expected[0])
        parts = (i for i, own in enumerate(expected) if output[i * size : (i + 1) * size] != own)
        step = next(parts, None)
        failed |= step is not None
        print(f"{id}: " + (f"{steps} steps agree" if step is None else f"DIFFERS at step {step}"))
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
