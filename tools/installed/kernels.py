"""What an installed shmvec runs with neither a compiler nor any optional package."""

import sys

import gymnasium
import numpy as np

import shmvec
from shmvec.oracle import compare, oracle_for

if __name__ == "__main__":
    assert shmvec.__file__.startswith(sys.prefix), shmvec.__file__
    factories = [lambda: gymnasium.make("CartPole-v1")] * 4
    for backend in ("kernel", "python"):
        for envs in (
            shmvec.make_vec("CartPole-v1", 4, backend=backend, num_workers=2),
            shmvec.AsyncVectorEnv(factories, backend=backend),
        ):
            with envs:
                assert envs.backend == backend, envs.backend_reason
                assert compare(envs, oracle_for("CartPole-v1", 4), steps=200).episodes > 4

    envs = shmvec.make_vec("CartPole-v1", num_envs=4096, backend="kernel")
    last = gymnasium.make("CartPole-v1")
    assert (envs.reset(seed=0)[0][-1] == last.reset(seed=4095)[0]).all()
    assert (envs.step(np.ones(4096, int))[0][-1] == last.step(1)[0]).all()
    shmvec.make_vec("LunarLander-v3", 8, backend="kernel").reset()  # Box2D is not installed
