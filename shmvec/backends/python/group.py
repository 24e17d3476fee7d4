"""The Python envs of one worker, and what each job does with them."""

import copy
import logging
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from shmvec._binding import lib
from shmvec._quick import Routine
from shmvec.backends import paths, restarts
from shmvec.backends.base import check_callable, class_names
from shmvec.backends.python import clones, snapshots
from shmvec.backends.python.actions import SharedActions
from shmvec.backends.python.arrangement import FINAL_REPORTED, Arrangement
from shmvec.backends.python.forecast import Forecast, TooManyEnvsError
from shmvec.backends.python.messages import HAS_END, HAS_PACKED_INFO, Failure, Report
from shmvec.backends.python.observations import ObservationWriter
from shmvec.backends.python.packed_infos import InfoPacker
from shmvec.backends.python.setup import Env, Factory, Legacy, Setup, build_env
from shmvec.batching.infos import Info
from shmvec.errors import add_note
from shmvec.transport import host
from shmvec.transport.arena import Arena
from shmvec.transport.ring import Slot
from shmvec.wrapping import layers_of

logger = logging.getLogger("shmvec")

__all__ = ["Description", "Env", "EnvGroup", "Factory", "build_env"]

_ndarray = np.ndarray
_STEP: int = lib.SHMVEC_OP_STEP
_RESET: int = lib.SHMVEC_OP_RESET
_NOTHING_YET = object()


@dataclass
class Description:
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]
    metadata: dict[str, Any]
    render_mode: str | None
    survey: Any
    wrappers: frozenset[str]
    layers: str


