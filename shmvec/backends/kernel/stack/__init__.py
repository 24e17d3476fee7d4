"""The backend for a kernel under translated wrappers."""

from shmvec.backends.kernel.stack.backend import StackBackend

__all__ = ["StackBackend"]
