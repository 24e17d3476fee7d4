"""Envs in Ray actors, each of which holds a local vector env."""
