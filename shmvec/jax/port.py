"""Python's side of handler.c: the steps that it leaves to Python, and the opening of its ports."""

import contextlib
import ctypes
import functools
import itertools
import logging
import math
import os
import secrets
import threading
import traceback
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gymnasium.error import ClosedEnvironmentError

from shmvec._binding import ffi, lib
from shmvec.backends.base import Backend, Step
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.batching.trees import Tree
from shmvec.errors import CompileError
from shmvec.front import access
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.kernels.abi.records import DTYPES
from shmvec.kernels.user import compiler
from shmvec.transport.arena import Array, address_of

logger = logging.getLogger("shmvec")

TARGET = "shmvec_step"
CLOSED = "The vector env of this handle has been closed or dropped."
# An idle worker's death holds nothing up, and the next call from Python notices it.
_TROUBLE: int = (lib.SHMVEC_SAW_INFO - 1) & ~(
    lib.SHMVEC_SAW_END | lib.SHMVEC_SAW_NARROW_NUMBER | lib.SHMVEC_SAW_SUSPECT_WORKER
)
_POINTERS = ctypes.POINTER(ctypes.c_void_p)

_ids = itertools.count(1 + secrets.randbits(30))  # so that no other process's handle fits
_bound: weakref.WeakValueDictionary[int, SharedVectorEnv] = weakref.WeakValueDictionary()
_thread = threading.local()
_compiling = threading.Lock()


class Port:
    """Takes the place of a vector env's turnstile. Whoever enters the vector env from outside of
    XLA waits for the steps that it has dispatched, and shuts the port."""

    def __init__(self, envs: SharedVectorEnv) -> None:
        self.id, self._owner = next(_ids), os.getpid()
        self.observations = Tree(envs.single_observation_space)
        self.actions = Tree(envs.single_action_space)
        self._count = envs.num_envs
        self._lent: list[Backend] = []  # whose memory C may use
        self._turnstile = access.swap_turnstile(envs, self)
        _bound[self.id] = envs
        weakref.finalize(self, _shut, self.id, self._owner, self._lent).atexit = False

    def enter(self) -> bool:
        if not getattr(_thread, "is_serving", False) and os.getpid() == self._owner:
            with contextlib.suppress(jax.errors.JaxRuntimeError):  # its results have the error
                jax.effects_barrier()
        entered: bool = self._turnstile.enter()
        if entered and self._lent:
            _shut(self.id, self._owner, self._lent)
        return entered

    def leave(self) -> None:
        self._turnstile.leave()

    def results(self, is_wide: bool) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shapes and dtypes of the observations' leaves, the rewards and the two flags."""
        kinds = [(leaf.shape or (), np.dtype(leaf.dtype)) for leaf in self.observations.spaces]
        kinds += [((), np.dtype(each)) for each in (np.float64, np.bool_, np.bool_)]
        return [
            ((self._count, *shape), t if is_wide or t.itemsize != 8 else np.dtype(f"{t.kind}4"))
            for shape, t in kinds
        ]

    def flat(self, step: Step) -> list[Array]:
        return [*self.observations.split(step[0]), *step[1:4]]

    def serve(
        self, envs: SharedVectorEnv, ticket: Any, is_begun: bool, actions: Any, results: Any
    ) -> None:
        if is_begun:  # C holds the port's lock, and so nobody else has got in
            self._give(access.finish_step(envs), ticket, results)
            return
        batches = [
            _view(actions[at], (self._count, *(leaf.shape or ())), DTYPES[ticket[2 + at]]).copy()
            for at, leaf in enumerate(self.actions.spaces)
        ]
        try:
            self.enter()  # `step` refuses a thread that has not got in
            self._give(envs.step(self.actions.build(batches)), ticket, results)
            self._open(envs, ticket)
        finally:
            self.leave()

    def _give(self, step: Step, ticket: Any, results: Any) -> None:
        kinds = self.results(is_wide=bool(ticket[1]))
        for at, (values, kind) in enumerate(zip(self.flat(step), kinds, strict=True)):
            _view(results[at], *kind)[...] = values

    def _open(self, envs: SharedVectorEnv, ticket: Any) -> None:
        backend, handler = access.flowing_backend(envs), library()
        if not (handler and isinstance(backend, KernelBackend) and backend.steps_in_c):
            return
        pool, fields, columns = backend.lend_pool()
        self._lent[:] = [backend]
        rows = [(c.ctypes.data, c.size, c.itemsize, c.dtype.kind == "f") for c in columns]
        tables = np.array(fields, np.int32), np.array(rows, np.int64)
        parts = [part for t in tables for part in (t.ctypes.data, len(t))]
        handler.shmvec_xla_open(ticket, address_of(pool), *parts)


def _shut(id: int, owner: int, lent: list[Backend]) -> None:
    if lent and os.getpid() == owner and (handler := library()):  # a fork may have the lock taken
        handler.shmvec_xla_shut(id)
    lent.clear()


def _view(address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    memory = ffi.buffer(ffi.cast("char *", address or 0), math.prod(shape) * dtype.itemsize)
    return np.ndarray(shape, dtype, memory)


@contextlib.contextmanager
def serving(id: int) -> Iterator[tuple[SharedVectorEnv, Port]]:
    """For a call from XLA, which must not wait for the computation that it is a part of."""
    if (envs := _bound.get(id)) is None or envs.closed:
        raise ClosedEnvironmentError(CLOSED)
    before, _thread.is_serving = getattr(_thread, "is_serving", False), True
    try:
        yield envs, access.turnstile_of(envs)
    finally:
        _thread.is_serving = before


def _from_c(ticket: Any, is_begun: bool, actions: Any, results: Any, text: int, room: int) -> bool:
    try:
        with serving(ticket[0]) as (envs, port):
            port.serve(envs, ticket, is_begun, actions, results)
    except BaseException as error:
        message = "".join(traceback.format_exception(error)).encode(errors="replace")
        message = message[1 - room :].decode(errors="ignore").encode() + b"\0"
        ctypes.memmove(text, message, len(message))
        return False
    return True


_PYTHON_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_bool,
    *(ctypes.POINTER(ctypes.c_int32), ctypes.c_bool, _POINTERS, _POINTERS),
    *(ctypes.c_void_p, ctypes.c_size_t),
)
_ask_python = _PYTHON_FUNCTION(_from_c)


def library() -> ctypes.CDLL | None:
    """The handler, compiled and registered with XLA. Without a C compiler there is none."""
    with _compiling:
        return _library()


@functools.cache
def _library() -> ctypes.CDLL | None:
    source = Path(__file__).with_name("handler.c")
    try:
        path = compiler.build(compiler.read_sources([source], [jax.ffi.include_dir()], ["pthread"]))
    except CompileError as error:
        logger.warning("Steps under JAX go through `io_callback`, which is far slower. %s", error)
        return None
    handler, pointer, size = ctypes.CDLL(str(path)), ctypes.c_void_p, ctypes.c_size_t
    handler.shmvec_xla_set_up.argtypes = pointer, _PYTHON_FUNCTION, ctypes.c_int64
    handler.shmvec_xla_open.argtypes = pointer, pointer, pointer, size, pointer, size
    handler.shmvec_xla_set_up(
        address_of(ffi.addressof(lib, "shmvec_step_again")), _ask_python, _TROUBLE
    )
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler.shmvec_xla_step), platform="cpu")
    return handler
