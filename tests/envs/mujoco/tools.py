"""Factories and model files for the MuJoCo tests."""

from pathlib import Path

import gymnasium

import shmvec
from shmvec.oracle import Oracle, compare

ASSETS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"


def edited(name, *changes, to="edited.xml"):
    """The path of a stock model with some of its text replaced."""
    text = (ASSETS / name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    Path(to).write_text(text)
    return str(Path(to).absolute())


def factory(id, change=None, **kwargs):
    def make():
        env = gymnasium.make(id, **{"max_episode_steps": 12, **kwargs})
        if change:
            change(env.unwrapped)
        return env

    return make


def agree(factories, backend="kernel", reason="", steps=16, **options):
    with shmvec.AsyncVectorEnv(factories, **{"num_workers": 0, **options}) as envs:
        assert envs.backend == backend and reason in envs.backend_reason, envs.backend_reason
        tally = compare(envs, Oracle(factories), steps=steps)
        assert envs.backend == backend
        return tally
