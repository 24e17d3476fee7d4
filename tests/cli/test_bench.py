import itertools
import json
import os
import signal
import subprocess
import sys
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
import pytest

from shmvec.cli import bench, main
from shmvec.cli.benchmark import contenders, figures
from shmvec.cli.benchmark.contenders import Contender
from shmvec.cli.benchmark.processes import Launcher
from shmvec.cli.benchmark.race import Result, Schedule, race
from shmvec.cli.benchmark.work import Work
from tests.cli import bench_envs
from tests.faults.tools import PATIENCE, await_end, eventually

pytestmark = pytest.mark.slow

ENVS = bench_envs.__name__
BRIEF = ("--seconds", "0.1")


@pytest.fixture(autouse=True)
def without_envpool(monkeypatch):
    """It takes seconds to import, so a peer that is not installed stands in for it."""
    absent = Contender("EnvPool", "", "not_installed_anywhere", print)
    monkeypatch.setattr(contenders, "envpool", lambda num_envs: [absent])


def test_the_table_has_every_peer_and_a_recommendation(capsys):
    assert main(["bench", "CartPole-v1", "-n", "2", *BRIEF]) == 0
    printed, progress = capsys.readouterr()
    assert "CartPole-v1 x 2, on the kernel backend" in printed
    for peer in ("AsyncVectorEnv", "SyncVectorEnv", "Gymnasium NumPy"):
        assert next(line for line in printed.splitlines() if peer in line).endswith(figures.TIMES)
    assert "missing: not installed" in printed
    assert "Recommended" in printed
    assert "round 5 of 5" in progress


def test_a_factory_is_swept_and_its_json_fits_the_envs_known_cost(capfd):
    assert main(["bench", f"{ENVS}:Napping", "-n", "2", "--json", *BRIEF]) == 0
    (run,) = json.loads(capfd.readouterr().out)["runs"]
    ours = {row["setting"]: row for row in run["results"] if row["name"] == "shmvec"}
    assert list(ours) == ["default", "num_workers=0", "num_workers=1", "num_workers=2"]
    assert run["recommended"] in ours
    assert {row["backend"] for row in ours.values()} == {"python"}
    in_turn = ours["num_workers=0"]  # two naps of 2 ms a step
    assert 0 < in_turn["steps_per_second"] < 500
    assert in_turn["latency_us"]["p50"] > 4000
    assert "p99" not in in_turn["latency_us"]  # too few calls for one


def test_an_env_that_cannot_step_fails_the_command_with_its_error(capsys):
    assert main(["bench", f"{ENVS}:Broken", "-n", "1", *BRIEF]) == 1
    assert "did not run: RuntimeError: the wheels came off" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("CartPol-v1", "Did you mean: `CartPole`"),
        ("no_such_module:make", "No module named 'no_such_module'"),
        ("envs/maze.py:make", "neither an env id nor `module:factory`"),
        (f"{ENVS}:", "neither an env id nor `module:factory`"),
        (f"{ENVS}:nothing", "has no 'nothing'"),
        (f"{ENVS}:not_a_function", "must be a function that makes an env, not 3"),
        (f"{ENVS}:raises", "raised KeyError: 'no map'"),
        ("builtins:dict", "must return a gymnasium.Env, not {}"),
    ],
)
def test_a_bad_env_is_refused_with_the_cause(env, cause, capsys):
    assert main(["bench", env]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "option", ["-n=0", "-n=1.5", "--seconds=nan", "--seconds=0", "--timeout=x"]
)
def test_a_bad_number_is_refused(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "CartPole-v1", option])
    assert "must be a" in capsys.readouterr().err


@pytest.mark.parametrize("env", ["CartPole-v1", "Blackjack-v1", f"{ENVS}:Napping"])
@pytest.mark.parametrize("count", [10**11, 10**30])
def test_a_size_beyond_the_memory_is_refused_before_any_row_starts(env, count, capsys, monkeypatch):
    monkeypatch.setattr(bench, "Launcher", None)
    assert main(["bench", env, "-n", "2", "-n", str(count)]) == 2
    assert f"num_envs={count:,} needs more than" in capsys.readouterr().err


def test_a_row_refuses_a_size_before_its_actions_are_drawn():
    field = [contenders.ours(), *contenders.gymnasium_sync()]
    with Launcher(PATIENCE) as launcher:
        ours, peer = race(launcher, Work("CartPole-v1", 10**12), field, Schedule(1, 0, 0))
    assert ours.note.startswith("MemoryError")
    assert "num_envs" in ours.note
    assert peer.status == "skipped"


