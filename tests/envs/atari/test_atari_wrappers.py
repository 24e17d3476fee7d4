"""Wrappers over the Atari kernel. Those of SB3 are in tests/integrations."""

from functools import partial

import gymnasium
import numpy as np
import pytest

import shmvec
from shmvec.oracle import Oracle, assert_same, compare
from tests.envs.atari.stacks import agree, departures, factory, gymnasiums
from tests.envs.atari.test_atari_episodes import SLOW, play


@pytest.mark.slow
def test_gymnasiums_stack_through_lost_lives_and_a_game_over():
    assert (
        agree(factory("Breakout", gymnasiums), 2, workers=2, steps=600, episodes=2).terminations
        == 2
    )


@SLOW
@pytest.mark.parametrize(
    ("mode", "arguments"),
    [
        ("SameStep", {"terminal_on_life_loss": True, "scale_obs": True, "grayscale_newaxis": True}),
        ("Disabled", {"grayscale_obs": False, "screen_size": (80, 105), "frame_skip": 1}),
    ],
)
def test_the_arguments_of_atari_preprocessing(mode, arguments):
    make = factory("Breakout", partial(gymnasiums, **arguments), max_num_frames_per_episode=300)
    assert agree(make, mode=mode, steps=700, episodes=2).episodes == 2


@SLOW
def test_a_snapshot_of_a_stack():
    with shmvec.AsyncVectorEnv([factory("Breakout", gymnasiums)], backend="kernel") as envs:
        envs.reset(seed=0)
        play(envs, 20)
        saved, expected = envs.get_state(), play(envs, 200)
        envs.set_state(saved)
        assert_same(play(envs, 200), expected)


class Reader(gymnasium.Wrapper):
    """Gives an observation from two steps before its last, and asks for all that is offered."""

    def __init__(self, env):
        super().__init__(env)
        self.ram = np.zeros(128, np.uint8)

    def step(self, action):
        ale = self.unwrapped.ale
        early, *_ = self.env.step(action)
        for _ in range(2):
            _, *outcome, info = self.env.step(action)
        ale.getRAM(self.ram)
        info["numbers"] = np.array(
            [ale.lives(), ale.getFrameNumber(), ale.getEpisodeFrameNumber(), ale.getRAMSize()]
        )
        info["flags"] = np.array([ale.game_over(), ale.game_over(False), ale.game_truncated()])
        info["dimensions"] = np.array(ale.getScreenDims())
        info["ram"] = self.ram ^ ale.getRAM()[::-1]
        info["screens"] = ale.getScreen() + ale.getScreenGrayscale() + ale.getScreenRGB()[..., 1]
        return early, *outcome, info


def test_the_methods_that_the_kernel_offers():
    make = factory("Breakout", Reader, frameskip=3, max_num_frames_per_episode=250)
    assert agree(make, steps=40).truncations == 1


@SLOW
def test_an_observation_that_is_dropped_is_never_made():
    with shmvec.AsyncVectorEnv([factory("Pong", gymnasiums)], num_workers=0) as envs:
        source = envs._backend.translation.source
    assert "shmvec_look_up(" in source and "shmvec_look_up_triples(" not in source


class Cheat(gymnasium.Wrapper):
    def step(self, action):
        if self.unwrapped.ale.lives() == 4:
            self.unwrapped.ale.setRAM(57, 5)
        return self.env.step(action)


def test_a_wrapper_that_needs_more_of_the_emulator_stays_in_python():
    with shmvec.AsyncVectorEnv([factory("Breakout", Cheat)], num_workers=0) as envs:
        assert envs.backend == "python" and "`ale.setRAM`" in envs.backend_reason


class LateCheat(gymnasium.Wrapper):
    """Keeps the emulator from its first reset on, and goes beyond the kernel when it is asked."""

    def reset(self, **kwargs):
        result = self.env.reset(**kwargs)
        if kwargs.get("seed") is not None:
            self.kept = self.unwrapped.ale
        return result

    def cheat(self):
        before = self.kept.lives()
        self.kept.setRAM(57, 2)
        self.env.step(0)
        return before, self.kept.lives()


@SLOW
def test_a_call_that_needs_more_of_the_emulator_is_served_by_the_python_env():
    make = factory("Breakout", LateCheat, frameskip=4)
    with shmvec.AsyncVectorEnv([make], num_workers=0) as envs:
        oracle = Oracle([make])
        compare(envs, oracle, steps=10)
        assert envs.backend == "kernel" and not departures(envs)
        assert envs.call("cheat") == oracle.call("cheat") == ((5, 2),)
        assert_same(play(envs, 100), play(oracle, 100))