class EnvGroup:
    """A job's message is a method's name and a value per env, which is pickled if it is the user's.

    Each env unpickles its own copy, so that packed envs share no more than separate ones would.
    """

    def __init__(self, setup: Setup, caught: tuple[type[BaseException], ...]) -> None:
        self._setup, self._caught = setup, caught
        self._indices = setup.envs
        self._rows = slice(setup.envs.start, setup.envs.stop)
        self.envs: dict[int, Env] = {}
        self._latest: list[Any] = [_NOTHING_YET] * setup.envs.stop
        self._next = np.full(setup.envs.stop, restarts.RUNS, np.uint8).data
        self._report: Report | None = None
        self._flags = 0
        self._generation = 0
        self.replacements = 0
        """How often an env has given way to another, which ends any `routine`."""
        self._unbuilt: Report | None = None
        self._watch = clones.Watch() if setup.has_peers else None
        self._until_look = 0  # counted down by job, so from 0 it never comes
        try:
            self._build()
        except TooManyEnvsError as error:
            self._unbuilt = Report(refusal=str(error))
        except caught as error:
            index = setup.envs[min(self._built, len(setup.envs) - 1)]
            if isinstance(error, MemoryError) and self._built:
                add_note(error, f"{self._built:,} envs fitted in its process. Lower num_envs.")
            self._unbuilt = Report(failures=[Failure(index, "while it was built", error)])

    def _build(self) -> None:
        setup, legacy, self._built = self._setup, self._setup.legacy, 0
        forecast = Forecast(setup.options, len(setup.envs))
        cores: dict[int, int] = {}
        for index in self._indices:
            factory, first = setup.factory(index), not self._built
            if first and setup.streams:
                setup.streams.install()
            if first and self._watch:
                self._watch.add(factory)
            try:
                env = build_env(factory, index)
            except gymnasium.error.UnregisteredEnv as error:
                add_note(error, _UNREGISTERED)
                raise
            twin = cores.setdefault(id(getattr(env, "unwrapped", env)), index)
            if twin != index:
                raise ValueError(
                    f"The factories of envs {twin} and {index} return the same env, and they share "
                    "a process. Have each build its own, or give each a worker."
                )
            self.envs[index] = env
            if progress := setup.progress.get(index):
                self._latest[index] = progress.observation
                self._next[index] = restarts.BEGINS if progress.awaits_reset else restarts.RUNS
            if legacy:
                self._inherit(index, legacy)
            elif first:
                forecast.check_spaces(env.observation_space, getattr(env, "action_space", None))
            self._built += 1
            if not legacy:
                forecast.check_growth(self._built)
        if legacy:
            self._attach(legacy.arrangement)

    def _inherit(self, index: int, legacy: Legacy) -> None:
        env = self.envs[index]
        for name, value in legacy.attributes.get(index, {}).items():
            env.set_wrapper_attr(name, pickle.loads(value))
        options = _unpickled(legacy.reset_options)
        first, _ = env.reset(seed=restarts.fresh_seed(), options=options)
        self._latest[index] = legacy.observations.get(index, first)
        self._next[index] = restarts.IS_CUT_SHORT

    def _attach(self, arrangement: Arrangement) -> None:
        arena = Arena(arrangement.layout, self._setup.file, create=False)
        self._obs_slots, self._outcome_slots = (
            ring.slots for ring in arrangement.rings.open(arena)
        )
        self._outcomes: list[list[Any]] = [
            [each.data for each in slot.columns[:3]] for slot in self._outcome_slots
        ]
        self._selected = arena.array("selected")
        self._final_forms = arena.array("final_forms")
        self._actions = SharedActions(arena, arrangement.action_space)
        self._writer = ObservationWriter(
            arrangement, lambda text: setattr(self.report, "cast", text)
        )
        self._plain_shape = self._writer.plain_shape
        self._packer = InfoPacker(arena)
        self._mode = arrangement.options.autoreset_mode
        self._dense = arrangement.options.final_obs == "dense"
        if self._watch and not self._setup.legacy:
            self._watch.add(tuple(map(type, layers_of(self.envs[self._indices.start]))))
            self._until_look = 2  # this job, and the first reset

    @property
    def report(self) -> Report:
        """Made only when a job has something to say."""
        if self._report is None:
            self._report = Report()
        return self._report

    def run(self, job: Any, message: Any) -> tuple[int, Report | None]:
        """Gives the reply's flags, and the report if there is one."""
        self._flags, self._report = 0, None
        op = job.op
        if self._unbuilt:
            self._report = copy.copy(self._unbuilt)
        elif op != _STEP and op != _RESET:
            self._serve(*message)
        else:
            if job.generation != self._generation:
                self._generation = job.generation
                self._packer.forget()
            file, limit = self._setup.file, self._setup.max_concurrency
            permit = limit and host.take_permit(file, limit, self._setup.channel)
            try:
                (self._step if op == _STEP else self._reset)(job, message)
            finally:
                if permit:
                    host.return_permit(file, permit)
        return self.conclude()

    def conclude(self) -> tuple[int, Report | None]:
        if self._flags & HAS_PACKED_INFO and self._packer.unreported:
            self.report.schemas, self._packer.unreported = self._packer.unreported, {}
        self._until_look -= 1
        if not self._until_look and self._watch:
            streams, self._until_look = self._watch.look()
            if streams:
                self.report.streams = streams
        outcome, self._flags, self._report = (self._flags, self._report), 0, None
        return outcome

    def routine(self) -> Routine | None:
        """Takes further steps like this job's in C, if they are of a kind that it knows."""
        if self._unbuilt or self._setup.max_concurrency or self._writer.plain_shape is None:
            return None
        format = self._actions.formats[self._setup.channel]
        if (actions := self._actions.only_batch(format.tobytes())) is None:
            return None
        obs, outcome = self._obs_slots[0], self._outcome_slots[0]
        rewards, terminations, truncations = outcome.columns[:3]
        return Routine(
            group=self,
            envs=tuple(self.envs.values()),
            first=self._indices.start,
            latest=self._latest,
            upcoming=np.asarray(self._next),
            schema_ids=np.asarray(self._packer.ids),
            generation=self._generation,
            format=format.item(),
            posted_format=format,
            actions=actions,
            obs=obs.columns[0],
            obs_slot_size=obs.size,
            rewards=rewards,
            terminations=terminations,
            truncations=truncations,
            outcome_slot_size=outcome.size,
        )

    def close(self) -> None:
        for index, env in self.envs.items():
            try:
                env.close()
            except Exception:
                logger.exception("Env %d raised while it was closed.", index)
        self.envs.clear()

    def _serve(self, request: str, values: dict[int, Any] | None) -> None:
        asked: dict[int, Any] = values or dict.fromkeys(self._indices)
        for index, value in asked.items():
            env, doing = self.envs[index], f"in `{request}`"
            try:
                if request == "attach":
                    self._attach(value)
                elif request == "describe":
                    survey = self._setup.survey and self._setup.survey(env)
                    self.report.values[index] = Description(
                        env.observation_space,
                        env.action_space,
                        dict(env.metadata),
                        env.render_mode,
                        survey,
                        class_names(_wrapper_classes(env)),
                        snapshots.nesting(env),
                    )
                elif request == "get_state" and self._latest[index] is not _NOTHING_YET:
                    saved = snapshots.save(env, self._latest[index], self._next[index])
                    self.report.values[index] = saved
                elif request == "get_state":
                    self.report.values[index] = None
                elif request == "set_state":
                    self.envs[index], self._latest[index] = snapshots.load(value)
                    self._next[index], self.replacements = value.upcoming, self.replacements + 1
                    env.close()
                elif request == "set_attr":
                    paths.write(env, value[0], pickle.loads(value[1]))
                else:
                    name, args, kwargs = pickle.loads(value)
                    check_callable(name)
                    found = paths.read(env, name)
                    self.report.values[index] = found(*args, **kwargs) if callable(found) else found
            except self._caught as error:
                self.report.failures.append(Failure(index, doing, error))

    def _reset(self, job: Any, requests: dict[int, tuple[int | None, bytes | None]]) -> None:
        slot = self._obs_slots[job.obs_slot]
        rewards, terminations, truncations = self._outcomes[job.outcome_slot]
        for index, env in self.envs.items():
            rewards[index], terminations[index], truncations[index] = 0.0, False, False
            self._packer.ids[index] = 0
            try:
                if index in requests:
                    seed, options = requests[index]
                    obs, info = env.reset(seed=seed, options=_unpickled(options))
                    if self._next[index] == restarts.IS_CUT_SHORT:
                        info = {**info, restarts.MARK: True}
                    self._next[index], self._latest[index] = restarts.RUNS, obs
                    self._put_info(index, info)
                if self._latest[index] is not _NOTHING_YET:
                    self._put_obs(slot, index, self._latest[index])
                else:
                    for column in slot.columns:
                        column[index] = 0
            except self._caught as error:
                self.report.failures.append(Failure(index, "in `reset`", error))

    def _step(self, job: Any, pickled: dict[int, bytes] | None) -> None:
        indices: Sequence[int] = self._indices
        if pickled is not None:
            indices, actions = list(pickled), list(pickled.values())
        elif job.selective:
            indices = (self._selected[self._rows].nonzero()[0] + self._rows.start).tolist()
            actions = self._actions.read(self._setup.channel, indices)
        else:
            actions = self._actions.read(self._setup.channel, self._rows)

        obs_slot, outcome_slot = job.obs_slot, job.outcome_slot
        for index, action in zip(indices, actions, strict=True):
            result = None
            try:
                if not self._next[index]:
                    given = action if pickled is None else pickle.loads(action)
                    result = self.envs[index].step(given)
            except self._caught as error:
                self.fail(index, error)
            else:
                self.record(obs_slot, outcome_slot, index, result)

    def record(self, obs_slot: int, outcome_slot: int, index: int, result: Any) -> None:
        """Stores what an env's `step` gave. An env between episodes was not stepped."""
        slot = self._obs_slots[obs_slot]
        rewards, terminations, truncations = self._outcomes[outcome_slot]
        try:
            if not self._next[index]:
                obs, reward, terminated, truncated, info = result
                if terminated or truncated:
                    terminated, truncated = _flag(terminated), _flag(truncated)
                    if terminated or truncated:
                        obs, info = self._end(outcome_slot, index, obs, info)
            else:
                obs, reward, terminated, truncated, info = self._step_otherwise(outcome_slot, index)
            self._latest[index] = obs
            if (
                type(obs) is _ndarray
                and obs.shape == self._plain_shape
                and not (self._writer.wary and obs.dtype.kind == "f")
            ):
                slot.columns[0][index] = obs
            else:
                self._put_obs(slot, index, obs)
            try:
                rewards[index] = reward if type(reward) is not _ndarray else reward.item()
            except (TypeError, ValueError):
                rewards[index] = self._odd_reward(index, reward)
            terminations[index], truncations[index] = terminated, truncated
            if info:
                self._put_info(index, info)
            elif self._packer.ids[index]:
                self._packer.ids[index] = 0
        except self._caught as error:
            self.fail(index, error)

    def fail(self, index: int, error: BaseException) -> None:
        if not isinstance(error, self._caught):
            raise error
        self.report.failures.append(Failure(index, "in `step`", error))

    def _step_otherwise(self, outcome_slot: int, index: int) -> tuple[Any, float, bool, bool, Info]:
        if self._next[index] == restarts.BEGINS:
            obs, info = self.envs[index].reset()
            self._next[index] = restarts.RUNS
            return obs, 0.0, False, False, info
        obs, info = self._end(outcome_slot, index, self._latest[index], {})
        info = {**info, restarts.MARK: True}
        return obs, restarts.REWARD, restarts.TERMINATED, restarts.TRUNCATED, info

    def _end(self, outcome_slot: int, index: int, obs: Any, info: Info) -> tuple[Any, Info]:
        """What the step that ends an episode gives, by the autoreset mode."""
        self._next[index] = restarts.after_end(self._mode)
        if self._mode is not AutoresetMode.SAME_STEP:
            return obs, info
        # Stored or copied now, since the reset may reuse the env's buffers.
        self._flags |= HAS_END
        form = self._final_forms[index] = self._writer.form(obs)
        if self._dense or form != FINAL_REPORTED:
            self._writer.write(self._outcome_slots[outcome_slot].columns[3:], index, obs)
        else:
            self.report.final_obs[index] = copy.deepcopy(obs)
        if info:
            self.report.final_infos[index] = copy.deepcopy(info)
        return self.envs[index].reset()

    def _put_obs(self, slot: Slot, index: int, obs: Any) -> None:
        if loose := self._writer.write(slot.columns, index, obs):
            self.report.loose_obs[index] = loose

    def _put_info(self, index: int, info: Info) -> None:
        if info and self._packer.pack(index, info):
            self._flags |= HAS_PACKED_INFO
            return
        self._packer.ids[index] = 0
        if info:
            self.report.infos[index] = dict(info)

    def _odd_reward(self, index: int, reward: Any) -> float:
        if reward is None:
            raise TypeError(f"The reward of env {index} is None.")
        array = np.asarray(reward, np.float64)
        if array.size == 1:
            return float(array.item())
        self.report.wide_rewards[index] = array
        return 0.0


def _flag(flag: Any) -> bool:
    """A list of one value counts as that value, as an array does, though the list is truthy."""
    return bool(np.asarray(flag) if isinstance(flag, list | tuple) and flag else flag)


def _wrapper_classes(env: Env) -> Iterator[type]:
    for wrapper in layers_of(env)[:-1]:
        yield from type(wrapper).__mro__


def _unpickled(options: bytes | None) -> Any:
    return None if options is None else pickle.loads(options)


_UNREGISTERED = (
    'Started by "spawn" or "forkserver", a worker does not run the code under '
    '`if __name__ == "__main__":`. Register the env on import or in the factory, or use '
    "shmvec.make_vec, which sends the spec along."
)
