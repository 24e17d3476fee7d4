"""`shmvec.jax.bind`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.error import ClosedEnvironmentError
from jax.experimental import io_callback

from shmvec.backends.kernel.actions import TYPE_CODES
from shmvec.batching.trees import FIXED_SIZE, Tree
from shmvec.front import access
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.jax.port import CLOSED, TARGET, Port, library, serving
from shmvec.transport.arena import Array

Stepper = Callable[[Any, Any], tuple[Any, tuple[Any, Any, Any, Any]]]


def bind(envs: SharedVectorEnv) -> tuple[Any, Stepper]:
    """Gives a handle, and a function that steps the envs under `jit` and `lax.scan`.

    >>> handle, step = shmvec.jax.bind(envs)
    >>> handle, (obs, reward, terminated, truncated) = step(handle, actions)

    Passing the handle along keeps the steps in order. It is no copy of the envs: each step moves
    them on from where they stand. Reset them, and do all else, through `envs`.
    """
    if not isinstance(envs, SharedVectorEnv):
        raise TypeError(f"`bind` takes a shmvec vector env without vector wrappers, not {envs!r}.")
    if envs.closed:
        raise ClosedEnvironmentError(CLOSED)
    for space in (envs.single_observation_space, envs.single_action_space):
        if odd := [leaf for leaf in Tree(space).spaces if not isinstance(leaf, FIXED_SIZE)]:
            raise TypeError(f"JAX needs arrays of a fixed size, and these envs have {odd[0]}.")
    port = access.turnstile_of(envs)
    if not isinstance(port, Port):
        port = Port(envs)
    return jnp.int32(port.id), partial(_step, envs, port, library() is not None)


def _step(
    envs: SharedVectorEnv, port: Port, has_handler: bool, handle: Any, actions: Any
) -> tuple[Any, tuple[Any, Any, Any, Any]]:
    if envs.closed:
        raise ClosedEnvironmentError(CLOSED)
    if np.shape(handle) != () or getattr(handle, "dtype", None) != np.int32:
        raise TypeError(f"The first argument must be the handle from `bind`, not {handle!r}.")
    batches = [
        jax.lax.stop_gradient(each) for each in _batches(port.actions, actions, envs.num_envs)
    ]
    is_wide = jax.dtypes.canonicalize_dtype(np.float64) == np.float64
    results = [jax.ShapeDtypeStruct(*each) for each in (((), np.int32), *port.results(is_wide))]

    def through_python(*operands: Any) -> Any:
        return list(io_callback(partial(_from_callback, port.id, is_wide), results, *operands))

    def through_c(*operands: Any) -> Any:
        ticket = np.array([port.id, is_wide, *(TYPE_CODES[each.dtype] for each in batches)], "i4")
        return list(jax.ffi.ffi_call(TARGET, results, has_side_effect=True)(ticket, *operands))

    call = through_c if has_handler else through_python
    if has_handler and jax.default_backend() != "cpu":  # the step may be compiled for either
        call = partial(jax.lax.platform_dependent, cpu=through_c, default=through_python)
    handle, *leaves, rewards, terminated, truncated = call(handle, *batches)
    return handle, (port.observations.build(leaves), rewards, terminated, truncated)


def _batches(tree: Tree, actions: Any, count: int) -> list[Any]:
    try:
        leaves = tree.split(actions)
    except (KeyError, IndexError, TypeError) as error:
        parts = ", ".join(f"actions{tree.label(leaf)}" for leaf in range(len(tree.paths)))
        raise ValueError(f"The actions must have a batch at each of {parts}.") from error
    batches = [jnp.asarray(leaf) for leaf in leaves]
    for position, (batch, space) in enumerate(zip(batches, tree.spaces, strict=True)):
        if batch.shape != (wanted := (count, *(space.shape or ()))):
            raise ValueError(
                f"The actions{tree.label(position)} have the shape {batch.shape}, and {count} envs "
                f"with {space} need {wanted}."
            )
        if batch.dtype not in TYPE_CODES:
            raise TypeError(f"Convert the actions from {batch.dtype} to float32 or an integer.")
    return batches


def _from_callback(id: int, is_wide: bool, handle: Any, *batches: Any) -> list[Array]:
    if handle != id:
        raise ValueError("The handle is not that of this step's vector env.")
    with serving(id) as (envs, port):
        step = envs.step(port.actions.build([np.array(batch) for batch in batches]))
        pairs = zip(port.flat(step), port.results(is_wide), strict=True)
        return [np.array(id, np.int32), *(np.array(values, dtype) for values, (_, dtype) in pairs)]
