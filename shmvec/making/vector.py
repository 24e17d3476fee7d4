"""`make_vec`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from shmvec import gate
from shmvec.backends import python as python_envs
from shmvec.backends.python import sizes, spaces, streams
from shmvec.drop_in import scout
from shmvec.envs.catalogue import Wrapper
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.making import single
from shmvec.making.specs import VECTOR_ENTRY_POINT, find_spec
from shmvec.options import Options
from shmvec.transport import host

_DEFAULTS = vars(Options(num_envs=1))


def make_vec(
    id: str | EnvSpec,
    num_envs: int = 1,
    *,
    wrappers: Sequence[Wrapper] | None = None,
    backend: str = "auto",
    num_workers: int | None = None,
    autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    copy: bool = True,
    final_obs: str = "object",
    ring_size: int = 4,
    batch_size: int | None = None,
    on_worker_failure: str = "raise",
    worker_timeout: float | None = None,
    start_method: str | None = None,
    **kwargs: Any,
) -> SharedVectorEnv:
    """Makes a vector env: the kernel if one gives Gymnasium's exact numbers, else Python envs.

    >>> envs = shmvec.make_vec("CartPole-v1", num_envs=4096)
    >>> obs, info = envs.reset(seed=0)
    >>> obs, reward, terminated, truncated, info = envs.step(envs.action_space.sample())

    Args:
        id: Any id that `gymnasium.make` or `shmvec.register` knows.
        num_envs: How many envs.
        wrappers: Applied to each env, in order. Over a kernel they are translated into C.
        backend: `"auto"`, `"kernel"` (an error if none fits) or `"python"`.
        num_workers: Worker processes; 0 steps in the caller, and `None` suits the machine.
        autoreset_mode: One of Gymnasium's three.
        copy: If true, a returned array never changes. If false, observations are overwritten.
        final_obs: Under same-step autoreset, `"object"` as in Gymnasium, or a `"dense"` batch.
        ring_size: How many results can be held at once before further ones are copies.
        batch_size: Turns on first-ready stepping: `async_reset`, `recv` and `send`.
        on_worker_failure: `"raise"` or `"restart"`.
        worker_timeout: Seconds after which a worker that has not answered is killed.
        start_method: How `multiprocessing` starts the workers of Python envs.
        **kwargs: As for `gymnasium.make`: `max_episode_steps`, `render_mode`, the env's own.
    """
    options = Options(
        num_envs,
        backend,
        num_workers,
        autoreset_mode,
        copy,
        final_obs,
        ring_size,
        batch_size,
        on_worker_failure,
        start_method,
        worker_timeout,
    )
    if callable(wrappers):
        raise TypeError(
            f"`wrappers` must be a list, such as [{getattr(wrappers, '__name__', wrappers)}]."
        )
    if theirs := sorted(kwargs.keys() & {"vectorization_mode", "vector_kwargs"}):
        raise TypeError(
            f"`{theirs[0]}` belongs to gymnasium.make_vec. Drop it, and pass options such as "
            "`autoreset_mode` or `num_workers` directly."
        )
    given = {**vars(options), "num_workers": num_workers}  # before it was capped at num_envs
    chosen = {name: value for name, value in given.items() if value != _DEFAULTS[name]}
    chosen |= {"wrappers": list(wrappers)} if wrappers else {}
    spec = find_spec(id)
    if stored := _vector_arguments(spec):
        return make_vec(spec, **{**stored, **chosen, **kwargs})
    envs = SharedVectorEnv(*_choose(spec, options, tuple(wrappers or ()), kwargs))
    envs.spec = _vector_spec(spec, {**spec.kwargs, **kwargs, **chosen})
    return envs


def _vector_spec(spec: EnvSpec, kwargs: dict[str, Any]) -> EnvSpec:
    """One from which either library's `make_vec` builds this vector env again."""
    if isinstance(mode := kwargs.get("autoreset_mode"), AutoresetMode):
        kwargs["autoreset_mode"] = mode.value  # so that `to_json` works
    return dataclasses.replace(
        spec, vector_entry_point=VECTOR_ENTRY_POINT, kwargs={**kwargs, "id": spec.id}
    )


def _vector_arguments(spec: EnvSpec) -> dict[str, Any]:
    """Takes out of a vector env's spec, ours or Gymnasium's, what is not for a single env."""
    found = dict(spec.kwargs.pop("vector_kwargs", {}))
    spec.kwargs.pop("vectorization_mode", None)
    names = ["num_envs", "wrappers"]
    if spec.vector_entry_point == VECTOR_ENTRY_POINT:
        names += _DEFAULTS
        spec.vector_entry_point = None
        spec.kwargs.pop("id", None)
    return found | {name: spec.kwargs.pop(name) for name in names if name in spec.kwargs}


def _choose(
    spec: EnvSpec, options: Options, wrappers: Sequence[Wrapper], kwargs: dict[str, Any]
) -> gate.Choice:
    reason = 'backend="python" was asked for.'
    if options.backend != "python":
        try:
            return _kernel(spec, options, wrappers, kwargs)
        except NoKernelError as refusal:
            if options.backend == "kernel":
                raise
            reason = str(refusal)
    if spec.entry_point is None and wrappers and options.backend != "python":
        spec = single.with_users_kernel(spec, kwargs)  # each worker's envs are kernels of their own
        options = dataclasses.replace(options, start_method=options.start_method or "fork")
    single.require_python_env(spec, reason)
    sizes.check_count(options.num_envs)
    factories = [partial(_make_env, spec, wrappers, kwargs)] * options.num_envs
    workers = options.num_workers
    if workers is None:
        workers = min(options.num_envs, host.usable_cores())
    python = python_envs.PythonBackend(factories, options, workers, own_streams=True)
    return gate.Choice(python.opened(), reason)


def _kernel(
    spec: EnvSpec, options: Options, wrappers: Sequence[Wrapper], kwargs: dict[str, Any]
) -> gate.Choice:
    try:
        return gate.admit_id(spec, wrappers, kwargs, options)
    except NoKernelError:
        is_wrapped = (wrappers or spec.additional_wrappers) and gate.has_core(spec, kwargs)
        if not (is_wrapped or gate.is_users_id(spec)):
            raise
    sizes.check_count(options.num_envs)
    spec = single.with_users_kernel(spec, kwargs)
    factories = [partial(_make_env, spec, wrappers, kwargs)] * options.num_envs
    with contextlib.ExitStack() as on_refusal:
        envs, rewind = [], streams.bookmark()
        try:
            streams.Streams.of_caller().branch(0).install()  # as a worker would
            for env in scout.build_each(factories, options, "one another"):
                envs.append(env)
                on_refusal.callback(env.close)
                if len(envs) == 1 and not is_wrapped and isinstance(found := gate.survey(env), str):
                    raise NoKernelError(found)
        finally:
            rewind()
        choice = gate.admit_objects(envs, options, spaces.look_of(envs, "same"), factories)
        on_refusal.pop_all()
    return choice


def _make_env(
    spec: EnvSpec, wrappers: Sequence[Wrapper], kwargs: dict[str, Any]
) -> gymnasium.Env[Any, Any]:
    env = gymnasium.make(spec, **kwargs)
    for wrapper in wrappers:
        env = wrapper(env)
    return env
