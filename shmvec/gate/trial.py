"""A short lockstep of a kernel and its twin, in a child so that it leaves no trace here."""

import contextlib
import gc
import json
import logging
import os
import select
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from gymnasium.envs.registration import load_env_creator
from gymnasium.error import DependencyNotInstalled

from shmvec import oracle
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.errors import NoKernelError
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.kernels import sources
from shmvec.kernels.abi.library import Kernel
from shmvec.kernels.blueprint import Blueprint, EnvPlan
from shmvec.kernels.twin import Twin
from shmvec.options import Options
from shmvec.transport import host

_LONGEST_SECONDS = 120
_DRAWN_ENVS, _DRAWN_STEPS = 2, 16


Comparison = Callable[[Kernel, Twin, str | None, Mapping[str, Any]], None]


def run_apart(
    kernel: Kernel, twin: Twin, render_mode: str | None, compare: Comparison | None = None
) -> dict[str, Any]:
    """Gives a verdict: whether it `differs`, and the `sentence` to say, if any.

    Raises `NoKernelError` where there is none, as when the child dies.
    """
    with contextlib.ExitStack() as stack:
        try:
            reading, writing = os.pipe()
            answer = stack.enter_context(open(reading, "rb", buffering=0))
            with open(writing, "wb"), warnings.catch_warnings(), host.interrupts_held():
                warnings.simplefilter("ignore", DeprecationWarning)  # about other threads
                if (pid := os.fork()) == 0:
                    _answer(writing, kernel, twin, render_mode, compare or _compare)
                child = host.BareProcess(pid)
                stack.callback(child.join)
                stack.callback(child.kill)
        except OSError as error:
            raise _no_verdict(twin, f"no process could be started: {error}") from error
        # A child of another thread may hold the pipe open, so its end is not waited for.
        waiting = select.poll()
        waiting.register(answer, select.POLLIN)
        text = answer.read(select.PIPE_BUF) if waiting.poll(_LONGEST_SECONDS * 1000) else None
    if not text:
        raise _no_verdict(twin, "the process that ran both died or hung")
    verdict: dict[str, Any] = json.loads(text)
    if "error" in verdict:
        raise _no_verdict(twin, verdict["error"])
    return verdict


def _no_verdict(twin: Twin, cause: str) -> NoKernelError:
    return NoKernelError(f"The kernel could not be compared with {twin.class_name} ({cause}).")


def _answer(
    pipe: int, kernel: Kernel, twin: Twin, render_mode: str | None, compare: Comparison
) -> NoReturn:
    try:
        gc.disable()  # or the caller's garbage would be finalised twice
        host.take_worker_signals()
        logging.disable()
        warnings.simplefilter("ignore")
        os.environ.update(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
        silence = os.open(os.devnull, os.O_WRONLY)
        for stream in {1, 2} - {pipe}:
            os.dup2(silence, stream)
        os.write(pipe, json.dumps(_verdict(kernel, twin, render_mode, compare)).encode())
    finally:
        os._exit(0)


def _verdict(
    kernel: Kernel, twin: Twin, render_mode: str | None, compare: Comparison
) -> dict[str, Any]:
    try:
        if twin.trial.probe:
            twin.trial.probe()
        for kwargs in twin.trial.variants:
            compare(kernel, twin, render_mode, kwargs)
    except NoKernelError as refusal:
        return {"differs": True, "sentence": _brief(refusal)}
    except oracle.Mismatch as mismatch:
        sentence = (
            f"With this machine's libraries and processor, {twin.class_name} gives other "
            f"{'frames' if render_mode else 'numbers'} than the kernel ({_brief(mismatch)})."
        )
        return {"differs": True, "sentence": sentence}
    except (DependencyNotInstalled, ImportError) as error:
        sentence = f"It was not compared with Gymnasium's on this machine ({_brief(error)})."
        return {"differs": False, "sentence": sentence}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {_brief(error)}"}
    return {"differs": False, "sentence": None}


def _brief(error: Exception) -> str:
    return str(error)[:300]


def _compare(
    kernel: Kernel, twin: Twin, render_mode: str | None, kwargs: Mapping[str, Any]
) -> None:
    count, steps = twin.trial.num_envs, twin.trial.steps
    if render_mode:
        count, steps = min(count, _DRAWN_ENVS), min(steps, _DRAWN_STEPS)
    kind: Any = load_env_creator(twin.entry_point)
    # They are never closed, which would shut a display that the caller has open.
    theirs = oracle.Oracle(
        [
            lambda: sources.stock_wrapper("TimeLimit")(
                kind(render_mode=render_mode, **kwargs), steps // 2
            )
        ]
        * count
    )
    plan = EnvPlan(dict(kwargs), twin.arguments(**kwargs), steps // 2)
    blueprint = Blueprint(twin.class_name, kernel, twin, [plan], render_mode=render_mode)
    ours = SharedVectorEnv(KernelBackend(blueprint, Options(count, num_workers=0)), "")

    def inspect(ours: Any, theirs: oracle.Oracle) -> None:
        for name in twin.trial.watched:
            oracle.assert_same(ours.get_attr(name), theirs.get_attr(name), name)
        if render_mode:
            oracle.same_frames(ours, theirs)

    oracle.compare(ours, theirs, steps=steps, inspect=inspect)
