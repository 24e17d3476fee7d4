"""Borrows the inner loops that NumPy itself runs, so that C can compute with NumPy's very bits."""

import ctypes
from typing import Any, NamedTuple

_CAPSULE = b"numpy_1.24_ufunc_call_info"


class Loop(NamedTuple):
    address: int
    """Of a `shmvec_loop`, which lasts as long as the capsule does."""
    capsule: Any


def borrow(ufunc: Any, dtypes: tuple[Any, ...]) -> Loop | None:
    """For operands and results of these types. `None` if this NumPy does not lend it out."""
    try:
        _, capsule = ufunc._resolve_dtypes_and_context(dtypes)
        ufunc._get_strided_loop(capsule)
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, _CAPSULE)
    except (AttributeError, TypeError, ValueError):
        return None
    # The byte after the three pointers says whether the loop needs the interpreter.
    if not address or ctypes.c_bool.from_address(address + 24).value:
        return None
    return Loop(address, capsule)
