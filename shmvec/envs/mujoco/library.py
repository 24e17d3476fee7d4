"""The installed `libmujoco`, loaded a second time for the kernels alone.

MuJoCo keeps its handlers and callbacks in global variables. With a copy, the kernels can catch its
errors without taking anything from the rest of the program, and a worker never calls into Python.
"""

import ctypes
import functools
import os
from pathlib import Path

import mujoco

from shmvec._binding import ffi, lib
from shmvec.errors import NoKernelError

_SYMBOLS = (
    *("mj_resetData", "mj_forward", "mj_step", "mj_rnePostConstraint"),
    *("mj_getState", "mj_setState", "mju_user_error", "mju_user_warning"),
)


def require_no_callbacks() -> None:
    for name in dir(mujoco):
        if name.startswith(("get_mjcb_", "get_mju_user_")) and getattr(mujoco, name)() is not None:
            raise NoKernelError(f"MuJoCo has the callback {name.removeprefix('get_')} set.")


@functools.cache
def symbols(user: Path) -> dict[str, int]:
    """Each library of kernels that is a `user` gets a copy, since it sets its own handlers."""
    try:
        copy = _load_copy(_loaded_file())
        return {name: ctypes.addressof(ctypes.c_char.in_dll(copy, name)) for name in _SYMBOLS}
    except (OSError, ValueError) as error:
        raise NoKernelError(f"MuJoCo {mujoco.__version__} cannot be linked: {error}") from error


def _loaded_file() -> Path:
    """The library that the bindings use, wherever their installer has put it."""
    linked = ctypes.CDLL(mujoco._functions.__file__, os.RTLD_NOLOAD)
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the path
    if not ctypes.CDLL(None).dladdr(ctypes.byref(ctypes.c_char.in_dll(linked, "mj_step")), found):
        raise OSError("its library was not found")
    return Path(os.fsdecode(found[0] or b""))


def _load_copy(path: Path) -> ctypes.CDLL:
    descriptor = lib.shmvec_memory_file(b"libmujoco")
    if descriptor < 0:
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    with open(descriptor, "wb") as file:
        file.write(path.read_bytes())
        file.flush()
        # Where the original's symbols are global, the copy would otherwise call those.
        mode = os.RTLD_DEEPBIND if hasattr(ctypes.CDLL(None), "mj_step") else os.RTLD_LOCAL
        return ctypes.CDLL(_unused_path(descriptor), mode)


def _unused_path(descriptor: int) -> str:
    """The loader knows a library by its path, and another may have had this descriptor before."""
    path = f"/proc/self/fd/{descriptor}"
    while True:
        path = f"/{path}"
        try:
            ctypes.CDLL(f"/proc/..{path}", os.RTLD_NOLOAD)
        except OSError:
            return f"/proc/..{path}"
