"""The pages and examples that need torch, SB3 or Ray."""

import contextlib
import re
import subprocess
import sys

import pytest

from bench import loopback
from tests.test_docs import ROOT, code_of, pages_with_code, run_page


@contextlib.contextmanager
def cluster_to_join(monkeypatch):
    """A program that is started meanwhile joins it, and so starts no Ray of its own."""
    with loopback.cluster(2, 2) as nodes, monkeypatch.context() as patch:
        patch.setenv("RAY_ADDRESS", nodes.address)
        yield


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "docs/examples" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", pages_with_code(extras=True), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    with (
        cluster_to_join(monkeypatch)
        if re.search(r"\bray\b", code_of(page))
        else contextlib.nullcontext()
    ):
        run_page(page, tmp_path)


@pytest.mark.parametrize("id", ["CartPole-v1", "LunarLander-v3"])
def test_the_compact_ppo_solves_its_envs_and_draws_a_curve(id, tmp_path):
    curve = tmp_path / "curve.png"
    assert f"Solved {id}" in run_example("ppo.py", id, "--steps=3000000", f"--curve={curve}")
    assert curve.read_bytes().startswith(b"\x89PNG")


def test_ppo_on_a_cluster_trains_and_draws_a_curve(tmp_path, monkeypatch):
    curve = tmp_path / "curve.png"
    with cluster_to_join(monkeypatch):
        output = run_example("cluster_ppo.py", "--steps=81920", f"--curve={curve}")
    assert "LunarLander-v3 in 81,920 steps" in output
    assert curve.read_bytes().startswith(b"\x89PNG")


def test_the_zoo_trains_on_the_kernel_and_keeps_its_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # it imports the hub's client
    run_example("zoo.py", "--algo=ppo", "--env=CartPole-v1", "-n256", f"--log-folder={tmp_path}")
    assert (tmp_path / "ppo/CartPole-v1_1/CartPole-v1.zip").exists()
    assert len((tmp_path / "ppo/CartPole-v1_1/0.monitor.csv").read_text().splitlines()) >= 2


def test_the_sb3_example_trains_on_the_kernel():
    output = run_example("sb3_lunar_lander.py", "--steps=1")
    assert "stock LunarLander-v3" in output
    assert "Mean return" in output


@pytest.mark.skipif(sys.version_info < (3, 11), reason="mpe2 needs Python 3.11")
def test_one_policy_for_all_agents_learns_to_spread():
    output = run_example("ppo_agents.py", "--goal=-19", "--steps=600000")
    assert "stock mpe/simple_spread_v4" in output and "Reached" in output
