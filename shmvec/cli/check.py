"""`shmvec check`."""

import argparse
import contextlib
import json
import multiprocessing
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

import shmvec
from shmvec._binding import lib
from shmvec.backends.base import Step
from shmvec.cli import check_agents, sanitizers, values
from shmvec.cli.watchdog import HungError, Watchdog
from shmvec.errors import CompileError
from shmvec.front.vector_env import SharedVectorEnv
from shmvec.kernels.abi.records import Record
from shmvec.kernels.user import compiler, registry
from shmvec.making import registration
from shmvec.oracle import Inspector, Mismatch, Tally, assert_same, compare, oracle_for
from shmvec.transport import host

HELP = "Test your kernel for the faults that are easy to miss, and print its speed."

_ID = "CheckedKernel"
_ENVS = 7
_MOST_DRAWN_STEPS = 100
_TIMED_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="its C files, or a prebuilt .so")
    add("-I", dest="include_dirs", action="append", default=[], metavar="FOLDER")
    add("-l", dest="libraries", action="append", default=[], metavar="LIBRARY")
    add("--against", metavar="ID", help="a Python env that it must equal; MODULE:ID imports one")
    add("--kwargs", type=_keywords, default={}, metavar="JSON", help="the env's arguments")
    add("--steps", type=values.count, default=500, help="steps in each test (default: 500)")
    add("--num-envs", type=values.count, default=4096, help="envs for the timing (default: 4096)")
    add(
        "--timeout",
        type=values.seconds,
        default=20.0,
        metavar="SECONDS",
        help="how long one call of the env may take (default: %(default)g)",
    )


