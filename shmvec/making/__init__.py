"""Envs from ids, and the ids of users' kernels."""
