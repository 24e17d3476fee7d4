"""`shmvec explain`."""

import pytest

from shmvec.cli import main

PROGRAM = """
import gymnasium, numpy as np

class Noisy(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + np.random.rand()

class Chatty(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        if result[3]:
            print("The time is up.")
        return result

def noisy():
    return Noisy(gymnasium.make("Pendulum-v1"))

def chatty():
    return Chatty(gymnasium.make("Pendulum-v1"))

if __name__ == "__main__":
    raise SystemExit("The training has been started.")
"""


@pytest.fixture
def explain(tmp_path, capsys, monkeypatch):
    (tmp_path / "my envs.py").write_text(PROGRAM)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda *arguments: (main(["explain", *arguments]), "".join(capsys.readouterr()))


def test_a_stock_env_runs_in_c(explain):
    assert explain("CartPole-v1") == (0, "Runs in C. The factories build a stock CartPole-v1.\n")


def test_a_refusal_has_the_file_the_line_and_a_hint(explain):
    status, said = explain("my envs.py:noisy")
    assert status == 1
    assert "Runs in Python. my envs.py, line " in said and "Draw from `self.np_random`" in said


def test_a_path_that_leaves_c_is_counted(explain):
    status, said = explain("my envs.py:chatty")
    assert status == 0
    assert "Chatty, TimeLimit" in said and "      4  my envs.py, line 12: " in said
    assert "shmvec_translated" in explain("my envs.py:chatty", "--c")[1]


@pytest.mark.parametrize(
    ("target", "text"),
    [("Nothing-v0", "doesn't exist"), ("my envs.py:np", "no function"), ("no.py:f", "no.py")],
)
def test_a_bad_target_is_named(explain, target, text):
    status, said = explain(target)
    assert status == 2 and text in said
