"""`shmvec bench`."""

import argparse
import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Sequence

from shmvec.cli import values
from shmvec.cli.benchmark import contenders, figures
from shmvec.cli.benchmark.contenders import SHMVEC, Contender
from shmvec.cli.benchmark.processes import Launcher
from shmvec.cli.benchmark.race import Result, Schedule, at_its_best, fastest, race
from shmvec.cli.benchmark.work import Work, action_space, find_factory, least_bytes_per_step
from shmvec.errors import NoKernelError
from shmvec.gate import by_id
from shmvec.making.specs import find_spec
from shmvec.options import Options
from shmvec.transport import host

HELP = "Time an env beside Gymnasium's vector envs and EnvPool, and recommend a worker count."

_ROUNDS = 5
_WORTH_A_SETTING = 1.1  # a smaller gain over the default may be noise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ID", help="an env id, or module:factory")
    parser.add_argument(
        "-n",
        "--num-envs",
        type=values.count,
        action="append",
        metavar="N",
        help="how many envs; may be repeated (default: counts that suit the env)",
    )
    parser.add_argument(
        "--seconds",
        type=values.seconds,
        default=8.0,
        help="time on the clock, shared by all rows (default: %(default)g)",
    )
    parser.add_argument(
        "--timeout",
        type=values.seconds,
        default=60.0,
        metavar="SECONDS",
        help="give a row up when it makes no progress for this long (default: %(default)g)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")


def run(arguments: argparse.Namespace) -> int:
    env = arguments.env
    if ":" in env:
        sys.path.insert(0, os.getcwd())  # as `python -m` would
    with contextlib.redirect_stdout(sys.stderr):  # an env's own prints must not spoil the JSON
        action_space(env)
        counts = list(dict.fromkeys(arguments.num_envs or _default_counts(env)))
    _require_room(env, max(counts))

    runs = []
    with Launcher(arguments.timeout + arguments.seconds) as launcher:
        for count in counts:
            field = _field(count)
            turn = arguments.seconds / (len(counts) * len(field) * _ROUNDS)
            schedule = Schedule(_ROUNDS, turn, warm_up_seconds=_ROUNDS * turn)
            with _Progress(f"{env} x {count}") as progress:
                results = race(launcher, Work(env, count, 128), field, schedule, progress)
            runs.append((count, results))
            if not arguments.json:
                print(_table(env, count, results), end="\n\n", flush=True)

    machine = figures.machine()
    if arguments.json:
        documents = [
            {
                "num_envs": count,
                "recommended": best.setting if (best := recommend(results)) else None,
                "results": [dataclasses.asdict(result) for result in results],
            }
            for count, results in runs
        ]
        print(json.dumps({"env": env, "machine": machine, "runs": documents}, indent=2))
    else:
        print(f"Medians of {_ROUNDS} interleaved rounds on {machine['cores']} cores", end=" ")
        print(f"({machine['cpu']}). Peers are at their best setting.")
    for count, results in runs:
        if recommend(results) is None:
            print(f"shmvec: {env} x {count} did not run: {results[0].note}", file=sys.stderr)
            return 1
    return 0


def _default_counts(env: str) -> Sequence[int]:
    """A count that a process per env can reach and, for a quick kernel, a large one too."""
    if find_factory(env):
        return (16,)
    try:
        step_ns = by_id.blueprint(find_spec(env), 1, (), {}).kernel.step_ns
    except NoKernelError:
        return (16,)
    return (64, 4096) if step_ns < 500 else (16, 256) if step_ns < 30_000 else (8,)


def _require_room(env: str, num_envs: int) -> None:
    """All rows exist at once, and each of shmvec's holds a ring of results."""
    rows = sum(contender.name == SHMVEC for contender in _field(num_envs))
    needed = rows * num_envs * Options.ring_size * least_bytes_per_step(env)
    if needed > (available := host.available_memory()):
        raise MemoryError(
            f"Timing {env} with num_envs={num_envs:,} needs more than the "
            f"{figures.size(available)} of memory that is free. Lower -n."
        )


def _field(num_envs: int) -> list[Contender]:
    sweep = [0, *contenders.worker_counts(num_envs, 2 * host.usable_cores())]
    return [
        contenders.ours(),
        *(contenders.ours(num_workers=workers) for workers in sweep),
        *contenders.gymnasium_async(),
        *contenders.gymnasium_sync(),
        *contenders.gymnasium_numpy(),
        *contenders.envpool(num_envs),
    ]


def recommend(results: Sequence[Result]) -> Result | None:
    """The default, unless another of shmvec's settings is clearly faster."""
    default, best = results[0], fastest(result for result in results if result.name == SHMVEC)
    if best and (best.steps_per_second or 0) < _WORTH_A_SETTING * (default.steps_per_second or 0):
        return default
    return best


def _table(env: str, count: int, results: Sequence[Result]) -> str:
    chosen = recommend(results)
    peers = dict.fromkeys(result.name for result in results if result.name != SHMVEC)
    shown = [result for result in results if result.name == SHMVEC]
    shown += filter(None, (at_its_best(results, name) for name in peers))
    backend = f", on the {chosen.backend} backend" if chosen else ""
    lines = [
        f"{env} x {count}{backend}",
        f"  {'':30}{'steps/s':>10}{'p50 step':>11}{'p99 step':>11}{'shmvec is':>11}",
    ]
    for result in shown:
        label = f"  {result.name + ' ' + result.setting:30}"
        if result.steps_per_second is None:
            lines.append(f"{label}  {result.status}: {result.note}")
            continue
        latencies = (result.latency_us.get(rank) for rank in ("p50", "p99"))
        cells = [figures.duration(latency) if latency else "-" for latency in latencies]
        if chosen and chosen.steps_per_second and result.name != SHMVEC:
            cells.append(figures.ratio(chosen.steps_per_second / result.steps_per_second))
        rate = figures.rate(result.steps_per_second)
        lines.append(f"{label}{rate:>10}" + "".join(f"{cell:>11}" for cell in cells))
    if chosen:
        lines.append(f"  Recommended, and used for the ratios: {chosen.setting}")
    return "\n".join(lines)


class _Progress:
    """A line on stderr: rewritten in place on a terminal, and else one line for each stage."""

    def __init__(self, title: str) -> None:
        self._title, self._live = title, sys.stderr.isatty()

    def __enter__(self) -> "_Progress":
        return self

    def __call__(self, text: str) -> None:
        line = f"{self._title}: {text}"
        print(f"\r\x1b[K{line}" if self._live else f"{line}\n", end="", file=sys.stderr, flush=True)

    def __exit__(self, *exception: object) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
