"""The backend for a kernel under translated wrappers."""
