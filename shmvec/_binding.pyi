"""The cffi extension. Its names are those that the headers in csrc/runtime mark for it."""

from typing import Any

ffi: Any
lib: Any
