"""A kernel's rollouts with given actions, which run in C from the first step to the last."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from shmvec._binding import ffi, lib
from shmvec.backends.base import Backend, Rollout, RolloutEnd, RolloutRequest
from shmvec.backends.kernel.actions import ActionLoader
from shmvec.backends.kernel.infos import InfoReader
from shmvec.backends.kernel.memory import Memory
from shmvec.backends.kernel.tapes import Tape, Tapes
from shmvec.backends.local import LocalBackend
from shmvec.backends.rollouts import Shapes
from shmvec.batching.series import reshaped
from shmvec.batching.trees import FIXED_SIZE
from shmvec.transport import host
from shmvec.transport.arena import Array
from shmvec.transport.processes import Process
from shmvec.transport.workers import Workers

_JOB_SECONDS = 0.1  # Ctrl-C has to wait for one job
MOST_HELPERS = 15
_SMALLEST_SHARE_NS = 100_000  # of a rollout, for a worker that may have to be woken
_FEWEST_ENVS = 8  # in a share, so that it fills a kernel's lanes
_SECONDS_BEFORE_HIRING = 0.02  # starting workers takes some milliseconds
_MOST_ROWS = 2**31 - 1


class Rollouts:
    def __init__(
        self,
        backend: Backend,
        memory: Memory,
        actions: ActionLoader,
        infos: InfoReader,
        built_in: bool,
    ) -> None:
        self._built_in = built_in
        self._pool, self._shapes, self._infos = memory.pool, Shapes(backend), infos
        self._tapes = Tapes(memory, backend.options.ring_size)
        # After a worker's death its blocks would stand at different steps. A timeout is per step.
        is_watched = backend.options.on_worker_failure != "raise" or backend.options.worker_timeout
        self._applies = not is_watched and all(
            isinstance(leaf, FIXED_SIZE) for leaf in self._shapes.obs.spaces
        )
        # To the loader, a tape's actions are one batch of very many envs.
        self._as_batch = ffi.new("shmvec_pool *")
        self._as_batch.envs.kernel = self._pool.envs.kernel
        self._as_batch.action_fields = self._pool.action_fields
        self._actions = actions.into(self._as_batch)
        self._steps_per_job = 1  # until one has been timed, since a kernel's estimate may be wrong
        self._in_use: Tape | None = None  # a job that was given up still writes to it
        self._may_hire = self._applies and self._pool.caller_helps and not self._pool.workers
        self._seconds = 0.0

    def hire_if_worthwhile(
        self, request: RolloutRequest, backend: LocalBackend, spawn: Callable[[int], Process]
    ) -> None:
        """A batch that is too light to share for a step may be worth sharing for many. This starts
        its workers once rollouts have taken, or will take, longer than starting them does."""
        if not self._may_hire or request.policy is not None:
            return
        pool, count = self._pool, self._shapes.num_envs
        work = request.steps * count * lib.shmvec_step_ns(pool.envs.kernel)
        shares = min(work // _SMALLEST_SHARE_NS, count // _FEWEST_ENVS, MOST_HELPERS + 1)
        if shares < 2 or self._seconds + work / 1e9 < _SECONDS_BEFORE_HIRING:
            return
        self._may_hire = False
        if (helpers := min(shares, host.usable_cores()) - 1) and self._tapes.can_be_shared:
            with host.interrupts_held(), contextlib.suppress(OSError):  # it can do without them
                self._hire(helpers, backend, spawn)

    def _hire(self, count: int, backend: LocalBackend, spawn: Callable[[int], Process]) -> None:
        pool, hired = self._pool, Workers(count, contested=True)
        backend.workers, spare = hired, backend.workers
        pool.handoff, pool.workers, pool.steps_alone = hired.handoff, count, True
        try:
            hired.start(spawn)
        except OSError:
            backend.workers, spare = spare, hired
            pool.handoff, pool.workers = backend.workers.handoff, 0
        spare.close(0)

    def prepare(
        self, request: RolloutRequest, run_job: Callable[[], int]
    ) -> Callable[[], RolloutEnd] | None:
        """`run_job` runs the pool's job and gives its summary. With `None`, steps must serve."""
        rows, leaves = request.steps * self._shapes.num_envs, request.actions
        shared = self._pool.workers > 0
        if not self._applies or rows > _MOST_ROWS or shared > self._tapes.can_be_shared:
            return None
        if {*map(type, leaves)} != {np.ndarray}:  # lists, or a policy
            return None
        tape = self._tapes.blank(request.steps, not request.observations, shared)
        if (kind := self._load(leaves, tape, rows)) is None:
            return None

        def start() -> RolloutEnd:
            rollout = self._results(request, tape, self._play(request, tape, kind, run_job))
            return lambda deadline: rollout

        return start

    def _load(self, leaves: list[Array], tape: Tape, rows: int) -> int | None:
        """Gives the actions' kind. A fault is left to be named by those who know its step."""
        envs = self._as_batch.envs
        envs.count, envs.action = rows, tape.actions
        if (kind := self._actions.load_array(leaves[0], rows)) is not None:
            return kind
        batches = [leaf.reshape(rows, *leaf.shape[2:]) for leaf in leaves]
        try:
            return self._actions.load(self._shapes.action.build(batches))
        except (TypeError, ValueError):
            return None

    def _play(
        self, request: RolloutRequest, tape: Tape, action_kind: int, run_job: Callable[[], int]
    ) -> int:
        if self._in_use is not None:
            with host.interrupts_held():  # as wherever a tape is dropped
                self._in_use = None
        self._in_use = tape
        own, job, steps = self._pool.envs.tape, self._pool.job, tape.cut.steps
        own[0] = tape.header
        own.envs_may_move = self._built_in
        job.op, job.selective, job.action_kind = lib.SHMVEC_OP_ROLL, False, action_kind
        summary = done = 0
        while done < steps:
            if request.heed:
                request.heed()
            count, start = min(self._steps_per_job, steps - done), time.perf_counter()
            own.begin, own.end = done, (done := done + count)
            summary |= run_job()
            seconds = time.perf_counter() - start + 1e-9
            self._seconds += seconds
            pace = int(count * _JOB_SECONDS / seconds)
            self._steps_per_job = min(pace, max(self._steps_per_job, 16 * count)) or 1
        self._in_use = None
        return summary

    def _results(self, request: RolloutRequest, tape: Tape, summary: int) -> Rollout:
        arrays, shape = tape.arrays, (request.steps, self._shapes.num_envs)
        results = [arrays[key].reshape(own) for key, own in tape.cut.results]
        if tape.hand is np.ndarray.copy:
            results = [*map(tape.hand, results)]
        infos = self._infos.read(tape, summary)
        return Rollout(
            self._shapes.obs.build(results[3:]) if request.observations else None,
            results[0],
            results[1],
            results[2],
            infos and reshaped(infos, 1, shape),
            self._shapes.action.build(request.actions),
        )
