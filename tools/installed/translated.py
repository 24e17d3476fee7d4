"""A wrapped env: in C given a compiler, else in Python and with the reason."""

import shutil

import gymnasium
from gymnasium.wrappers import ClipAction, NormalizeObservation

import shmvec
from shmvec.oracle import Oracle, compare


def wrapped():
    return NormalizeObservation(ClipAction(gymnasium.make("Pendulum-v1")))


if __name__ == "__main__":
    for factory in (wrapped,):
        with shmvec.AsyncVectorEnv([factory] * 4) as envs:
            if shutil.which("cc"):
                assert envs.backend == "kernel", envs.backend_reason
            else:
                assert envs.backend == "python"
                assert "a C compiler" in envs.backend_reason, envs.backend_reason
            assert compare(envs, Oracle([factory] * 4), steps=250).episodes >= 4
