"""The caller is killed, or ends without `close`."""

import signal
from pathlib import Path

import pytest

from tests.faults import tools, trap
from tests.faults.marks import slow
from tests.faults.tools import Program, await_end, runs, within


@pytest.mark.parametrize("how", ["kernel", "fork", slow("spawn"), slow("forkserver")])
def test_no_worker_or_file_outlives_a_killed_caller(how):
    """One worker is stuck in an env, one is stopped and one idle, and the caller has forked."""
    with Program("hang", how, 3, "fork") as program:
        *workers, child = program.pids()
        tools.await_stuck(workers[2])
        tools.stop(workers[0])
        for pid in (program.process.pid, *workers):
            mapped = Path(f"/proc/{pid}/maps").read_text().splitlines()
            assert all("/memfd:" in line for line in mapped if " rw-s " in line)
        with within(2):
            program.process.kill()
            await_end(workers)
        assert runs(child)
        tools.kill(child)
        assert program.finish() == (-signal.SIGKILL, "")


def test_an_orphaned_worker_closes_its_envs_after_the_step_that_it_was_in(tmp_path):
    with Program("orphan_in_a_step", tmp_path / "closed") as program:
        assert program.finish() == (-signal.SIGKILL, "")
    assert (tmp_path / "closed").exists()


@pytest.mark.parametrize(
    ("how", "ending"),
    [
        ("kernel", "return"),
        slow("kernel", "raise"),
        slow("kernel", "daemon thread"),
        ("fork", "return"),
        ("fork", "raise"),
        ("fork", "daemon thread"),
        slow("forkserver", "return"),
    ],
)
def test_a_program_that_does_not_close_exits_promptly(how, ending):
    """It raises while an env hangs, or ends while a daemon thread steps. No worker is daemonic."""
    with Program("end_without_close", how, ending) as program:
        workers = program.pids()
        with within(2):
            code, errors = program.finish()
            await_end(workers)
    assert code == (ending == "raise")
    assert "Restarting" not in errors and "WorkerDiedError" not in errors
    assert errors == "" or ending != "return"


def test_results_that_outlive_the_modules_print_nothing_at_exit(backend):
    tools.run("keep_results_to_the_end", backend)


def test_dropping_the_last_reference_ends_the_workers(backend):
    envs = trap.make(backend)
    obs, _ = envs.reset(seed=0)
    envs.step(trap.orders())
    pids, expected = envs.worker_pids, obs.copy()
    del envs
    assert not any(map(tools.status, pids))
    assert (obs == expected).all()