def _keywords(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError("""must be a JSON object, like '{"size": 5}'""") from None


class _Skipped(Exception):
    """A test cannot run here. The message says why."""


@dataclass(frozen=True)
class _Subject:
    registration: registry.Registration
    kwargs: dict[str, Any]
    steps: int
    watchdog: Watchdog
    has_agents: bool

    @contextlib.contextmanager
    def make(self, num_envs: int = _ENVS, **options: Any) -> Iterator[Any]:
        """The watchdog runs for as long as the envs are open."""
        with self.watchdog.watching():
            registration.install(self.registration)
            make: Any = shmvec.pettingzoo.make_vec if self.has_agents else shmvec.make_vec
            with make(_ID, num_envs, **{**self.kwargs, **options}) as envs:
                yield check_agents.AsOne(envs) if self.has_agents else envs

    def require_buildable(self, num_envs: int = _ENVS, **options: Any) -> None:
        """Wrong arguments are no fault of the kernel's, so they are refused before any test."""
        with self.make(num_envs, **options):
            pass

    def play(self, envs: SharedVectorEnv) -> Iterator[Step]:
        envs.action_space.seed(0)
        for _ in range(self.steps):
            self.watchdog.feed()
            yield envs.step(envs.action_space.sample())

    def compare(
        self, first: Any, second: Any, seed: int = 0, inspect: Inspector | None = None
    ) -> Tally:
        def after_each_call(*pair: Any) -> None:
            self.watchdog.feed()
            if inspect:
                inspect(*pair)

        return compare(first, second, steps=self.steps, seed=seed, inspect=after_each_call)


def _register(arguments: argparse.Namespace) -> _Subject:
    first, *others = arguments.files
    prebuilt = ".so" in first.suffixes
    needs = {"include_dirs": arguments.include_dirs, "libraries": arguments.libraries}
    if not prebuilt:  # into the cache, so that the watchdog does not time the compiler
        compiler.build(compiler.read_sources(arguments.files, **needs))
    code = {"library" if prebuilt else "source": first}
    watchdog = Watchdog(arguments.timeout)
    with watchdog.watching():  # this runs the kernel's `configure`
        shmvec.register(_ID, **code, extra_sources=others, **needs)
        kernel = registry.registered[_ID]
        opened = kernel.opened(arguments.kwargs) if kernel.c.open else kernel
    has_agents = Record(opened.c.observation).agents is not None
    return _Subject(kernel.registration, arguments.kwargs, arguments.steps, watchdog, has_agents)


def run(arguments: argparse.Namespace) -> int:
    subject = _register(arguments)
    subject.require_buildable(arguments.num_envs)

    tests: dict[str, Callable[[_Subject], str]] = {
        "memory errors": _memory,
        "spaces": _spaces,
        "determinism": _determinism,
        "worker count": _worker_count,
        "snapshots": _snapshots,
    }
    if registry.registered[_ID].c.draw:
        subject.require_buildable(render_mode="rgb_array")
        tests["frames"] = _frames
    if arguments.against:
        sys.path[:0] = [str(Path.cwd()), str(arguments.files[0].parent.absolute())]
        if subject.has_agents:
            check_agents.factory_of(arguments.against, subject.kwargs)
        else:
            oracle_for(arguments.against, 1, **subject.kwargs).close()
        tests[f"against {arguments.against}"] = lambda each: _against(each, arguments.against)
    tests["speed"] = lambda each: _speed(each, arguments.num_envs)
    return 0 if _run_tests(tests, subject) else 1


def _run_tests(tests: dict[str, Callable[[_Subject], str]], subject: _Subject) -> bool:
    """Prints each test's verdict, and tells whether none failed."""
    passed, hangs = True, False
    for name, test in tests.items():
        try:
            if hangs:
                raise _Skipped("the env hangs")
            print(f"ok       {name}: {test(subject)}", flush=True)
        except _Skipped as reason:
            print(f"skipped  {name}: {reason}", flush=True)
        except (Mismatch, RuntimeError, HungError) as fault:
            print(f"FAILED   {name}:\n{textwrap.indent(str(fault), ' ' * 9)}", flush=True)
            passed, hangs = False, isinstance(fault, HungError)
    return passed


def _memory(subject: _Subject) -> str:
    sources = subject.registration.code
    if not isinstance(sources, compiler.Sources):
        raise _Skipped("the sanitizers need the source")
    try:
        program = sanitizers.build(sources)
    except CompileError as error:
        raise _Skipped(f"the compiler lacks the sanitizers. {error}") from None
    kernel, steps = registry.registered[_ID], 4 * subject.steps
    if report := sanitizers.first_report(program, kernel, subject.kwargs, steps, subject.watchdog):
        raise RuntimeError(report)
    return "none under AddressSanitizer and UBSan"


def _spaces(subject: _Subject) -> str:
    with subject.make() as envs:
        space = envs.single_observation_space

        def require_inside(when: str, batch: Any) -> None:
            if subject.has_agents:
                envs.require_inside(when, batch)
                return
            for env, obs in enumerate(iterate(envs.observation_space, batch)):
                if obs not in space:
                    raise Mismatch(f"{when}: env {env} observes {obs!r}, which is not in {space}")

        require_inside("at reset", envs.reset(seed=0)[0])
        episodes = 0
        for step, (obs, reward, terminated, truncated, _) in enumerate(subject.play(envs), 1):
            require_inside(f"at step {step}", obs)
            if not np.isfinite(reward).all():
                env = np.argwhere(~np.isfinite(reward))[0, 0]
                raise Mismatch(f"at step {step}: env {env} has a reward of {reward[env]}")
            episodes += int((terminated | truncated).sum())
    return f"observations inside and rewards finite, while {episodes} episodes ended"


def _require_same_runs(
    subject: _Subject, first: Any, second: Any, advice: str, inspect: Inspector | None = None
) -> None:
    try:
        subject.compare(first, second, inspect=inspect)
    except Mismatch as mismatch:
        raise Mismatch(f"{_between_runs(mismatch)}\n{advice}") from None


def _between_runs(mismatch: Mismatch) -> str:
    return str(mismatch).replace("the oracle's", "the other run's")


def _determinism(subject: _Subject) -> str:
    with subject.make(num_workers=1) as used:
        for advice in (
            "Draw only from env->rng, and give every local variable a value.",
            "The first run's envs had been used before. Does `reset` set all of the state?",
        ):
            with subject.make(num_workers=1) as fresh:
                _require_same_runs(subject, used, fresh, advice)
    return "one seed gives one run, in new envs and in used ones"


def _worker_count(subject: _Subject) -> str:
    with subject.make(num_workers=1) as one, subject.make(num_workers=3) as three:
        advice = "Is there a global or static variable, or rand()?"
        _require_same_runs(subject, one, three, advice)
    return "1 and 3 workers agree"


def _resume(subject: _Subject, state: bytes) -> list[Step]:
    with subject.make(num_workers=2) as envs:
        envs.set_state(state)
        return list(subject.play(envs))


def _end_with_the_command(lifeline: host.Descriptor) -> None:
    if lib.shmvec_watch_parent(lifeline.number) < 0:
        raise host.c_error("starting a process")


def _resume_in_new_interpreter(subject: _Subject, state: bytes) -> list[Step]:
    spawn = multiprocessing.get_context("spawn")
    with (
        contextlib.closing(host.Lifeline()) as lifeline,
        ProcessPoolExecutor(1, spawn, _end_with_the_command, (lifeline.watched,)) as pool,
    ):
        return pool.submit(_resume, subject, state).result()


def _snapshots(subject: _Subject) -> str:
    with subject.make(num_workers=1) as envs:
        envs.reset(seed=0)
        for _ in subject.play(envs):
            pass
        state = envs.get_state()
        expected = list(subject.play(envs))
    # A new interpreter has other addresses, so a pointer in the state shows.
    advice = "Keep all that changes in the state struct, and no pointer there."
    try:
        resumed = _resume_in_new_interpreter(subject, state)
        names = ("obs", "reward", "terminated", "truncated", "info")
        for step, pair in enumerate(zip(resumed, expected, strict=True), 1):
            for name, ours, theirs in zip(names, *pair, strict=True):
                assert_same(ours, theirs, f"at step {step} after the restore: {name}")
    except Mismatch as mismatch:
        raise Mismatch(f"{_between_runs(mismatch)}\n{advice}") from None
    except shmvec.WorkerDiedError as error:
        raise Mismatch(f"after the restore: {error}\n{advice}") from None
    return "a restored run continues in another process"


def _frames(subject: _Subject) -> str:
    subject = replace(subject, steps=min(subject.steps, _MOST_DRAWN_STEPS))

    def same_over_stains(*pair: Any) -> None:
        """A frame's memory is drawn on again, so a pixel that is left out shows its stain."""
        batches = [envs.render() for envs in pair]
        assert_same(batches[0], batches[1], "frame")
        for batch, stain in zip(batches, (0, 255), strict=True):
            for frame in batch:
                frame.fill(stain)

    for other_mode, inspect, advice in (
        (None, lambda envs, _: envs.render(), "Drawing and scenery must not change an episode."),
        ("rgb_array", same_over_stains, "Does `draw` paint every pixel, and use no global?"),
    ):
        with (
            subject.make(num_workers=1, render_mode="rgb_array") as drawn,
            subject.make(num_workers=3, render_mode=other_mode) as other,
        ):
            _require_same_runs(subject, drawn, other, advice, inspect)
    return "every pixel is painted, and drawing changes no episode"


def _against(subject: _Subject, id: str) -> str:
    steps = episodes = 0
    for seed, mode in enumerate(AutoresetMode):
        try:
            tally = _compare_with(subject, id, mode, seed * _ENVS)
        except Mismatch as mismatch:
            text = str(mismatch).replace("the oracle's", "the Python env's")
            raise Mismatch(f"{text}\nThe seed was {seed * _ENVS}, the mode {mode.value}.") from None
        steps, episodes = steps + tally.steps, episodes + tally.episodes
    return f"equal bit for bit over {steps:,} steps and {episodes} episodes"


def _compare_with(subject: _Subject, id: str, mode: AutoresetMode, seed: int) -> Tally:
    if subject.has_agents:
        factory = check_agents.factory_of(id, subject.kwargs)
        with subject.make(autoreset_mode=mode) as envs:
            return check_agents.compare(envs, factory, subject.steps, seed, subject.watchdog.feed)
    oracle = oracle_for(id, _ENVS, autoreset_mode=mode, **subject.kwargs)
    with contextlib.closing(oracle), subject.make(autoreset_mode=mode) as envs:
        return subject.compare(envs, oracle, seed, _same_draws)


def _same_draws(envs: Any, oracle: Any) -> None:
    """A wrong number of draws shows only later, in values that seem to be computed wrongly."""
    pairs = zip(envs.get_attr("np_random"), oracle.get_attr("np_random"), strict=True)
    for env, (ours, theirs) in enumerate(pairs):
        if ours.bit_generator.state != theirs.bit_generator.state:
            raise Mismatch(
                f"the generator of env {env} has drifted from the Python env's. In this call the "
                "kernel has made more draws, fewer, or draws of another kind."
            )


def _speed(subject: _Subject, num_envs: int) -> str:
    with subject.make(num_envs) as envs:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        batches = [envs.action_space.sample() for _ in range(16)]
        subject.watchdog.feed(_TIMED_SECONDS)  # once, to keep it out of the timing
        steps, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < _TIMED_SECONDS:
            envs.step(batches[steps % len(batches)])
            steps += 1
        workers = len(envs.worker_pids)
    return f"{steps * num_envs / seconds:,.0f} steps/s (num_envs={num_envs}, {workers} workers)"
