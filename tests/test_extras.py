"""The integrations cost nothing until they are used."""

import subprocess
import sys


def test_integrations_are_imported_lazily_and_name_their_extra():
    program = """
import sys, shmvec
assert not {"ray", "torch", "stable_baselines3", "mujoco", "ale_py"} & set(sys.modules)
assert not {"pettingzoo", "mpe2", "shmvec.agents"} & set(sys.modules)
assert not hasattr(shmvec, "nothing")
sys.modules["ray"] = sys.modules["stable_baselines3"] = None
for name in ("ray", "sb3"):
    try:
        getattr(shmvec, name)
    except ModuleNotFoundError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert 'pip install "shmvec[ray]"' in output
    assert 'pip install "shmvec[sb3]"' in output
