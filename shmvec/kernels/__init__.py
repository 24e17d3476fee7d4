"""Finds, loads and describes kernels."""
