"""Users' kernels with several agents, `shmvec new --agents` and `shmvec check`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import shmvec
from shmvec.cli import check, main
from shmvec.oracle import assert_same
from shmvec.pettingzoo import make_vec

pytestmark = pytest.mark.usefixtures("own_registry")
TEAMS = Path(__file__).with_name("teams.c")
AGAINST = ["--against", "tests.agents.envs:Race", "--steps", "70", "--num-envs", "8"]


@pytest.fixture
def scaffold(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(check, "_TIMED_SECONDS", 0.01)
    assert main(["new", "--agents", str(tmp_path / "race")]) == 0
    assert "shmvec.pettingzoo.make_vec" in capsys.readouterr().out
    return tmp_path / "race/race.c"


@pytest.mark.slow
def test_the_scaffold_passes_its_test_and_equals_its_python_env(scaffold, capsys):
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=scaffold.parent, check=True)
    assert main(["check", str(scaffold), *AGAINST]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ok"] * 7


@pytest.mark.slow
def test_the_check_names_the_agent_that_differs(scaffold, capsys, monkeypatch):
    for slow in ("_memory", "_snapshots"):
        monkeypatch.setattr(check, slow, lambda subject: "left out")
    assert main(["check", str(scaffold), *AGAINST]) == 0
    shmvec.kernels.user.registry.registered.clear()
    text = scaffold.read_text().replace(": -0.01", ": i == 1 ? -0.02 : -0.01")
    scaffold.write_text(text.replace(".high = 1)", ".high = 0.5)"))
    assert main(["check", str(scaffold), *AGAINST]) == 1
    assert "of env 0 observes" in capsys.readouterr().out
    scaffold.write_text(text)
    shmvec.kernels.user.registry.registered.clear()
    assert main(["check", str(scaffold), *AGAINST]) == 1
    assert "at step 1: rewards['walker_1'][0] is -0.02" in capsys.readouterr().out


@pytest.mark.parametrize("mode", AutoresetMode)
def test_teams_late_joiners_the_time_limit_and_the_state(mode):
    shmvec.register("Teams-v0", TEAMS)
    with make_vec("Teams-v0", 3, autoreset_mode=mode, final_obs="dense") as envs:
        assert envs.possible_agents == ["wolf_0", "wolf_1", "hare_0"]
        assert envs.single_action_space("hare_0").shape == (2,)
        actions = {"wolf_0": [0] * 3, "wolf_1": [1, 0, 0], "hare_0": np.ones((3, 2))}
        obs, _ = envs.reset(seed=0)
        assert not envs.present["hare_0"].any() and not obs["hare_0"]["ears"].any()

        obs, rewards, terminations, _, _ = envs.step(actions)  # the hare joins, and a wolf leaves
        assert obs["hare_0"]["ears"].tolist() == [[7, 7]] * 3 and not rewards["hare_0"].any()
        assert terminations["wolf_1"].tolist() == [True, False, False]
        snapshot = envs.get_state()

        obs, rewards, _, truncations, infos = result = envs.step(actions)
        assert envs.ended.all() and rewards["hare_0"].tolist() == [2] * 3
        assert truncations["wolf_1"].tolist() == [False, True, True]
        same_step = mode is AutoresetMode.SAME_STEP
        last = infos["wolf_1"]["final_obs"] if same_step else obs["wolf_1"]
        assert last.tolist() == [0, 2, 2]
        assert envs.state().tolist() == [[0 if same_step else 2]] * 3

        envs.set_state(snapshot)
        assert envs.acting["wolf_1"].tolist() == [False, True, True]
        assert_same(envs.step(actions), result)


def test_a_bad_action_names_its_agent_and_env():
    shmvec.register("Teams-v0", TEAMS)
    with make_vec("Teams-v0", 2) as envs:
        envs.reset()
        with pytest.raises(ValueError, match="'wolf_1' in env 1 is 2, which is not in Discrete"):
            envs.step({"wolf_0": [0, 0], "wolf_1": [0, 2], "hare_0": np.ones((2, 2))})
        assert not envs.state().any()


def test_each_constructor_names_the_other():
    shmvec.register("Teams-v0", TEAMS)
    for make in (shmvec.make_vec, shmvec.make):
        with pytest.raises(TypeError, match=r"shmvec\.pettingzoo\.make_vec"):
            make("Teams-v0")
    shmvec.register("Room-v0", Path(__file__).parents[2] / "docs/examples/thermostat.c")
    for id in ("Room-v0", "CartPole-v1"):
        with pytest.raises(TypeError, match=r"Use shmvec\.make_vec"):
            make_vec(id)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("agents[3]", "agents[4]", "`agents` has 4 elements, and the teams have 3 agents"),
        ('"hare.ears"', '"rabbit.ears"', "must be `state` or begin with the name of a team"),
        ("(Action, hare, .shape = {1, 2}", "(Action, hare, .shape = {2}", "team `hare` must be"),
        ('"wolf.hunger"', '"hare.hunger"', "`hare.hunger` needs a .name"),
    ],
)
def test_an_inconsistent_declaration_is_refused(old, new, message, tmp_path):
    assert old in TEAMS.read_text()
    (tmp_path / "teams.c").write_text(TEAMS.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        shmvec.register("Teams-v0", tmp_path / "teams.c")
