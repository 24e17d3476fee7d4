"""The measurements, which run in a contender's own process."""

import itertools
import os
import time
from array import array
from collections.abc import Iterator
from typing import Any

import gymnasium
import psutil

from shmvec.cli.benchmark.contenders import Contender
from shmvec.cli.benchmark.work import Work, random_actions


class Stopwatch:
    def __init__(self, contender: Contender, work: Work, space: gymnasium.Space[Any]) -> None:
        self._contender, self._work, self._space = contender, work, space
        self._actions: Iterator[Any] = iter(())
        self._envs: Any = None
        self._held: Any = None  # as in a training loop, a result lives until the next has come
        self._frames: Any = None

    def start(self) -> tuple[float, str | None]:
        """Builds and resets the envs. Gives the seconds that took, and shmvec's backend."""
        began = time.perf_counter()
        self._envs = self._contender.make(self._work)
        self._held = self._envs.reset(seed=0)
        seconds = time.perf_counter() - began
        # Only now, so that a contender can refuse a size before anything of that size exists.
        self._actions = itertools.cycle(random_actions(self._space, self._work.num_envs))
        return seconds, getattr(self._envs, "backend", None)

    def warm_up(self, seconds: float) -> int:
        """Takes the work's warm-up steps, unless they would not fit `seconds`. Gives how many."""
        began, steps = time.perf_counter(), self._work.warm_up
        for done in range(steps):
            spent = time.perf_counter() - began
            if done and spent > seconds * max(0.15, done / steps):
                return done
            self._held = self._envs.step(self._next_actions())
        return steps

    def time(self, seconds: float) -> "array[int]":
        """The nanoseconds of each step in a round, which has at least one."""
        work = self._work
        run = self._with_gaps if work.policy or work.pause or work.render else self._back_to_back
        run(int(seconds * 1e8))  # the other contenders have emptied the caches
        return run(int(seconds * 1e9))

    def _back_to_back(self, duration: int) -> "array[int]":
        step, clock, actions = self._envs.step, time.perf_counter_ns, self._actions
        held, self._held = self._held, None
        stamps = array("q", [clock()])
        note, deadline = stamps.append, stamps[0] + duration
        for batch in actions:
            held = step(batch)
            note(now := clock())
            if now > deadline:
                break
        self._held = held
        return array("q", (later - earlier for earlier, later in itertools.pairwise(stamps)))

    def _with_gaps(self, duration: int) -> "array[int]":
        envs, work, clock = self._envs, self._work, time.perf_counter_ns
        spans, deadline = array("q"), clock() + duration
        while not spans or clock() < deadline:
            batch = self._next_actions()
            if work.pause:
                time.sleep(work.pause)
            began = clock()
            self._held = envs.step(batch)
            if work.render:
                began = clock()
                self._frames = envs.render()
            spans.append(clock() - began)
        return spans

    def _next_actions(self) -> Any:
        return self._work.policy(self._held[0]) if self._work.policy else next(self._actions)

    def fill_ring(self, results: int) -> None:
        """Holds that many results at once, so that each slot of a ring takes up its memory."""
        self._frames = [self._envs.step(self._next_actions()) for _ in range(results)]
        self._frames = None

    def memory(self) -> int:
        """The proportional set size in bytes of this process and its workers.

        The process that it was forked from counts too, since it has a share in the same pages.
        """
        own = psutil.Process()
        family = [psutil.Process(os.getppid()), own, *own.children(recursive=True)]
        return sum(process.memory_full_info().pss for process in family)

    def idle_load(self, seconds: float) -> float:
        """The cores that the workers use, from the end of a step until `seconds` later."""
        workers = psutil.Process().children(recursive=True)
        if not workers:
            raise ValueError("There are no workers to watch.")
        self._held = self._envs.step(self._next_actions())
        before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
        time.sleep(seconds)
        return (sum(sum(worker.cpu_times()[:2]) for worker in workers) - before) / seconds

    def close(self) -> None:
        """Lets a user's envs tidy up. Not every peer can be closed; their processes just end."""
        if hasattr(self._envs, "close"):
            self._envs.close()
