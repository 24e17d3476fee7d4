"""Times contenders on the same work, in interleaved rounds."""

import contextlib
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shmvec.cli.benchmark.contenders import Contender
from shmvec.cli.benchmark.processes import ContenderError, Entrant, Launcher
from shmvec.cli.benchmark.work import Work

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds: float
    """Of one contender's turn in a round."""
    warm_up_seconds: float
    """The most that the work's warm-up steps may take."""


@dataclass
class Result:
    name: str
    setting: str
    status: str = "ok"
    """Or "missing", "skipped" or "failed", with the reason in `note`."""
    note: str = ""
    backend: str | None = None
    steps_per_second: float | None = None
    """Env steps: the median of `rounds`."""
    rounds: list[float] = field(default_factory=list)
    latency_us: dict[str, float] = field(default_factory=dict)
    """Percentiles of one call, over all rounds: those that there were enough calls for."""
    calls: int = 0
    warm_up_steps: int = 0
    start_seconds: float | None = None


class _Runner:
    """One contender's part in a race."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.result = Result(contender.name, contender.setting)
        self.entrants: list[Entrant] = []
        self.spans: list[Any] = []

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except ContenderError as error:
            self.result = Result(self.result.name, self.result.setting, error.status, error.note)
            self.close()

    def start(self, launcher: Launcher, work: Work, schedule: Schedule) -> None:
        for _ in range(self.contender.programs):
            self.entrants.append(entrant := launcher.launch(self.contender, work))
            self.result.start_seconds, self.result.backend = entrant.ask("start")
            self.result.warm_up_steps = entrant.ask("warm_up", schedule.warm_up_seconds)

    def take_turn(self, work: Work, seconds: float) -> None:
        for entrant in self.entrants:
            entrant.request("time", seconds)
        spans = max((np.asarray(entrant.answer()) for entrant in self.entrants), key=np.mean)
        self.spans.append(spans)
        self.result.rounds.append(float(work.num_envs * 1e9 / spans.mean()))

    def summary(self) -> Result:
        result = self.result
        if result.status == "ok":
            spans = np.concatenate(self.spans)
            result.steps_per_second, result.calls = statistics.median(result.rounds), len(spans)
            result.latency_us = {
                f"p{rank:g}": float(np.percentile(spans, rank)) / 1e3
                for rank, least in ((50, 1), (99, 100), (99.9, 1000))
                if len(spans) >= least
            }
        return result

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            while self.entrants:
                stack.callback(self.entrants.pop().close)


def race(
    launcher: Launcher,
    work: Work,
    contenders: Sequence[Contender],
    schedule: Schedule,
    progress: Progress = lambda text: None,
) -> list[Result]:
    """A result for each contender, in their order. One's failure does not affect the others."""
    runners = [_Runner(contender) for contender in contenders]
    with contextlib.ExitStack() as stack:
        for runner in runners:
            progress(f"starting {runner.contender.name} {runner.contender.setting}")
            stack.callback(runner.close)
            with runner.attempt():
                runner.start(launcher, work, schedule)
        for round in range(schedule.rounds):
            progress(f"round {round + 1} of {schedule.rounds}")
            for runner in reversed(runners) if round % 2 else runners:
                if runner.entrants:
                    with runner.attempt():
                        runner.take_turn(work, schedule.seconds)
    return [runner.summary() for runner in runners]


def fastest(results: Iterable[Result]) -> Result | None:
    timed = [result for result in results if result.steps_per_second]
    return max(timed, key=lambda result: result.steps_per_second or 0, default=None)


def at_its_best(results: Iterable[Result], name: str) -> Result | None:
    """The named contender's fastest setting, or, if none ran, one that says why."""
    own = [result for result in results if result.name == name]
    return fastest(own) or next(iter(own), None)
