"""`shmvec new` writes a kernel that works, and `shmvec check` catches each fault it names."""

import shlex
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

import shmvec
from shmvec.cli import check, main

pytestmark = pytest.mark.usefixtures("own_registry")

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture
def run_check(tmp_path, capsys, monkeypatch):
    """Checks an example, after some edits. Gives the status and what was printed."""
    monkeypatch.setattr(check, "_TIMED_SECONDS", 0.01)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delitem(sys.modules, "thermostat", raising=False)

    def run(edits, *arguments, example="thermostat.c"):
        text = (EXAMPLES / example).read_text()
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "room.c").write_text(text)
        status = main(["check", str(tmp_path / "room.c"), "--steps", "60", *arguments])
        return status, "".join(capsys.readouterr())

    return run


def test_the_scaffold_is_short_and_passes_its_test_and_the_check(tmp_path, capsys):
    folder = tmp_path / "grid-walk"
    assert main(["new", str(folder)]) == 0
    assert 'register("GridWalk-v0"' in capsys.readouterr().out
    assert len((folder / "grid_walk.c").read_text().splitlines()) < 80
    assert '"GridWalk-v0" = "grid_walk:register"' in (folder / "pyproject.toml").read_text()
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, check=True)
    assert main(["check", str(folder / "grid_walk.c"), "--steps", "120"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ok"] * 6


@pytest.mark.parametrize(
    ("name", "message"),
    [("2048", "cannot name"), ("random", "taken"), ("cart_pole", "taken"), ("mine", "exists")],
)
def test_new_refuses_a_bad_name_and_overwrites_nothing(name, message, tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/mine.c").write_text("my work")
    assert main(["new", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["my work"]


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("numpy", "site-packages/numpy"),
        ("shmvec", "/shmvec"),
        ("threadpoolctl", "threadpoolctl.py"),
        ("pytest-timeout", "pytest_timeout"),
        ("pygame-ce", "the installed project pygame"),
        ("maze", "maze.py"),
        ("my_room", "The id MyRoom-v0"),
    ],
)
def test_new_hides_and_replaces_nothing_that_is_there(name, owner, tmp_path, capsys):
    (tmp_path / "maze.py").touch()
    gymnasium.register("MyRoom-v0", "somewhere:Room")
    assert main(["new", str(tmp_path / name)]) == 2
    assert owner in capsys.readouterr().err
    assert not (tmp_path / name).exists()


def test_new_fills_an_empty_folder_and_prints_commands_that_work(tmp_path, capsys, monkeypatch):
    folder = tmp_path / 'my "own" \\new envs' / "corridor"
    folder.mkdir(parents=True)
    monkeypatch.syspath_prepend(folder.parent)  # as under `python -m shmvec`, there
    assert main(["new", str(folder)]) == 0
    command, _, registering, _ = map(str.strip, capsys.readouterr().out.splitlines()[-4:])
    assert shlex.split(command) == ["shmvec", "check", str(folder / "corridor.c")]
    exec(registering)
    assert "Corridor-v0" in shmvec.list_kernels()


def test_the_tutorials_port_equals_its_python_original(run_check):
    status, printed = run_check({}, "--against", "thermostat:PyThermostat-v0")
    assert status == 0
    assert "equal bit for bit over 1,260 steps" in printed


def test_check_shows_the_first_step_and_field_that_differ_from_python(run_check):
    edit = {"0.1 * heater": "(room->energy < 9 ? 0.1 : 0.10000001) * heater"}
    status, printed = run_check(edit, "--against", "thermostat:PyThermostat-v0")
    assert (status, printed.count("FAILED")) == (1, 1)
    assert "FAILED   against thermostat:PyThermostat-v0:\n         at step " in printed
    assert ": reward[" in printed


def test_check_catches_an_overrun_a_stale_state_a_global_and_a_wrong_space(run_check):
    edits = {
        "room->energy = 0;": "((volatile char *)env->info)[sizeof(Info)] |= 0;",
        "room->energy += heater;": "static int calls; room->energy += ++calls;",
        ".high = 50": ".high = 16",
    }
    status, printed = run_check(edits)
    assert status == 1
    for name in ("memory errors", "spaces", "determinism", "worker count", "snapshots"):
        assert f"FAILED   {name}" in printed
    assert "heap-buffer-overflow" in printed
    assert "Does `reset` set all" in printed


@pytest.mark.slow
def test_check_catches_a_pointer_in_the_state(run_check):
    edits = {
        "double inside, outside;": "double inside, outside; const double *weather;",
        "room->energy = 0;": "room->energy = 0; room->weather = outside;",
        "0.75 * heater": "0.75 * heater + *room->weather * 1e-3",
    }
    status, printed = run_check(edits)
    assert (status, printed.count("FAILED")) == (1, 1)
    assert "FAILED   snapshots" in printed


@pytest.mark.slow
def test_check_passes_a_kernel_that_draws(run_check):
    status, printed = run_check({}, example="trail.c")
    assert (status, printed.count("ok       frames")) == (0, 1)


@pytest.mark.parametrize(
    ("fault", "finding", "advice"),
    [
        (
            "if (!scenery->visited[0]) ((volatile uint8_t *)canvas->pixels)[40 * canvas->stride];",
            "heap-buffer-overflow",
            "paint every pixel",
        ),
        (
            "shmvec_random(env->rng); shmvec_clear(canvas, 0);"
            "shmvec_draw_polygon(canvas, 0, (shmvec_point[3]){{1, 1}}, 4);",
            "stack-buffer-overflow",
            "must not change an episode",
        ),
    ],
)
@pytest.mark.slow
def test_check_catches_faults_in_draw(fault, finding, advice, run_check, monkeypatch):
    monkeypatch.setattr(check, "_snapshots", lambda subject: "not the subject here")
    status, printed = run_check({"shmvec_clear(canvas, 0xffffff);": fault}, example="trail.c")
    assert (status, printed.count("FAILED")) == (1, 2)
    assert finding in printed
    assert advice in printed


@pytest.mark.parametrize(
    ("edits", "arguments", "message"),
    [
        ({"+= heater": "+= heatre"}, [], "heatre"),
        ({}, ["--kwargs", '{"target": 99}'], "`target` must be from"),
        ({}, ["--against", "Absent-v0"], "Absent"),
        ({}, ["--num-envs", str(10**12)], "num_envs"),
        ({}, ["--steps", str(10**15)], "Lower --steps"),
    ],
)
def test_check_reports_what_keeps_it_from_starting(edits, arguments, message, run_check):
    status, printed = run_check(edits, *arguments)
    assert status == 2
    assert message in printed
    assert "ok  " not in printed
