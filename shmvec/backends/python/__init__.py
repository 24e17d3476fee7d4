"""Steps any Python env."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shmvec.backends.python.backend import PythonBackend as PythonBackend
else:

    def __getattr__(name: str) -> object:
        """A program that runs only kernels does not pay for importing the backend."""
        if name != "PythonBackend":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from shmvec.backends.python.backend import PythonBackend

        return PythonBackend
