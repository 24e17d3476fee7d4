"""Observations that are text arrive as Gymnasium batches them."""

import string

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import shmvec
from shmvec.oracle import Oracle, compare

pytestmark = pytest.mark.usefixtures("own_registry")

PURSE = r"""
#include <shmvec/kernel.h>
typedef struct { char report[12]; uint8_t mood; } Obs;
typedef struct { int64_t coins; } Coins;
static void show(shmvec_env *env) {
    int coins = (int)((Coins *)env->state)->coins;
    snprintf(((Obs *)env->obs)->report, 12, coins ? "%d coins" : "", coins);
    ((Obs *)env->obs)->mood = coins > 9;
    env->terminated = coins > 12;
}
static void reset(shmvec_env *env) { *(Coins *)env->state = (Coins){0}; show(env); }
static void step(shmvec_env *env) {
    ((Coins *)env->state)->coins += ((const Coins *)env->action)->coins;
    show(env);
}
SHMVEC_KERNEL(
    .state = SHMVEC_OPAQUE(Coins),
    .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, mood, .text = "poor\nwell off"),
                                 SHMVEC_FIELD(Obs, report)),
    .action = SHMVEC_RECORD(Coins, SHMVEC_FIELD(Coins, coins, .n = 3)),
    .reset = reset, .step = step);
"""


class Purse(gymnasium.Env):
    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(
        mood=spaces.Text(8, min_length=4, charset="poor well f"),
        report=spaces.Text(11, min_length=0, charset=string.printable),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.coins += action
        mood = "well off" if self.coins > 9 else "poor"
        report = f"{self.coins} coins" if self.coins else ""
        return {"mood": mood, "report": report}, 0.0, self.coins > 12, False, {}


@pytest.fixture
def make(tmp_path):
    def run(old="", new="", **options):
        assert old in PURSE
        (tmp_path / "purse.c").write_text(PURSE.replace(old, new))
        shmvec.register("Purse-v0", tmp_path / "purse.c")
        return shmvec.make_vec("Purse-v0", 4, **options)

    return run


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_both_kinds_of_text_are_batched_as_in_gymnasium(make, mode):
    with make(autoreset_mode=mode) as envs:
        assert compare(envs, Oracle([Purse] * 4, autoreset_mode=mode), steps=40).terminations


def test_unchanged_text_is_not_read_again(make):
    with make() as envs:
        envs.reset()
        first, second = (envs.step(np.full(4, coins))[0] for coins in (1, 0))
        assert first["report"] == ("1 coins",) * 4
        assert second["report"] is first["report"]
        assert envs.step(np.arange(4) % 2)[0]["report"] == ("1 coins", "2 coins") * 2


def test_text_may_be_the_whole_observation(make):
    with make(r'SHMVEC_FIELD(Obs, mood, .text = "poor\nwell off"),', "") as envs:
        assert envs.reset()[0] == ("",) * 4
        for coins in (2, 4):
            assert envs.step(np.full(4, 2))[0] == (f"{coins} coins",) * 4


def test_a_line_that_does_not_exist_is_an_error(make):
    with make("coins > 9", "2") as envs, pytest.raises(RuntimeError, match="line 2 of `mood`"):
        envs.reset()


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("uint8_t mood", "float mood", "`mood` is text, so it must be"),
        ("coins, .n = 3", 'coins, .text = "a"', "in .action, `coins` must have a plain number"),
    ],
)
def test_other_text_is_refused(make, old, new, fault):
    with pytest.raises(ValueError, match=fault):
        make(old, new)
