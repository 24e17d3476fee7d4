"""The kernel backend: one call to C per step, and views of what it wrote."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import batch_space

from shmvec._binding import ffi, lib
from shmvec._quick import Shortcut
from shmvec.backends import restarts
from shmvec.backends.base import (
    Deadline,
    Progress,
    ResetRequest,
    RolloutEnd,
    RolloutRequest,
    Start,
    Step,
    check_callable,
    lineage,
)
from shmvec.backends.kernel import casualties, rollouts, staffing
from shmvec.backends.kernel.actions import ActionLoader
from shmvec.backends.kernel.attributes import Attributes
from shmvec.backends.kernel.frames import FrameStore
from shmvec.backends.kernel.generators import Generators
from shmvec.backends.kernel.infos import InfoReader
from shmvec.backends.kernel.memory import Memory
from shmvec.backends.kernel.objects import PythonObjects
from shmvec.backends.kernel.observations import ObservationReader
from shmvec.backends.kernel.rendering import Renderer, frame_size
from shmvec.backends.kernel.seeding import Seeding
from shmvec.backends.kernel.snapshots import Snapshots
from shmvec.backends.local import LocalBackend, outcomes
from shmvec.backends.waiting import wait
from shmvec.batching.columns import rows_of
from shmvec.batching.infos import Info
from shmvec.batching.trees import Tree
from shmvec.errors import BeyondKernelError, KernelAttributeError, NoKernelError
from shmvec.kernels import pygame_rules
from shmvec.kernels.abi.library import Configuration
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.transport import forks, host
from shmvec.transport.arena import Array
from shmvec.transport.ring import Slot
from shmvec.transport.workers import SLICE_NS, Workers, shortages_explained

_TROUBLE: int = (
    lib.SHMVEC_SAW_FAILURE
    | lib.SHMVEC_SAW_WARNING
    | lib.SHMVEC_SAW_STEP_AFTER_END
    | lib.SHMVEC_SAW_SUSPECT_WORKER
)


class KernelBackend(LocalBackend):
    name = "kernel"
    info_form = None
    _wrappers_ns = 0
    """What a subclass's wrappers add to the cost of one env's step."""
    _more_pointers: tuple[Any, ...] = ()
    """Into the other mappings that a subclass's workers need."""

    def __init__(self, blueprint: Blueprint, options: Options) -> None:
        workers, caller_helps = options.num_workers, False
        if workers is None:
            workers, caller_helps = staffing.default_workers(blueprint, options, self._wrappers_ns)
        self.blueprint, distinct = blueprint, {id(p.fields): p.fields for p in blueprint.plans}
        made = {key: self._configure(fields) for key, fields in distinct.items()}
        configurations = [made[id(plan.fields)] for plan in blueprint.plans]
        self.configuration = first = configurations[0]
        size = frame_size(blueprint, configurations, options)
        steps_alone = caller_helps and workers == 0 and size is not None
        if steps_alone:  # a frame is worth handing over even where a step is not
            workers = min(host.usable_cores(), options.num_envs, staffing.MOST_PAINTERS) - 1
        self.single_observation_space = first.observation.space(None, blueprint.twin.text_space)
        self.single_action_space = first.action.space(np.float32)
        self.obs_tree = Tree(self.single_observation_space)
        with shortages_explained(workers):
            most = workers or caller_helps * rollouts.MOST_HELPERS
            self.memory = Memory(blueprint, first, self.obs_tree, options, most)
        super().__init__(options, workers)

        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = dict(blueprint.twin.metadata)
        self.render_mode = blueprint.render_mode
        self.obs_ring, self.outcome_ring = self.memory.obs_ring, self.memory.outcome_ring
        self.has_reset = np.zeros(self.num_envs, np.bool_)
        self.generators = Generators(self.memory.arrays["rng"])
        self.seeding = Seeding(blueprint, self.memory.arrays["state"], self.generators)
        constants = {
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
            "metadata": self.metadata,
            "render_mode": self.render_mode,
        }
        self.attributes = Attributes(
            blueprint, self.memory, self.generators, self.has_reset, constants
        )
        self.objects = PythonObjects(blueprint, self.attributes)
        self._pool = self.memory.pool
        with shortages_explained(workers):
            store = size and FrameStore(self._pool.envs.frames, self.num_envs, *size)
        if store and blueprint.prebuilt:
            self._pool.envs.frames.older_rules = pygame_rules.installed_rules()
        self._renderer = Renderer(blueprint, self.attributes, self.objects, self.has_reset, store)
        self._has_window = self.render_mode == "human"
        self._action_tree = Tree(self.single_action_space)
        self._actions = ActionLoader(
            self._pool, first.action, self._action_tree, blueprint.has_twin
        )
        self.observations = ObservationReader(first.observation, self.obs_tree)
        self._infos = InfoReader(blueprint, self.observations, options, self.memory.recorder)
        self._snapshots = Snapshots(
            blueprint, first, self.memory, self.generators, options.autoreset_mode
        )
        self._slots = (self.obs_ring.free(), self.outcome_ring.free())
        self._obs_is_leaf = self.observations.is_one_array
        self._all_reset = False
        self._shortcut: Shortcut | None = None  # set once `step` may take the short way
        self._shortcut_when_reset = None
        if self._action_tree.is_leaf and not self._has_window:
            shape = self.action_space.shape or ()
            infos = [] if blueprint.has_agents else self._infos.plain_columns(self._slots[1])
            self._shortcut_when_reset = Shortcut(
                pool=np.frombuffer(ffi.buffer(self._pool), np.uint8),
                action_shape=shape,
                obs=self.obs_ring.chooser,
                outcomes=self.outcome_ring.chooser,
                obs_is_leaf=self._obs_is_leaf,
                is_brief=not workers and staffing.is_brief(blueprint, options),
                info_keys=tuple(key for key, _ in infos),
                info_columns=tuple(column for _, column in infos),
                kind_columns=self._infos.kind_columns(self._slots[1]) if infos else (),
            )
        self._call: tuple[Sequence[int], str, tuple[Any, ...], dict[str, Any]] = ((), "", (), {})
        self._before_reset: Array | None = None
        self._restarted = np.zeros(self.num_envs, np.bool_)
        self._any_restarted = False
        self._build_envs(configurations)

        with self._constructing(workers):
            self._complete()
            self.workers = Workers(workers, contested=caller_helps)
            self._pool.handoff, self._pool.workers = self.workers.handoff, workers
            self._pool.caller_helps, self._pool.slice_ns = caller_helps, SLICE_NS
            self._pool.steps_alone = steps_alone
            self.workers.start(self._spawn)
            if options.worker_timeout:
                self.workers.limit_jobs(options.worker_timeout)

    def _complete(self) -> None:
        """A subclass's last chance to change what the workers inherit."""

    def _configure(self, fields: dict[str, Any]) -> Configuration:
        for name, value in fields.items():
            self.blueprint.check_exact(name, value)
        return self.blueprint.kernel.configure(fields)

    def _build_envs(self, configurations: Sequence[Configuration]) -> None:
        blueprint, first = self.blueprint, configurations[0]
        for index, (plan, own) in enumerate(zip(blueprint.plans, configurations, strict=True)):
            envs = range(self.num_envs) if len(configurations) == 1 else range(index, index + 1)
            rows = slice(envs.start, envs.stop)
            if own.params.tobytes() != first.params.tobytes():
                observations = own.observation.space(None, blueprint.twin.text_space)
                spaces = observations, own.action.space(np.float32)
                if spaces != (self.single_observation_space, self.single_action_space):
                    raise NoKernelError(f"Env {index} has other spaces than env 0.")
                self.memory.own_params()[rows] = own.params
            params = blueprint.kernel.params.by_name
            state = {name: value for name, value in plan.fields.items() if name not in params}
            self.attributes.write_fields(rows, state)
            self.memory.arrays["time_limit"][rows] = min(plan.max_episode_steps or 0, 2**32 - 1)
            self.has_reset[rows] = plan.has_reset
            if plan.has_reset and self.memory.recorder:
                self.memory.recorder.start_clock(self.memory.arrays, rows)
            for name, value in plan.attributes.items():
                self.attributes.set(envs, name, [value] * len(envs))
            if plan.seed is not None:
                self.generators.set_seed_of(index, plan.seed)

    def _spawn(self, channel: int) -> host.BareProcess:
        pool = self._pool
        needed = (pool.handoff, pool.errors, pool.envs.frames.orders, *self._more_pointers)
        with forks.unneeded_beside(*needed) as unneeded:
            pid = lib.shmvec_spawn(pool, channel, self.workers.lifeline.watched.number, unneeded)
        if pid < 0:
            raise host.c_error("starting a worker")
        return host.BareProcess(pid)

    # Whole batches

    def try_step(self, actions: Any) -> Step | None:
        """The hot path. It is `prepare_step`, its start and `finish_step` in one call to C."""
        if (shortcut := self._shortcut) is None:
            return None
        result = shortcut.step(actions)
        if type(result) is not int:  # `None` for actions in another form, or a fault to be named
            return result  # type: ignore[return-value]
        job = self._pool.job
        self._slots = self.obs_ring.slots[job.obs_slot], self.outcome_ring.slots[job.outcome_slot]
        return self._results(result) if result >= 0 else self.finish_step(None)

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        self._require_reset()
        self._pool.job.action_kind = self._actions.load(actions)
        return lambda: self._start(lib.SHMVEC_OP_STEP, False, self._free_slots(), blocking)

    def finish_step(self, deadline: Deadline) -> Step:
        results = self._results(wait(self, self._advance, deadline))
        if self._has_window:
            self._renderer.follow(self._draw, deadline)
        return results

    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        record = self.blueprint.kernel.options
        options = record.defaults()
        given = {} if request.options is None else self.blueprint.twin.options(request.options)
        for name, value in given.items():
            record.by_name[name].column(options)[0] = record.by_name[name].encode(value)
        return lambda: self._start_reset(request, options, staged)

    def _start_reset(self, request: ResetRequest, options: Array, staged: bool) -> None:
        arrays = self.memory.arrays
        arrays["options"][:] = options
        arrays["selected"][:] = True if request.mask is None else request.mask
        self.seeding.apply(request)
        if self.options.on_worker_failure == "restart":
            self._before_reset = arrays["rng"].copy()
        self.has_reset |= arrays["selected"]
        slots = self._staging_slots() if staged else self._free_slots()
        self._start(lib.SHMVEC_OP_RESET, request.mask is not None, slots, not staged)

    def finish_reset(self, deadline: Deadline) -> tuple[Any, Info]:
        obs, *_, info = self.finish_step(deadline)
        if self.seeding.untold:
            self.seeding.tell(info)
        return obs, info

    def settle(self, deadline: Deadline) -> None:
        wait(self, self._advance, deadline)
        if self.workers.count:  # channels that first-ready stepping left busy
            wait(self, lambda ns: lib.shmvec_await_all(self.workers.handoff, ns), deadline)

    def drop_results(self) -> None:
        """They are only in the rings, where the next ones replace them."""
        self.seeding.untold = {}

    def latest_observations(self) -> Any:
        return self.observations.batch(self._latest_columns(), np.ndarray.copy)

    def _latest_columns(self) -> list[Array]:
        return [field.column(self.memory.arrays["obs"]) for field in self.observations.fields]

    @functools.cached_property
    def _rollouts(self) -> rollouts.Rollouts:
        return rollouts.Rollouts(
            self, self.memory, self._actions, self._infos, self.blueprint.prebuilt
        )

    @property
    def steps_in_c(self) -> bool:
        """Whether a step needs nothing of Python. A subclass's may."""
        return type(self) is KernelBackend and not self._has_window

    def prepare_rollout(self, request: RolloutRequest) -> Callable[[], RolloutEnd] | None:
        self._require_reset()
        if not self.steps_in_c:
            return None
        self._rollouts.hire_if_worthwhile(request, self, self._spawn)
        return self._rollouts.prepare(request, self._run_job)

    def lend_pool(self) -> tuple[Any, list[int], list[Array]]:
        """For `shmvec_step_again`, after a whole step: the pool, the field of each leaf of the
        actions, and where the observations, rewards and flags will be."""
        self._slots = obs, outcome = self.obs_ring.spare, self.outcome_ring.spare
        self._describe(lib.SHMVEC_OP_STEP, False, self._slots)
        return self._pool, self._actions.positions, [*obs.columns, *outcome.columns[:3]]

    def _run_job(self, deadline: Deadline = None) -> int:
        lib.shmvec_start(self._pool, True)
        if (summary := wait(self, self._advance, deadline)) & _TROUBLE:
            self._handle_trouble(summary)
        return summary

    def wrappers_of(self, env: int) -> frozenset[str]:
        return lineage(*self.blueprint.wrappers(env))

    def _require_reset(self, envs: Array | None = None) -> None:
        if self._all_reset:
            return
        waiting = ~self.has_reset
        if not waiting.any():
            self._all_reset, self._shortcut = True, self._shortcut_when_reset
        elif envs is None or waiting[envs].any():
            env = waiting.argmax() if envs is None else envs[waiting[envs]][0]
            raise ResetNeeded(f"Cannot call env.step() before calling env.reset() (env {env})")

    def _describe(self, op: int, selective: bool, slots: tuple[Slot, Slot]) -> Any:
        job = self._pool.job
        job.op, job.selective = op, selective
        job.obs_slot, job.outcome_slot = slots[0].index, slots[1].index
        return job

    def _start(self, op: int, selective: bool, slots: tuple[Slot, Slot], blocking: bool) -> None:
        self._slots = slots
        self._describe(op, selective, slots)
        lib.shmvec_start(self._pool, blocking)

    def _advance(self, timeout_ns: int) -> int:
        summary: int = lib.shmvec_finish(self._pool, timeout_ns)
        return summary

    def _results(self, summary: int) -> Step:
        if summary & _TROUBLE:
            self._handle_trouble(summary)
        obs, outcome = self._slots
        hand = obs.hand
        if self._obs_is_leaf:
            observations = hand(obs.columns[0])
        else:
            observations = self.observations.batch(obs.columns, hand)
        info = self._infos.read(outcome, summary)
        if self._any_restarted:
            self._mark_restarts(info, slice(None))
        rewards, terminated, truncated = outcomes(outcome)
        return observations, rewards, terminated, truncated, info

    def _handle_trouble(self, summary: int, channels: Sequence[int] | None = None) -> None:
        if summary & lib.SHMVEC_SAW_SUSPECT_WORKER:
            self.check_workers()
        if summary & lib.SHMVEC_SAW_STEP_AFTER_END and self.blueprint.twin.step_after_end:
            gymnasium.logger.warn(self.blueprint.twin.step_after_end)
        if summary & lib.SHMVEC_SAW_WARNING and ffi.string(self._pool.envs.warning.text):
            env, text = self._take_failure(self._pool.envs.warning)
            warnings.warn(f"Env {env} of {self.blueprint.name}: {text}", RuntimeWarning, 2)
        if summary & lib.SHMVEC_SAW_FAILURE:
            every = range(self.workers.count + 1)
            errors = [self._pool.errors + channel for channel in channels or every]
            failures = [self._take_failure(error) for error in errors if ffi.string(error.text)]
            env, text = min(failures)
            raise RuntimeError(f"Env {env} of {self.blueprint.name} failed: {text}")

    def _take_failure(self, error: Any) -> tuple[int, str]:
        offset = ffi.cast("char *", error.state) - self._pool.envs.state
        text = ffi.string(error.text).decode(errors="replace")
        error.text[0] = b"\0"
        return offset // max(1, self.blueprint.kernel.state.size), text

    # Attributes

    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._call = (envs, name, args, kwargs)

    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]:
        envs, name, args, kwargs = self._call
        check_callable(name)
        if name == "render":
            return self._render(envs, deadline)
        try:
            return self.attributes.call(envs, name, args, kwargs)
        except KernelAttributeError as lack:
            try:
                return self.objects.call(envs, name, args, kwargs)
            except BeyondKernelError:
                raise lack from None

    def python_env(self, env: int) -> gymnasium.Env[Any, Any]:
        """One that goes on from where this env stands, or else `BeyondKernelError`."""
        return self.objects.whole(env)

    def carry_on(self, progress: dict[int, Progress]) -> None:
        """Takes what the envs' attributes do not tell, for envs that were in mid-episode."""
        for env, own in progress.items():
            self.memory.arrays["ended"][env] = own.awaits_reset
            leaves = self.obs_tree.split(own.observation)
            for column, leaf in zip(self._latest_columns(), leaves, strict=True):
                column[env] = leaf

    def awaiting_reset(self) -> Array:
        """Which envs the next step resets."""
        waits = self.options.autoreset_mode is gymnasium.vector.AutoresetMode.NEXT_STEP
        ended: Array = self.memory.arrays["ended"] & waits
        return ended

    def _render(self, envs: Sequence[int], deadline: Deadline) -> tuple[Any, ...]:
        if self.blueprint.render_mode is not None:
            return self._renderer.render(envs, self._draw, deadline)
        gymnasium.logger.warn("You are calling render method without specifying any render mode.")
        return (None,) * len(envs)

    def _draw(self, count: int, deadline: Deadline) -> None:
        self._pool.job.op, self._pool.job.count = lib.SHMVEC_OP_DRAW, count
        self._run_job(deadline)

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        self.attributes.set(envs, name, values)

    def column(self, envs: Sequence[int], name: str) -> Array | None:
        return self.attributes.column(envs, name)

    def close(self, timeout: float | None) -> None:
        super().close(timeout)
        self._renderer.close()

    # Snapshots

    def get_state(self, envs: Sequence[int]) -> bytes:
        return self._snapshots.take(envs, self.has_reset)

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        restore = self._snapshots.prepare(state, envs, seeds)

        def resume() -> tuple[Any, Info]:
            restore()
            selected = self.memory.arrays["selected"]
            selected[:] = False
            selected[rows_of(envs)] = True
            self.has_reset |= selected
            # No kernel code runs, so the caller can do this itself.
            self._slots = self._free_slots()
            job = self._describe(lib.SHMVEC_OP_RESUME, True, self._slots)
            job.first, job.count = 0, self.num_envs
            all_envs, no_error = ffi.addressof(self._pool.envs), ffi.new("shmvec_error *")
            summary = lib.shmvec_run(all_envs, ffi.addressof(job), no_error)
            obs, *_, info = self._results(summary)
            return obs, info

        return resume

    # First-ready stepping

    def load(self, actions: Any, envs: Array) -> Any:
        self._require_reset(envs)
        return self._actions.load(actions, envs)

    def launch(self, channel: int, envs: Array, token: Any) -> None:
        share = self.shares[channel]
        selective = self._select(self.memory.arrays["selected"], channel, envs)
        job = self._describe(lib.SHMVEC_OP_STEP, selective, self._staging_slots())
        job.action_kind, job.first, job.count = token, share.start, len(share)
        if self.workers.count:
            self.workers.job(channel)[0] = job
            lib.shmvec_post(self.workers.handoff, channel)
        else:
            lib.shmvec_start(self._pool, True)

    def land(self, channel: int) -> None:
        if self.workers.count:
            summary = lib.shmvec_reply(self.workers.handoff, channel)
        else:
            summary = wait(self, self._advance, None)
        if summary & _TROUBLE:
            self._handle_trouble(summary, [channel])

    def deliver(self, envs: Array) -> Step:
        obs, outcome = self._gather(envs)
        info = self._infos.read(outcome, self._infos.survey(outcome))
        if self.seeding.untold:
            self.seeding.tell(info, envs)
        if self._any_restarted:
            self._mark_restarts(info, envs)
        observations = self.observations.batch(obs.columns, obs.hand)
        return (observations, *outcomes(outcome), info)

    # Dead workers

    def _envs_of(self, channel: int) -> range:
        return casualties.envs_of(self.workers.job(channel), self.memory) or self.shares[channel]

    def _revive(self, channel: int, obituary: str) -> None:
        """A worker that died idle took nothing with it, since all state is in the arena.

        Nor did one that died drawing: its successor draws those frames again.
        """
        job = self.workers.job(channel)
        if self.workers.busy(channel) and job.op != lib.SHMVEC_OP_DRAW:
            parts = self.memory, self.generators, self.seeding
            envs = casualties.rewind(job, *parts, self._before_reset)
            self._restarted[envs] = self._any_restarted = True
        self.workers.replace(channel, self._spawn, obituary)

    def _mark_restarts(self, info: Info, envs: Array | slice) -> None:
        restarts.mark(info, self._restarted[envs].copy())
        self._restarted[envs] = False
        self._any_restarted = bool(self._restarted.any())
