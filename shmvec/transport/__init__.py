"""Shared memory and worker processes, for both backends."""
