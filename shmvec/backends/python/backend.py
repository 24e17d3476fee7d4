"""The Python backend: any Gymnasium env, over the same ring and hand-off as the kernels."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium
from gymnasium.vector.utils import batch_space, iterate

from shmvec import internals
from shmvec._binding import ffi, lib
from shmvec.backends.base import Deadline, InfoForm, Progress, ResetRequest, Start, Step, as_array
from shmvec.backends.local import LocalBackend
from shmvec.backends.python import forecast, sizes, spaces
from shmvec.backends.python.actions import OnePerEnv, SharedActions
from shmvec.backends.python.arrangement import Arrangement, arrange
from shmvec.backends.python.group import Description, EnvGroup
from shmvec.backends.python.messages import HAS_REPORT, SIZE_SHIFT, Mailbox, Report, pack
from shmvec.backends.python.results import Results
from shmvec.backends.python.setup import Env, Factory, Legacy, Setup
from shmvec.backends.python.snapshots import Snapshots
from shmvec.backends.python.streams import Streams
from shmvec.backends.python.worker import Launcher
from shmvec.backends.waiting import wait
from shmvec.batching.infos import Info
from shmvec.batching.trees import Tree
from shmvec.errors import WorkerDiedError
from shmvec.options import Options
from shmvec.transport import host
from shmvec.transport.arena import Arena, Array
from shmvec.transport.processes import Process
from shmvec.transport.ring import Slot
from shmvec.transport.workers import Workers, shortages_explained

_STEP: int = lib.SHMVEC_OP_STEP
_EVERY = slice(None)
_WORKERS_PER_LOOK = 16
_PATIENCE_WITH_A_SUCCESSOR = 5  # times as long as the first workers took to build their envs


class PythonBackend(LocalBackend):
    """Construction builds the envs and reads their spaces; `opened` makes them ready to step."""

    name = "python"
    info_form: InfoForm

    def __init__(
        self,
        factories: Sequence[Factory],
        options: Options,
        workers: int,
        *,
        context: str | None = None,
        daemon: bool = True,
        observation_mode: Any = "same",
        max_concurrency: int | None = None,
        survey: Callable[[Env], Any] | None = None,
        own_streams: bool = False,
        progress: dict[int, Progress] | None = None,
    ) -> None:
        """`survey` looks at each env where it was built; what it returns is in `surveys`.

        With `own_streams`, each worker's global generators get seeds of its own.
        """
        sizes.check_count(options.num_envs, workers)
        super().__init__(options, workers)
        self._begun_at = time.monotonic()
        self._launcher = Launcher(context or options.start_method, daemon, workers)
        self._channels = range(len(self.shares))
        self.info_form = InfoForm()
        self._arrangement: Arrangement | None = None
        self._local: EnvGroup | None = None
        self._local_reply: tuple[int, Report | None] = (0, None)
        self._jobs_are_plain = False  # every channel's job needs only its op and slots
        self._generation = 0
        self._format: bytes | None = None
        self._pickled_actions: dict[int, bytes] = {}
        self._asked: Sequence[int] = ()
        self._launched: dict[int, Array | slice] = {}  # by channel, the envs of its staged job
        self._attributes: dict[int, dict[str, bytes]] = {}
        self._reset_options: bytes | None = None
        self._mailboxes: list[Mailbox] = []
        with shortages_explained(workers):
            self._file = host.memory_file()

        with self._constructing(workers):
            self.workers = Workers(workers, tidy=True)
            common = (options, self._file, max_concurrency, survey, workers > 1)
            self._setups = [
                Setup(channel, envs, factories[envs.start : envs.stop], *common)
                for channel, envs in enumerate(self.shares)
            ]
            for setup in self._setups:
                setup.progress = progress or {}
            if own_streams and workers:
                streams = Streams.of_caller()
                for setup in self._setups:
                    setup.streams = streams.branch(setup.channel)
            if workers:
                self._jobs = [self.workers.job(channel) for channel in self._channels]
                self._mailboxes += (Mailbox() for _ in self._channels)
            else:
                self._jobs = [ffi.new("shmvec_job *")]
                self._local = EnvGroup(self._setups[0], caught=(Exception,))
            for channel in self._channels:
                self._post(channel, lib.SHMVEC_OP_MESSAGE, ("describe", None))
            if workers:
                with self._launcher.starting():
                    self.workers.start(self._spawn_if_room)
            wait(self, self._advance, None)
            described: list[Description] = [
                each for report in self._reports(self._channels) for each in report.values.values()
            ]
            self._channel_of = [channel for channel, share in enumerate(self.shares) for _ in share]
            self._wrappers = [each.wrappers for each in described]
            self._layers = [each.layers for each in described]
            self.surveys = [each.survey for each in described]
            self.metadata, self.render_mode = described[0].metadata, described[0].render_mode
            self.single_observation_space, self.observation_space = spaces.observation_spaces(
                [each.observation_space for each in described], observation_mode
            )
            self.single_action_space = spaces.action_space(
                [each.action_space for each in described]
            )
            self.action_space = batch_space(self.single_action_space, self.num_envs)

    def opened(self) -> "PythonBackend":
        with self._constructing(self.workers.count):
            single = (self.single_observation_space, self.single_action_space)
            arrangement = arrange(self.options, *single, len(self.shares))
            arena = Arena(arrangement.layout, self._file)
            self.obs_tree = Tree(self.single_observation_space)
            self.obs_ring, self.outcome_ring = arrangement.rings.open(arena)
            self._slots = self._free_slots()
            self._selected = arena.array("selected")
            self._actions = SharedActions(arena, arrangement.action_space)
            self._results = Results(arrangement, arena, self.info_form)
            self._request("attach", {share.start: arrangement for share in self.shares})
            self._arrangement = arrangement
            if limit := self.options.worker_timeout:
                took = time.monotonic() - self._begun_at
                self.workers.limit_jobs(limit, limit + _PATIENCE_WITH_A_SUCCESSOR * took)
        return self

    @property
    def local_envs(self) -> dict[int, Env]:
        """By index, the envs that are in the caller. Those that are taken out are not closed."""
        return self._local.envs if self._local else {}

    def _spawn_if_room(self, channel: int) -> Process:
        """Starting many workers takes long, so the first ones' fate is not left until the end."""
        if channel % _WORKERS_PER_LOOK == 0 < channel:
            if not self.workers.busy(0):
                self._reports([0])
            forecast.check_workers(self.num_envs, self.workers.processes, self.workers.count)
        return self._spawn(channel)

    def _spawn(self, channel: int) -> Process:
        return self._launcher.start(self._setups[channel], self.workers, self._mailboxes[channel])

    def close(self, timeout: float | None) -> None:
        try:
            super().close(timeout)
        finally:
            for file in (*(mailbox.file for mailbox in self._mailboxes), self._file):
                file.close()
            if self._local:
                self._local.close()

    # Whole batches

    def try_step(self, actions: Any) -> None:
        """The shorter way is the workers' own, in `EnvGroup.routine`."""

    def prepare_step(self, actions: Any, blocking: bool = False) -> Start:
        format = self._actions.write(actions, _EVERY, self.num_envs)
        if format is None:
            pickled = self._pickled(actions, range(self.num_envs))
            return lambda: self._start(_STEP, self._free_slots(), pickled)
        if format != self._format:
            self._format = None
            self._actions.formats[:] = list(format)
            self._format = format
        return self._start_step

    def _start_step(self) -> None:
        if not self._jobs_are_plain:
            self._start(_STEP, self._free_slots(), None)
            self._jobs_are_plain = self._local is None
            return
        self._slots = obs, outcome = self.obs_ring.free(), self.outcome_ring.free()
        lib.shmvec_post_all(self.workers.handoff, _STEP, obs.index, outcome.index)

    def finish_step(self, deadline: Deadline) -> Step:
        flags = wait(self, self._advance, deadline)
        if flags & HAS_REPORT:
            self._absorb(self._channels)
        return self._results.step(*self._slots, flags, None)

    def prepare_reset(self, request: ResetRequest, staged: bool = False) -> Start:
        options = None if request.options is None else pack(request.options)
        return lambda: self._start_reset(request, options, staged)

    def _start_reset(self, request: ResetRequest, options: bytes | None, staged: bool) -> None:
        envs = range(self.num_envs) if request.mask is None else request.mask.nonzero()[0].tolist()
        self._reset_options = options
        if staged:
            self._launched = {i: slice(s.start, s.stop) for i, s in enumerate(self.shares)}
        requests = {env: (request.seed_of(env), options) for env in envs}
        self._start(
            lib.SHMVEC_OP_RESET, self._staging_slots() if staged else self._free_slots(), requests
        )

    def finish_reset(self, deadline: Deadline) -> tuple[Any, Info]:
        obs, *_, info = self.finish_step(deadline)
        self._trim_mailboxes(self._channels)
        return obs, info

    def _trim_mailboxes(self, channels: Iterable[int]) -> None:
        for channel in () if self._local else channels:
            report_size = lib.shmvec_reply(self.workers.handoff, channel) >> SIZE_SHIFT
            self._mailboxes[channel].trim(self._jobs[channel].message_size + report_size)

    def settle(self, deadline: Deadline) -> None:
        wait(self, self._advance, deadline)

    def drop_results(self) -> None:
        self._results.drop()
        self._jobs_are_plain = False
        self._generation = (self._generation + 1) % 2**16

    def latest_observations(self) -> Any:
        return self._results.observations([each.copy() for each in self._slots[0].columns], None)

    def wrappers_of(self, env: int) -> frozenset[str]:
        return self._wrappers[env]

    def _pickled(self, actions: Any, envs: Sequence[int]) -> dict[int, bytes]:
        whole = len(envs) == self.num_envs
        space = self.action_space if whole else batch_space(self.single_action_space, len(envs))
        each = actions if type(actions) is OnePerEnv else list(iterate(space, as_array(actions)))
        if len(each) != len(envs):
            raise ValueError(
                f"There are {len(each)} actions for {len(envs)} envs. None was stepped."
            )
        return dict(zip(envs, map(pack, each), strict=True))

    def _start(self, op: int, slots: tuple[Slot, Slot], values: dict[int, Any] | None) -> None:
        self._slots = slots
        by_channel = self._by_channel(values or {})
        for channel in self._channels:
            self._post(channel, op, None if values is None else by_channel.get(channel, {}))

    def _by_channel(self, values: dict[int, Any]) -> dict[int, dict[int, Any]]:
        by_channel: dict[int, dict[int, Any]] = {}
        for env, value in values.items():
            by_channel.setdefault(self._channel_of[env], {})[env] = value
        return by_channel

    def _post(self, channel: int, op: int, message: Any, selective: bool = False) -> None:
        self._jobs_are_plain = False
        job = self._jobs[channel]
        job.op, job.selective, job.generation = op, selective, self._generation
        if op != lib.SHMVEC_OP_MESSAGE:
            job.obs_slot, job.outcome_slot = self._slots[0].index, self._slots[1].index
        if self._local:
            flags, report = self._local.run(job, message)
            self._local_reply = flags, report and report.detached()
        else:
            job.message_size = (
                0 if message is None else self._mailboxes[channel].write(pack(message))
            )
            lib.shmvec_post(self.workers.handoff, channel)

    def _advance(self, timeout_ns: int) -> int:
        if self._local:
            flags, report = self._local_reply
            return flags | (HAS_REPORT if report else 0)
        replies: int = lib.shmvec_await_all(self.workers.handoff, timeout_ns)
        return replies

    def _reports(self, channels: Iterable[int]) -> list[Report]:
        """Raises the last failure, after Gymnasium's warnings about each."""
        reports: list[Report] = []
        for channel in channels:
            if self._local:
                reports += filter(None, self._local_reply[1:])
            elif size := lib.shmvec_reply(self.workers.handoff, channel) >> SIZE_SHIFT:
                reports.append(
                    self._mailboxes[channel].read(size, self._jobs[channel].message_size)
                )
        if not self._arrangement and (
            refusal := next(filter(None, (r.refusal for r in reports)), None)
        ):
            raise MemoryError(refusal)
        failures = [failure for report in reports for failure in report.failures]
        if failures and self._arrangement:
            for failure in failures:
                gymnasium.logger.error(
                    f"Received the following error from Worker-{failure.env} - Shutting it down"
                )
                gymnasium.logger.error("%s", failure.trace)
            gymnasium.logger.error("Raising the last exception back to the main process.")
        if failures:
            raise failures[-1 if self._arrangement else 0].exception()
        return reports

    def _absorb(self, channels: Iterable[int]) -> None:
        for report in self._reports(channels):
            self._results.absorb(report)

    # Attributes

    def start_call(
        self, envs: Sequence[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._ask("call", {env: pack((name, args, kwargs)) for env in envs})
        self._asked = envs

    def finish_call(self, deadline: Deadline) -> tuple[Any, ...]:
        wait(self, self._advance, deadline)
        channels = sorted({self._channel_of[env] for env in self._asked})
        reports = self._reports(channels)
        self._trim_mailboxes(channels)
        values = {env: value for report in reports for env, value in report.values.items()}
        return tuple(map(values.get, self._asked))

    def set_attr(self, envs: Sequence[int], name: str, values: Sequence[Any]) -> None:
        pickled = dict(zip(envs, map(pack, values), strict=True))
        self._request("set_attr", {env: (name, value) for env, value in pickled.items()})
        if self.options.on_worker_failure == "restart":
            for env, value in pickled.items():
                kept = self._attributes.setdefault(env, {})
                kept.pop(name, None)  # to be set again in the order of their last change
                if name not in ("np_random", internals.GENERATOR):
                    kept[name] = value

    def _ask(self, request: str, values: dict[int, Any]) -> None:
        for channel, own in self._by_channel(values).items():
            self._post(channel, lib.SHMVEC_OP_MESSAGE, (request, own))

    def _request(self, request: str, values: dict[int, Any]) -> tuple[Any, ...]:
        self._ask(request, values)
        self._asked = list(values)
        return self.finish_call(None)

    # Snapshots

    def get_state(self, envs: Sequence[int]) -> bytes:
        answers = dict.fromkeys(envs)
        answers.update(zip(answers, self._request("get_state", answers), strict=True))
        return Snapshots(self, self._layers).encode(envs, [answers[env] for env in envs])

    def prepare_state(
        self, state: Any, envs: Sequence[int], seeds: int | list[int | None] | None
    ) -> Callable[[], tuple[Any, Info]]:
        saved = Snapshots(self, self._layers).decode(state, envs, seeds)

        def resume() -> tuple[Any, Info]:
            self._request("set_state", saved)
            self._start(lib.SHMVEC_OP_RESET, self._free_slots(), {})  # of no env
            return self.finish_reset(None)

        return resume

    # First-ready stepping

    def load(self, actions: Any, envs: Array) -> Any:
        format = self._actions.write(actions, envs, len(envs))
        if format is None:
            self._pickled_actions.update(self._pickled(actions, envs.tolist()))
        return format

    def launch(self, channel: int, envs: Array, token: Any) -> None:
        if self._slots[0] is not self.obs_ring.staging:  # the first send after a whole batch
            for staged, latest in zip(
                self.obs_ring.staging.columns, self._slots[0].columns, strict=True
            ):
                staged[:] = latest
        self._slots, self._format = self._staging_slots(), None
        self._launched[channel] = envs
        if token is None:
            self._post(
                channel, _STEP, {env: self._pickled_actions.pop(env) for env in envs.tolist()}
            )
        else:
            self._actions.formats[channel] = list(token)
            self._post(channel, _STEP, None, self._select(self._selected, channel, envs))

    def land(self, channel: int) -> None:
        self._absorb([channel])
        self._results.back_up(self.obs_ring.staging, self._launched[channel])

    def deliver(self, envs: Array) -> Step:
        return self._results.step(*self._gather(envs), ~0, envs)

    # Dead workers

    def _revive(self, channel: int, obituary: str) -> None:
        if self._arrangement is None:
            raise WorkerDiedError(f"{obituary} Its envs were still being built.")
        envs = self.shares[channel]
        attributes = {env: self._attributes.get(env, {}) for env in envs}
        latest = self._results.latest_of(envs)
        setup = self._setups[channel]
        setup.legacy = Legacy(self._arrangement, attributes, self._reset_options, latest)
        setup.streams = setup.streams and Streams.fresh()
        with self._launcher.starting():
            self.workers.replace(channel, self._spawn, obituary)