@pytest.mark.parametrize(
    ("default", "other", "expected"),
    [(100, 105, "default"), (100, 120, "num_workers=1"), (None, 5, "num_workers=1")],
)
def test_a_setting_is_recommended_only_if_clearly_faster(default, other, expected):
    results = [
        Result("shmvec", "default", steps_per_second=default),
        Result("shmvec", "num_workers=1", steps_per_second=other),
        Result("EnvPool", "num_threads=1", steps_per_second=1000),
    ]
    assert bench.recommend(results).setting == expected


def run_standins(folder, *names):
    field = [
        Contender(name, "", "numpy", partial(bench_envs.Standin, folder, name)) for name in names
    ]
    with Launcher(PATIENCE) as launcher:
        results = race(launcher, Work("CartPole-v1", 8, warm_up=2), field, Schedule(3, 0.03, 9))
    logs = {name: (folder / name).read_text().splitlines() for name in names}
    return results, {name: [line.split() for line in log] for name, log in logs.items()}


def test_contenders_get_the_same_actions_in_turns_while_the_others_are_frozen(tmp_path):
    _, logs = run_standins(tmp_path, "spinner", "steady")
    steps = {name: [line[2:] for line in log if line[2:]] for name, log in logs.items()}
    assert all(a == b for a, b in zip(*steps.values(), strict=False))
    assert len({tuple(step) for step in steps["steady"]}) > 2
    assert len(steps["spinner"]) < len(logs["spinner"])  # its worker did run
    events = sorted((float(line[1]), name) for name, log in logs.items() for line in log)
    turns = [name for name, _ in itertools.groupby(name for _, name in events)]
    # Warm-ups, then three rounds, of which the second runs backwards. The spinner is thawed to end.
    assert turns[:6] == ["spinner", "steady"] * 3
    assert turns[6:] in ([], ["spinner"])


def test_a_failure_costs_one_row_and_leaves_no_process(tmp_path, monkeypatch):
    def poll(connection, timeout):
        """The timeout passes at once for the contender that hangs, and in time for the others."""
        assert timeout == PATIENCE
        eventually(lambda: real_poll(connection) or (hangs.stat().st_size and not timed_out))
        if real_poll(connection):
            return True
        timed_out.append(connection)
        return False

    hangs, real_poll, timed_out = tmp_path / "hangs", Connection.poll, []
    hangs.touch()
    monkeypatch.setattr(Connection, "poll", poll)
    results, logs = run_standins(tmp_path, "raises", "dies", "hangs", "spinner")
    assert [(result.status, result.note) for result in results] == [
        ("failed", "RuntimeError: out of luck"),
        ("failed", "its process died"),
        ("failed", "no answer in 60 s"),
        ("ok", ""),
    ]
    assert results[-1].steps_per_second == sorted(results[-1].rounds)[1]
    pids = {int(line[0]) for log in logs.values() for line in log}
    assert len(pids) == 3
    await_end(pids)


@pytest.mark.parametrize("kill", [pytest.param(os.kill, marks=pytest.mark.slow), os.killpg])
def test_a_command_that_is_killed_leaves_no_process_though_an_env_hangs(kill, tmp_path):
    command = subprocess.Popen(
        [sys.executable, "-m", "shmvec", "bench", f"{ENVS}:Hanging", "-n", "1"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "HANGING": str(tmp_path / "hanging")},
        start_new_session=True,
    )
    try:
        eventually((tmp_path / "hanging").exists, "the env to hang")
        family = psutil.Process(command.pid).children(recursive=True)
    finally:
        kill(command.pid, signal.SIGTERM)
        command.wait()
    assert len(family) >= 3  # the template, the contender and its worker
    await_end([each.pid for each in family])


def test_the_working_directory_hides_no_package(tmp_path, monkeypatch):
    """As a checkout would, whose `shmvec` has no compiled part."""
    (tmp_path / "shmvec.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    with Launcher(PATIENCE) as launcher:
        (result,) = race(launcher, Work("CartPole-v1", 1), [contenders.ours()], Schedule(1, 0, 0))
    assert (result.status, result.note) == ("ok", "")


def test_figures_have_three_digits_and_a_unit():
    assert [figures.rate(x) for x in (12.34, 999.7, 14_260_000)] == ["12.3", "1 k", "14.3 M"]
    assert figures.duration(1500) == "1.5 ms"
    assert figures.size(16 * 1024) == "16 KiB"
    assert figures.digits(3194) == "3,190"
