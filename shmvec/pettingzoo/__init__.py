"""Vector envs for PettingZoo's envs, and for kernels with several agents."""

from shmvec.pettingzoo.vector_env import ParallelVectorEnv, make_vec

__all__ = ["ParallelVectorEnv", "make_vec"]
