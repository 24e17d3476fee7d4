"""Steps translated wrappers over a kernel, and has their Python objects redo what C leaves."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from shmvec import internals
from shmvec._binding import ffi, lib
from shmvec._quick import Shortcut, unchanged
from shmvec.backends import restarts
from shmvec.backends.base import Deadline, ResetRequest, Start, Step, check_callable, class_names
from shmvec.backends.kernel.backend import KernelBackend
from shmvec.backends.kernel.stack import snapshots
from shmvec.backends.kernel.stack.actions import StackActions
from shmvec.backends.kernel.stack.infos import EVERYTHING, Extra, StackInfos
from shmvec.backends.kernel.stack.isolation import Isolation
from shmvec.backends.kernel.stack.memory import StackMemory
from shmvec.backends.kernel.stack.residence import Residence
from shmvec.backends.kernel.stack.stand_in import Residing, stand_in
from shmvec.backends.local import outcomes
from shmvec.backends.waiting import wait
from shmvec.batching.columns import rows_of
from shmvec.batching.infos import Info
from shmvec.batching.trees import Tree
from shmvec.errors import BeyondKernelError, add_note
from shmvec.kernels.blueprint import Blueprint
from shmvec.options import Options
from shmvec.translate import Translation
from shmvec.transport.arena import Array
from shmvec.transport.ring import Slot
from shmvec.wrapping import layers_of

_UNUSUAL: int = lib.SHMVEC_SAW_INFO - 1 - lib.SHMVEC_SAW_END
_PYTHONS = ffi.offsetof("shmvec_outcome", "is_pythons")
_PLAIN_RENDERS = (gymnasium.Wrapper.render, OrderEnforcing.render, PassiveEnvChecker.render)


class StackBackend(KernelBackend):
    """The blueprint is of the bare cores. The translation's envs belong to the backend."""

    def __init__(
        self,
        blueprint: Blueprint,
        translation: Translation,
        options: Options,
        isolation: Isolation | None = None,
    ) -> None:
        self.isolation = isolation
        self._apart = isolation or contextlib.nullcontext
        self.translation, self.envs = translation, translation.envs
        compiled = translation.library
        sizes = (compiled.small_size, compiled.result_size, compiled.scratch_size)
        self._wrappers_ns = 40 + sum(sizes) // 4
        self.detach: Callable[[Any], Any] = copy.deepcopy
        """What a value goes through, on its way to or from an env."""
        self._links: list[Residing] = []
        self._has_snapshots = False
        self._rewound: set[int] = set()  # by a restart, with their generators, and not yet seeded
        self._unclosed: set[int] = set()  # stays empty if the envs cannot be taken over
        super().__init__(blueprint, options)
        self._unclosed.update(range(self.num_envs))

    def _complete(self) -> None:
        translation, options, first = self.translation, self.options, self.envs[0]
        step_ns = self.blueprint.kernel.step_ns + self._wrappers_ns
        self._stack = stack = StackMemory(self._pool.envs, translation, options, step_ns)
        self._more_pointers = (stack.stack.state,)
        self.obs_ring, self.outcome_ring = stack.obs_ring, stack.outcome_ring
        self._slots = self._free_slots()

        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        self.observation_space = batch_space(first.observation_space, self.num_envs)
        self.action_space = batch_space(first.action_space, self.num_envs)
        self.metadata = dict(first.metadata)
        self.obs_tree = Tree(first.observation_space)
        self._obs_is_leaf = self.obs_tree.is_leaf
        self._given = StackActions(translation.program.actions, stack, first.action_space)
        self._told = StackInfos(translation.program.results, options)
        infos = self._told.plain_columns(self._slots[1])
        self._shortcut_when_reset = None
        if translation.program.actions.tree.is_leaf and not self._has_window:
            self._shortcut_when_reset = Shortcut(
                pool=np.frombuffer(ffi.buffer(self._pool), np.uint8),
                action_shape=self.action_space.shape or (),
                obs=self.obs_ring.chooser,
                outcomes=self.outcome_ring.chooser,
                obs_is_leaf=self._obs_is_leaf,
                is_brief=False,
                info_keys=tuple(key for key, _ in infos),
                info_columns=tuple(column for _, column in infos),
            )
        self._request = ResetRequest(None, None, None)
        self._extras: dict[int, Extra] = {}  # of the results that have yet to be handed out
        self._python_infos: dict[int, Info] = {}  # the latest, where Python made the result

        for env in self.envs:
            for layer in layers_of(env):
                if type(layer) is PassiveEnvChecker:  # as in C
                    vars(layer).update(
                        checked_reset=True, checked_step=True, checked_data_reuse=True
                    )
        is_whole = translation.program.survey.is_whole
        self._links = (
            [Residing() for _ in self.envs] if is_whole else [*stand_in(self, translation.cores)]
        )
        self.residence = Residence(translation, stack, self._links, self.isolation)

    # The two moves

    def state_out(self, env: int) -> None:
        """Brings an env's Python objects up to date. They are the env until its next step."""
        self.residence.bring_out(env)

    def state_in(self, env: int) -> None:
        """Raises `NoKernelError` if the objects no longer fit the program."""
        self.residence.bring_in(env)

    def python_env(self, env: int) -> gymnasium.Env[Any, Any]:
        """The env's own objects, which this backend then no longer closes."""
        self.state_out(env)
        self._links[env].become_python(self.translation.cores[env])
        self._unclosed.discard(env)
        own: gymnasium.Env[Any, Any] = self.envs[env]
        return own

    # Whole batches

    def try_step(self, actions: Any) -> Step | None:
        residence, shortcut = self.residence, self._shortcut
        if shortcut is None or self._given.odd:
            return None
        if residence.out or not unchanged(residence.guards):
            if self._should_hand_over():
                return None
            residence.prepare()
        else:
            residence.clock += 1
        result = shortcut.step(actions)
        if type(result) is not int:  # `None` for actions in another form
            return result  # type: ignore[return-value]
        job = self._pool.job
        self._slots = self.obs_ring.slots[job.obs_slot], self.outcome_ring.slots[job.outcome_slot]
        return self._results(result) if result >= 0 else self.finish_step(None)

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        self._require_reset()
        if self._should_hand_over():
            reasons = [str(each) for each, _ in self.residence.departures.most_common(1)]
            raise BeyondKernelError(
                " ".join(["The envs leave C too often for it to pay.", *reasons])
            )
        form = self._given.load(actions)

        def start() -> None:
            self._prepare(None, self._given.odd)
            self._pool.job.action_kind = form
            self._start(lib.SHMVEC_OP_STEP, False, self._free_slots(), blocking)

        return start

    def _should_hand_over(self) -> bool:
        """Python envs have neither snapshots nor, without their own state, a way to begin."""
        if not (self.residence.is_losing and self.has_successor) or self._has_snapshots:
            return False
        return not self.options.batch_size and all(map(self.objects.can_fill, range(self.num_envs)))

    def _prepare(self, envs: Iterable[int] | None, in_python: Iterable[int]) -> None:
        self.residence.prepare(envs)
        for env in in_python:
            self.residence.bring_out(env)

    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        def start() -> None:
            program, selected = self.translation.program, self.memory.arrays["selected"]
            selected[:] = True if request.mask is None else request.mask
            arguments = (
                "none" if request.options is None else "given" if request.options else "empty"
            )
            is_plain = program.resets_in_c and arguments in program.plain_resets
            envs = np.flatnonzero(selected).tolist()
            in_c = [
                e for e in envs if is_plain and request.seed_of(e) is None and self.has_reset[e]
            ]
            self._prepare(in_c, set(envs).difference(set(in_c) - self._rewound))
            if self.options.on_worker_failure == "restart":
                self._before_reset = self.memory.arrays["rng"].copy()
            self._request, self._extras = request, {}
            slots = self._staging_slots() if staged else self._free_slots()
            self._start(lib.SHMVEC_OP_RESET, request.mask is not None, slots, not staged)

        return start

    def _results(self, summary: int) -> Step:
        obs, outcome = self._slots
        if summary & _UNUSUAL:
            self._handle_trouble(summary)
            if summary & lib.SHMVEC_SAW_LEAVER:
                summary |= self._redo(self._pool.job, range(self.num_envs), self._slots)
        hand = obs.hand
        if self._obs_is_leaf:
            observations = hand(obs.columns[0])
        else:
            observations = self.obs_tree.build([hand(column) for column in obs.columns])
        info: Info = {}
        if self._extras:
            extras, self._extras = self._extras, {}
            info = self._told.read(outcome, summary, extras)
        elif summary:
            info = self._told.read_whole(outcome, summary)
        if self._any_restarted:
            self._mark_restarts(info, slice(None))
        return (observations, *outcomes(outcome), info)

    def drop_results(self) -> None:
        self._extras = {}

    def latest_observations(self) -> Any:
        return self.obs_tree.build([column.copy() for column in self._stack.observations])

    def _latest_columns(self) -> list[Array]:
        return self._stack.observations

    def wrappers_of(self, env: int) -> frozenset[str]:
        layers = layers_of(self.envs[env])[:-1]
        return class_names(base for layer in layers for base in type(layer).__mro__)

    # The way out

    def _redo(self, job: Any, share: range, slots: tuple[Slot, Slot]) -> int:
        """Runs the job in Python for those envs that have left. Gives more of the summary."""
        rows = slice(share.start, share.stop)
        due = self.residence.left[rows] != 0
        if job.selective:
            due &= self.memory.arrays["selected"][rows]
        resets, form = job.op == lib.SHMVEC_OP_RESET, job.action_kind
        envs = (due.nonzero()[0] + share.start).tolist()
        self.residence.count_redone(len(envs))
        for env in envs:
            is_aborted = self.residence.left[env] == lib.SHMVEC_LEAVES_ABORTED
            self.residence.bring_out(env)
            self.residence.left[env] = lib.SHMVEC_LEAVES
            try:
                with self._apart(env):
                    if resets:
                        seed, options = self._request.seed_of(env), self._request.options
                        if seed is None and env in self._rewound:
                            seed = restarts.fresh_seed()
                        self._reset_one(env, slots, seed=seed, options=self.detach(options))
                    else:
                        self._step_one(env, slots, form, is_aborted)
                self._rewound.discard(env)
            except Exception as error:
                add_note(error, f"That was in env {env}.")
                raise
        return int(lib.SHMVEC_SAW_END)

    def _reset_one(self, env: int, slots: tuple[Slot, Slot], **arguments: Any) -> None:
        obs, info = self.envs[env].reset(**arguments)
        self.has_reset[env], self.memory.arrays["ended"][env] = True, False
        self._give(env, slots[0], obs, Extra(info))

    def _step_one(self, env: int, slots: tuple[Slot, Slot], form: int, is_aborted: bool) -> None:
        own, awaits_reset, outcome = self.envs[env], self.memory.arrays["ended"], slots[1]
        action = self._given.take(env, form)
        if is_aborted:  # its core has been cleared, so every mode resets at once
            obs = self.obs_tree.build([column[env].copy() for column in self._stack.observations])
            reward, terminated, truncated, info = 0, False, True, {}
            own.reset(seed=restarts.fresh_seed())
        elif awaits_reset[env]:
            self._reset_one(env, slots)
            return
        else:
            obs, reward, terminated, truncated, info = own.step(action)
        for column, value in zip(outcome.columns, (reward, terminated, truncated), strict=False):
            column[env] = value
        has_ended, extra = outcome.columns[1][env] or outcome.columns[2][env], Extra(info)
        awaits_reset[env] = has_ended and self.options.autoreset_mode is AutoresetMode.NEXT_STEP
        if has_ended and self.options.same_step:
            outcome.arrays["_final_obs"][env] = outcome.arrays["_final_info"][env] = True
            for at, leaf in enumerate(
                self.obs_tree.split(obs) if self.options.final_obs == "dense" else ()
            ):
                outcome.arrays["final_obs", at][env] = leaf
            extra = Extra({}, copy.deepcopy(obs), copy.deepcopy(info))
            obs, extra.info = own.reset()
        self._give(env, slots[0], obs, extra)

    def _give(self, env: int, slot: Slot, obs: Any, extra: Extra) -> None:
        leaves = zip(self._stack.observations, slot.columns, self.obs_tree.split(obs), strict=True)
        for latest, column, leaf in leaves:
            given = np.asarray(leaf)
            if given.shape != latest.shape[1:]:
                raise ValueError(
                    f"An observation has the shape {given.shape}, not {latest.shape[1:]}."
                )
            if given.dtype != latest.dtype:
                given = given.astype(latest.dtype, casting="same_kind")
            latest[env] = column[env] = given
        self._extras[env], self._python_infos[env] = extra, extra.info
        self._stack.arrays["result"][env, _PYTHONS] = True

    # Attributes

    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]:
        envs, name, args, kwargs = self._call
        check_callable(name)
        if name == "render":
            wrappers = (layer for env in envs for layer in layers_of(self.envs[env])[:-1])
            are_kernels = not any(self._links[env].is_python for env in envs)
            are_kernels &= not self.translation.program.survey.is_whole
            are_kernels &= {self.envs[e].render_mode for e in envs} == {self.blueprint.render_mode}
            if are_kernels and all(
                getattr(each.render, "__func__", None) in _PLAIN_RENDERS for each in wrappers
            ):
                return self._render(envs, deadline)
        results = []
        for env in envs:
            with self._apart(env):
                results.append(self._call_one(env, name, args, kwargs))
        return tuple(results)

    def _call_one(self, env: int, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        own = self.envs[env]
        self.residence.look(env)
        is_data = any(
            name in vars(each) and not callable(vars(each)[name]) for each in layers_of(own)
        )
        if not is_data or self.detach is not copy.deepcopy:
            self.state_out(env)
        value = own.get_wrapper_attr(name)
        return self.detach(
            value(*self.detach(args), **self.detach(kwargs)) if callable(value) else value
        )

    def column(self, envs: Sequence[int], name: str) -> Array | None:
        return None  # a wrapper may have the name too

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        for env, value in zip(envs, values, strict=True):
            self.state_out(env)
            value = self.detach(value)
            with self._apart(env):
                self.envs[env].set_wrapper_attr(name, value)

    def close(self, timeout: float | None) -> None:
        super().close(timeout)
        for env, link in enumerate(self._links):
            if self.workers.count and self.failure:  # a dead worker leaves state half written
                self.residence.left[env] = lib.SHMVEC_LEAVES_ABORTED
            self.state_out(env)
            link.step_down(self.translation.cores[env])
        while self._unclosed:
            with self._apart(env := self._unclosed.pop()):
                self.envs[env].close()

    # Snapshots

    def _require_kernels(self, envs: Sequence[int]) -> None:
        self._has_snapshots = True
        for env in envs:
            if self._links[env].is_python:
                raise NotImplementedError(
                    f"Snapshots need a kernel, and env {env} has left its own."
                )

    def get_state(self, envs: Sequence[int]) -> bytes:
        self._require_kernels(envs)
        for env in envs:
            self.residence.look(env)
            self.residence.flush(env)
        results = self._stack.arrays["result"]
        infos = [
            self._python_infos[e] if results[e, _PYTHONS] else self._told.latest(results[e])
            for e in envs
        ]
        observations = [[column[env] for column in self._stack.observations] for env in envs]
        return snapshots.add(super().get_state(envs), self.envs, envs, observations, infos)

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        self._require_kernels(envs)
        cores, wrappers = snapshots.split(state, self.envs, envs)
        restore = self._snapshots.prepare(cores, envs, seeds)

        def resume() -> tuple[Any, Info]:
            for env in envs:
                self.state_out(env)
            restore()
            self._rewound.difference_update(envs)
            selected = self.memory.arrays["selected"]
            selected[:] = False
            selected[rows_of(envs)] = True
            self.has_reset |= selected
            self._slots, self._extras = self._free_slots(), {}
            job = self._describe(lib.SHMVEC_OP_RESUME, True, self._slots)
            job.first, job.count = 0, self.num_envs
            lib.shmvec_run(
                ffi.addressof(self._pool.envs), ffi.addressof(job), ffi.new("shmvec_error *")
            )
            for env, leaves, info in wrappers():
                self.residence.refresh(env)
                is_seeded = seeds[list(envs).index(env)] if isinstance(seeds, list) else seeds
                if self.translation.program.survey.is_whole and is_seeded is not None:
                    core = self.translation.cores[env]
                    core.np_random.bit_generator.state = self.generators.get(
                        env
                    ).bit_generator.state
                    setattr(core, internals.SEED, self.generators.seed_of(env))
                self._give(env, self._slots[0], self.obs_tree.build(leaves), Extra(info))
            obs, *_, info = self._results(lib.SHMVEC_SAW_END)
            return obs, info

        return resume

    # First-ready stepping

    def load(self, actions: Any, envs: Array) -> Any:
        self._require_reset(envs)
        return self._given.load(actions, envs)

    def launch(self, channel: int, envs: Array, token: Any) -> None:
        listed = envs.tolist()
        self._prepare(listed, self._given.odd.keys() & listed)
        super().launch(channel, envs, token)

    def land(self, channel: int) -> None:
        if self.workers.count:
            summary, job = (
                lib.shmvec_reply(self.workers.handoff, channel),
                self.workers.job(channel),
            )
        else:
            summary, job = wait(self, self._advance, None), self._pool.job
        if summary & _UNUSUAL:
            self._handle_trouble(summary, [channel])
            if summary & lib.SHMVEC_SAW_LEAVER:
                self._redo(job, self.shares[channel], self._staging_slots())

    def deliver(self, envs: Array) -> Step:
        obs, outcome = self._gather(envs)
        listed = enumerate(envs.tolist() if self._extras else ())
        extras = {row: self._extras.pop(env) for row, env in listed if env in self._extras}
        info = self._told.read(outcome, EVERYTHING, extras)
        if self._any_restarted:
            self._mark_restarts(info, envs)
        observations = self.obs_tree.build([obs.hand(column) for column in obs.columns])
        return (observations, *outcomes(outcome), info)

    # Dead workers

    def _revive(self, channel: int, obituary: str) -> None:
        """The wrappers of the envs that were under way go back to when Python last had them."""
        job = self.workers.job(channel)
        if self.workers.busy(channel) and job.op != lib.SHMVEC_OP_DRAW:
            envs = np.arange(job.first, job.first + job.count)
            envs = envs[self.memory.arrays["selected"][envs]] if job.selective else envs
            if job.op == lib.SHMVEC_OP_RESET:
                self.residence.left[envs] = lib.SHMVEC_LEAVES_ABORTED
            if self.translation.program.survey.is_whole:  # a kernel's generator is in the arena
                self._rewound.update(envs.tolist())
        super()._revive(channel, obituary)
