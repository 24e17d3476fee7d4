"""A MuJoCo env as a kernel, which calls the library of the installed `mujoco`."""

import shmvec
from shmvec.oracle import compare, oracle_for

if __name__ == "__main__":
    with shmvec.make_vec("Hopper-v5", 4, backend="kernel") as envs:
        assert compare(envs, oracle_for("Hopper-v5", 4), steps=100).episodes > 4
