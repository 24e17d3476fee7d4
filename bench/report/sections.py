"""Runs the report's sections. Each gives its rows by label, ready for JSON."""

import contextlib
import dataclasses
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from bench.report import cases
from bench.report.cases import Case
from shmvec.cli.benchmark.contenders import Contender, ours
from shmvec.cli.benchmark.processes import ContenderError, Launcher
from shmvec.cli.benchmark.race import Schedule, race
from shmvec.cli.benchmark.work import Work
from shmvec.options import Options

Row = dict[str, Any]
Jobs = Iterator[tuple[str, Callable[[], Row]]]

_HERE = Path(__file__).parent
_GLANCE = Schedule(rounds=1, seconds=0.005, warm_up_seconds=0.01)
_SCRIPT_SECONDS = 1800
_BY_PATH = ("minigrid", "cluster_rollouts")
_BRIEFLY = "--rounds 1 --seconds 0.01"


@dataclasses.dataclass
class Run:
    launcher: Launcher
    quick: bool

    def section(self, name: str) -> dict[str, Row]:
        rows = {}
        for label, job in SECTIONS[name](self):
            print(f"{name}: {label}", file=sys.stderr, flush=True)
            try:
                rows[label] = job()
            except ContenderError as error:
                rows[label] = {"status": error.status, "note": error.note}
            except Exception as error:  # one row must not cost the others
                rows[label] = {"status": "failed", "note": f"{type(error).__name__}: {error}"}
        return rows

    def shrunk(self, work: Work) -> Work:
        """A quick run is only there to show that everything works."""
        if not self.quick:
            return work
        return dataclasses.replace(work, num_envs=min(work.num_envs, 2 * cases.CORES), warm_up=2)


def _describe(case: Case, results: list[Row]) -> Row:
    work = case.work
    return dict(title=case.title, num_envs=work.num_envs, warm_up=work.warm_up, results=results)


def _races(listed: Callable[[], Iterator[Case]], run: Run) -> Jobs:
    def job(case: Case) -> Row:
        schedule = _GLANCE if run.quick else case.schedule
        results = race(run.launcher, run.shrunk(case.work), case.contenders, schedule)
        return _describe(case, [dataclasses.asdict(result) for result in results])

    for case in listed():
        yield case.label, partial(job, case)


def _footprint(run: Run, contender: Contender, work: Work) -> tuple[float, int]:
    with contextlib.closing(run.launcher.launch(contender, work)) as entrant:
        seconds, _ = entrant.ask("start")
        entrant.ask("warm_up", 2.0)
        entrant.ask("fill_ring", Options.ring_size)
        return seconds, entrant.ask("memory")


def _footprints(run: Run) -> Jobs:
    def job(case: Case) -> Row:
        results = [dict(name=each.name, setting=each.setting) for each in case.contenders]
        samples: list[list[tuple[float, int]]] = [[] for _ in results]
        for _ in range(1 if run.quick else 3):
            for contender, result, own in zip(case.contenders, results, samples, strict=True):
                try:
                    if "status" not in result:
                        own.append(_footprint(run, contender, run.shrunk(case.work)))
                except ContenderError as error:
                    result.update(status=error.status, note=error.note)
        for result, own in zip(results, samples, strict=True):
            if "status" not in result:
                seconds, memory = map(statistics.median, zip(*own, strict=True))
                result.update(start_seconds=seconds, memory=memory)
        return _describe(case, results)

    run.launcher.start_afresh()  # or MuJoCo, say, would count in a CartPole's memory
    for case in cases.footprints():
        yield case.label, partial(job, case)


def _resources(run: Run) -> Jobs:
    def per_env(env: str, few: int, many: int) -> Row:
        many = 2 * few if run.quick else many
        low, high = (_footprint(run, ours(), Work(env, count, 16))[1] for count in (few, many))
        return {"bytes_per_env": (high - low) / (many - few), "between": [few, many]}

    def idle(contender: Contender) -> Row:
        work = Work(cases.CARTPOLE, 64)
        with contextlib.closing(run.launcher.launch(contender, work)) as entrant:
            entrant.ask("start")
            entrant.ask("warm_up", 1.0)
            return {"idle_load": entrant.ask("idle_load", 0.2 if run.quick else 3.0)}

    for env, counts in cases.MEMORY_PER_ENV.items():
        yield env, partial(per_env, env, *counts)
    for backend in ("kernel", "python"):
        yield (
            f"Idle {backend} workers",
            partial(idle, ours(backend=backend, num_workers=cases.CORES)),
        )


