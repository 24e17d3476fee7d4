"""The performance page says what was measured: no more, no less."""

import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import shmvec
from bench.report import cases, envs, sections, tables
from bench.report.record import Record
from bench.report.targets import targets
from shmvec.cli.benchmark import figures
from shmvec.cli.benchmark.race import Result

DOCS = Path(__file__).parents[2] / "docs"
PENDULUM = cases.label("Pendulum-v1", 4096)


def recorded(folder, label, *results):
    rows = {label: {"warm_up": 0, "results": [dataclasses.asdict(each) for each in results]}}
    section = {"quick": False, "machine": figures.machine(), "rows": rows}
    Record(folder / "results.json").store("kernels", section)
    return Record(folder / "results.json")


def timed(name, setting, rate):
    return Result(name, setting, steps_per_second=rate)


def table(name, record):
    return tables.fill(f"<!-- table {name} -->\nstale\n<!-- end -->", record)


def target(record, work):
    return next(each for each in targets(record) if each.work == work)


@pytest.mark.parametrize(("rate", "met"), [(500, True), (499, False)])
def test_a_target_sets_our_default_against_the_peers_best_setting(tmp_path, rate, met):
    ours = timed("shmvec", "default", rate), timed("shmvec", "num_workers=1", 9000)
    peer = timed("EnvPool", "num_threads=1", 10), timed("EnvPool", "num_threads=2", 20)
    found = target(recorded(tmp_path, PENDULUM, *ours, *peer), PENDULUM)
    assert (found.value, found.met) == (rate / 20, met)


def test_a_missing_peer_is_shown_and_wins_us_no_target(tmp_path):
    label = cases.label("CartPole-v1", 8)
    absent = Result("EnvPool", "num_threads=1", "missing", "not installed")
    results = timed("shmvec", "default", 1e6), timed("SyncVectorEnv", "", 1), absent
    record = recorded(tmp_path, label, *results)
    assert target(record, label).met is None
    assert "| missing |" in table("kernels", record)
    assert "| Missing | EnvPool: not installed |" in table("setup", record)


def test_every_loss_is_listed_and_no_win(tmp_path):
    ours = timed("shmvec", "default", 30), timed("shmvec", "num_workers=1", 10)
    record = recorded(tmp_path, PENDULUM, *ours, timed("EnvPool", "num_threads=2", 20))
    assert table("losses", record).splitlines()[3:-1] == [
        f"| {PENDULUM} | rate | num_workers=1 | EnvPool, num_threads=2 | 10 | 20 |"
    ]


def test_every_speed_target_has_a_case_that_measures_it(tmp_path):
    record = Record(tmp_path / "results.json")
    for name in ("kernels", "python", "rendering", "workers"):
        rows = {
            case.label: {"results": [vars(timed(c.name, c.setting, 1)) for c in case.contenders]}
            for case in getattr(cases, name)()
        }
        record.store(name, {"machine": figures.machine(), "rows": rows})
    unmeasured = [each.work for each in targets(record) if each.value is None]
    assert [work for work in unmeasured if "memory" not in work and "Idle" not in work] == []


def test_storing_a_section_keeps_the_others(tmp_path):
    recorded(tmp_path, PENDULUM, timed("shmvec", "default", 7)).store("floors", {"rows": {}})
    assert Record(tmp_path / "results.json").results("kernels", PENDULUM)[0].steps_per_second == 7


def test_a_row_that_fails_does_not_lose_the_next(monkeypatch):
    jobs = [("bad", lambda: 1 / 0), ("good", lambda: {"microseconds": 2})]
    monkeypatch.setitem(sections.SECTIONS, "floors", lambda run: jobs)
    assert sections.Run(None, quick=True).section("floors") == {
        "bad": {"status": "failed", "note": "ZeroDivisionError: division by zero"},
        "good": {"microseconds": 2},
    }


def test_the_pages_tables_are_those_of_the_stored_results():
    page = (DOCS / "performance.md").read_text("utf-8")
    assert tables.fill(page, Record(DOCS / "performance" / "results.json")) == page
    assert [name for name in tables.TABLES if f"<!-- table {name} -->" not in page] == []


def test_the_batched_landing_heuristic_is_gymnasiums():
    from gymnasium.envs.box2d.lunar_lander import heuristic

    discrete = SimpleNamespace(unwrapped=SimpleNamespace(continuous=False))
    touched = False
    with shmvec.make_vec("LunarLander-v3", 8) as landers:
        obs, _ = landers.reset(seed=0)
        for _ in range(300):
            actions = envs.landing(obs)
            assert actions.tolist() == [heuristic(discrete, each) for each in obs]
            obs = landers.step(actions)[0]
            touched |= np.any(obs[:, 6:])
    assert touched
