"""The exceptions that shmvec defines."""

import importlib.util


class WorkerDiedError(RuntimeError):
    """A worker process ended while the vector env needed it."""


class BeyondKernelError(Exception):
    """A kernel cannot do what the Python env would. Nothing has changed, so that may take over."""


class NoKernelError(BeyondKernelError, ValueError):
    """No kernel reproduces this env exactly. The message says why, in a sentence."""


class KernelAttributeError(BeyondKernelError, AttributeError):
    """The Python env has this attribute, and its kernel lacks it or cannot change it."""


class KernelTypeError(BeyondKernelError, TypeError):
    """With a value of this type, the Python env computes otherwise than its kernel."""


class CompileError(RuntimeError):
    """A user's kernel could not be compiled. The message includes the compiler's own."""


def require_extra(extra: str, module: str) -> None:
    """Says how to install what `shmvec.<extra>` needs, if it is missing."""
    if importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(
            f'shmvec.{extra} needs {module}. Install it with: pip install "shmvec[{extra}]"',
            name=module,
        )


def add_note(error: BaseException, note: str) -> None:
    """`BaseException.add_note`, which Python 3.10 lacks."""
    vars(error).setdefault("__notes__", []).append(note)
