"""The figures that sum up the report, each with a bound that `make bench` holds it against."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.report.cases import (
    CAR,
    CARTPOLE,
    LAKE,
    LANDER,
    PACKED,
    PROCESS_EACH,
    TWO_PROGRAMS,
    WALKER,
    label,
)
from bench.report.record import Record, with_setting
from shmvec.cli.benchmark import figures
from shmvec.cli.benchmark.contenders import ASYNC, ENVPOOL, NUMPY, PUFFERLIB, SB3, SHMVEC, SYNC
from shmvec.cli.benchmark.race import Result, at_its_best, fastest

_SAME_ENV = (ASYNC, SYNC, PUFFERLIB, SB3)
_GROUPS = {
    "the fastest peer": (*_SAME_ENV, ENVPOOL, NUMPY),
    "the fastest peer on the same env": _SAME_ENV,
}
_RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    work: str
    relation: str
    bound: float
    of: str
    value: float | None
    """`None` if something that it needs was not measured."""
    show: Callable[[float], str] = figures.ratio

    @property
    def met(self) -> bool | None:
        return None if self.value is None else _RELATIONS[self.relation](self.value, self.bound)

    @property
    def measured(self) -> str:
        return "not measured" if self.value is None else f"{self.show(self.value)} {self.of}"


def _rate(result: Result | None) -> float | None:
    return result.steps_per_second if result else None


def _quotient(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _lead(results: list[Result], setting: str, peer: str) -> float | None:
    """Against a group, no peer may be absent: it might have been the fastest."""
    rates = [_rate(at_its_best(results, name)) for name in _GROUPS.get(peer, (peer,))]
    best = max(filter(None, rates)) if all(rates) else None
    return _quotient(_rate(with_setting(results, setting)), best)


def _speed(record: Record) -> Iterator[Target]:
    any_peer, same_env = _GROUPS
    statistics, heuristic = "CartPole-v1 with statistics, import changed", "landing heuristic"
    for section, title, count, setting, *goals in (
        ("kernels", CARTPOLE, 4096, "default", ("≥", 16, NUMPY)),
        ("kernels", "Pendulum-v1", 4096, "default", ("≥", 25, ENVPOOL)),
        ("kernels", "Acrobot-v1", 4096, "default", ("≥", 55, ENVPOOL)),
        ("kernels", CARTPOLE, 8, "default", ("≥", 30, any_peer)),
        ("kernels", CARTPOLE, 8, "num_workers=1", ("≥", 20, any_peer)),
        ("kernels", LAKE, 4096, "default", ("≥", 50, ENVPOOL)),
        ("kernels", LANDER, 256, "default", ("≥", 28, ENVPOOL)),
        ("kernels", f"{LANDER}, {heuristic}", 256, "default", ("≥", 3, ENVPOOL)),
        ("kernels", WALKER, 64, "default", ("≥", 14, ENVPOOL)),
        ("kernels", LANDER, 1, "default", ("≥", 1, ENVPOOL)),
        ("kernels", WALKER, 1, "default", ("≥", 1, ENVPOOL)),
        ("kernels", CAR, 8, "default", ("≥", 12, ENVPOOL)),
        ("kernels", statistics, 64, "default", ("≥", 500, ASYNC)),
        ("kernels", "The tutorial's thermostat", 64, "default", ("≥", 100, ASYNC)),
        ("python", "Python CartPole", 64, PROCESS_EACH, ("≥", 4, ASYNC)),
        ("python", "Python CartPole", 64, "num_workers=2", ("≥", 12, ASYNC), ("≥", 1.25, SYNC)),
        ("python", "Python CartPole", 64, "num_workers=2", (">", 1, PUFFERLIB)),
        ("python", "HalfCheetah-v5", 16, PACKED, ("≥", 3, ASYNC), (">", 1, same_env)),
        ("python", "ALE/Pong-v5", 8, PACKED, ("≥", 1.3, ASYNC), (">", 1, same_env)),
        ("python", "Sleeping 10 ms a step", 16, PROCESS_EACH, ("≥", 1, ASYNC)),
        ("rendering", f"Rendering {CARTPOLE}", 64, "default", ("≥", 10, SYNC), (">", 1, ENVPOOL)),
        ("rendering", f"Rendering {LANDER}", 64, "default", ("≥", 10, SYNC), (">", 1, ENVPOOL)),
    ):
        case = label(title, count)
        work = case if setting == "default" else f"{case}, {setting}"
        for relation, bound, peer in goals:
            value = _lead(record.results(section, case), setting, peer)
            yield Target(work, relation, bound, peer, value)


def _robustness(record: Record) -> Iterator[Target]:
    case = label(CARTPOLE, 4096)
    sweep = record.results("workers", case)
    cores = record.sections.get("workers", {}).get("machine", {}).get("cores", 0)
    for what, setting in (
        ("four workers a core", f"num_workers={min(256, 4 * cores)}"),
        ("beside a second such program", TWO_PROGRAMS),
    ):
        share = _quotient(_rate(with_setting(sweep, setting)), _rate(fastest(sweep)))
        yield Target(f"{case}, {what}", "≥", 1 / 3, "the best rate", share)
    few, many = (
        _rate(with_setting(record.results("kernels", label(CARTPOLE, count)), "default"))
        for count in (4096, 1_000_000)
    )
    work = f"{label(CARTPOLE, 1_000_000)}, cost of an env step"
    yield Target(work, "≤", 3, "that at 4,096", _quotient(few, many))
    for backend in ("kernel", "python"):
        work = f"Idle {backend} workers"
        load = record.rows("resources").get(work, {}).get("idle_load")
        yield Target(work, "<", 0.01, "of a core", load, lambda share: f"{share:.1%}")


def _memory(record: Record) -> Iterator[Target]:
    for env, kibibytes in ((CARTPOLE, 1), (LANDER, 16), (WALKER, 64), (CAR, 1024)):
        each = record.rows("resources").get(env, {}).get("bytes_per_env")
        yield Target(f"{env}, memory", "<", 1024 * kibibytes, "an env", each, figures.size)
    case = label("Python CartPole", 64)
    results = record.rows("footprints").get(case, {}).get("results", ())
    memory = {r["setting"] if r["name"] == SHMVEC else r["name"]: r.get("memory") for r in results}
    share = _quotient(memory.get(PACKED), memory.get(ASYNC))
    yield Target(f"{case}, packed, memory", "<", 0.25, ASYNC, share)


def targets(record: Record) -> list[Target]:
    return [*_speed(record), *_robustness(record), *_memory(record)]