def _floors(run: Run) -> Jobs:
    def round_trip(way: str) -> Row:
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/round_trip"
            _output([os.environ.get("CC", "cc"), "-O2", str(_HERE / "round_trip.c"), "-o", program])
            times = [float(_output([program, way, "0.1"])) for _ in range(1 if run.quick else 5)]
        return {"microseconds": statistics.median(times) / 1e3}

    yield from _races(cases.floors, run)
    for way in ("spin", "yield", "futex"):
        yield f"a round trip between two processes, by {way}", partial(round_trip, way)


def _script(name: str, needs: str, options: str, quick_options: str, run: Run) -> Jobs:
    def job() -> Row:
        if importlib.util.find_spec(needs) is None:
            raise ContenderError("missing", f"{needs} is not installed")
        given = (quick_options if run.quick else options).split()
        with tempfile.NamedTemporaryFile() as file:
            _output([sys.executable, str(_HERE.parent / name), *given, "--json", file.name])
            return {"output": json.loads(Path(file.name).read_text())}

    yield name, job


def _printed(name: str, needs: str, options: str, quick_options: str, run: Run) -> Jobs:
    """Of a script whose output goes onto the page as it is."""

    def job() -> Row:
        if importlib.util.find_spec(needs) is None:
            raise ContenderError("missing", f"{needs} is not installed")
        given = (quick_options if run.quick else options).split()
        script = [str(_HERE.parent / f"{name}.py")] if name in _BY_PATH else ["-m", f"bench.{name}"]
        command = [sys.executable, "-W", "ignore", *script, *given]
        return {"printed": _output(command, may_miss=True).strip().splitlines()}

    yield name, job


def _output(command: list[str], may_miss: bool = False) -> str:
    """A script that `may_miss` a target then ends with the status 1, and no traceback."""
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            output, errors = child.communicate(timeout=_SCRIPT_SECONDS)
        except subprocess.TimeoutExpired:
            for process in (*child.children(recursive=True), child):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            raise ContenderError("failed", f"no end after {_SCRIPT_SECONDS} s") from None
    has_missed = may_miss and child.returncode == 1 and "Traceback" not in errors
    if child.returncode and not has_missed:
        raise ContenderError("failed", errors.strip().rpartition("\n")[2])
    return output


PRINTED = {
    "runs": ("stable_baselines3", "--rounds 2", "--rounds 1 --only Pendulums"),
    "wrappers": ("gymnasium", "--rounds 5 --seconds 0.3", _BRIEFLY),
    "own_envs": ("popgym", "", "--steps 10 --seconds 0.01 popgym"),
    "mujoco": ("mujoco", "--rounds 5 --seconds 0.15", _BRIEFLY),
    "atari": ("ale_py", "--rounds 5 --seconds 0.5", _BRIEFLY),
    "minigrid": ("minigrid", "--rounds 5 --seconds 0.2", _BRIEFLY),
    "agents": ("supersuit", "", _BRIEFLY),
    "rollouts": ("gymnasium", "", _BRIEFLY),
    "scan": ("jax", "", "--rounds 1"),
    "cluster_rollouts": ("ray", "--rounds 7", "--rounds 1"),
}
"""The scripts in bench/ that write their own tables: what each needs, and its options."""

SECTIONS: dict[str, Callable[[Run], Jobs]] = {
    "kernels": partial(_races, cases.kernels),
    "python": partial(_races, cases.python),
    "rendering": partial(_races, cases.rendering),
    "workers": partial(_races, cases.workers),
    "footprints": _footprints,
    "resources": _resources,
    "floors": _floors,
    "latency": partial(_races, cases.latency),
    "scaling": partial(_races, cases.scaling),
    "training": partial(
        _script,
        "training.py",
        "stable_baselines3",
        "--rounds 3 --rollouts 1 --seconds 0.7",
        "--rounds 1 --rollouts 1 --seconds 0.1",
    ),
    "cluster": partial(
        _script,
        "cluster.py",
        "ray",
        "--rounds 3 --seconds 0.15",
        "--rounds 1 --seconds 0.01 --only CartPole-v1",
    ),
    **{name: partial(_printed, name, *how) for name, how in PRINTED.items()},
}
