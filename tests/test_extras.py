"""The integrations cost nothing until they are used."""

import subprocess
import sys


def test_integrations_are_imported_lazily_and_name_their_extra():
    program = """
import sys, shmvec
assert not {"ray", "torch", "stable_baselines3", "mujoco", "ale_py"} & set(sys.modules)
assert not {"jax", "tianshou"} & set(sys.modules)
assert not {"pettingzoo", "mpe2", "shmvec.agents"} & set(sys.modules)
assert not hasattr(shmvec, "nothing")
sys.modules["ray"] = sys.modules["stable_baselines3"] = None
sys.modules["jax"] = sys.modules["tianshou"] = None
for name in ("ray", "sb3", "jax", "tianshou"):
    try:
        getattr(shmvec, name)
    except ModuleNotFoundError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    for extra in ("ray", "sb3", "jax", "tianshou"):
        assert f'pip install "shmvec[{extra}]"' in output
