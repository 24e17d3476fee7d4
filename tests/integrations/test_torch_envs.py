"""Python envs that use torch themselves, in workers forked from a caller that does too."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec

import shmvec
from tests.backends.python.envs import Scripted


class Learned(Scripted):
    def reset(self, *, seed=None, options=None):
        if options:
            torch.set_num_threads(options["threads"])
        total = (torch.ones(400, 400) @ torch.ones(400, 400)).tanh().sum()
        return np.float32([total / 160_000, torch.rand(1).item()]), {}


LEARNED = EnvSpec("Learned-v0", Learned, disable_env_checker=True)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("options", [None, {"threads": 2}])
def test_an_env_can_use_torch_after_the_caller_has_used_its_threads(request, count, options):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    Learned().reset(options={"threads": 2})
    with shmvec.make_vec(LEARNED, count, start_method="fork") as envs:
        envs.reset_async(options=options)
        assert envs.reset_wait(timeout=20)[0][:, 0].tolist() == [1] * count
    assert torch.get_num_threads() == 2
    assert Learned().reset()[0][0] == 1


def test_torchs_generator_differs_between_workers_and_follows_the_callers_seed():
    def draws(seed):
        torch.manual_seed(seed)
        with shmvec.make_vec(LEARNED, 2, num_workers=2) as envs:
            return envs.reset()[0][:, 1].tolist()

    assert draws(0) == draws(0)
    assert len({*draws(0), *draws(1)}) == 4


def test_clones_of_torchs_generator_are_warned_of():
    with (
        shmvec.AsyncVectorEnv([Learned] * 2, context="fork") as envs,
        pytest.warns(UserWarning, match="same random numbers from `torch.default_generator`"),
    ):
        envs.reset()
