"""`ParallelVectorEnv` gives what a plain loop over PettingZoo's envs gives."""

import os
import signal
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from pettingzoo.classic import connect_four_v3

import shmvec
from shmvec.oracle import Mismatch, assert_same
from shmvec.pettingzoo import ParallelVectorEnv, make_vec
from shmvec.pettingzoo.oracle import Loop, compare, random_policy
from tests.agents.envs import Arena, Chat, Gallery, Knockout


def run(factory, mode=AutoresetMode.NEXT_STEP, theirs=None, workers=2, **how):
    with ParallelVectorEnv([factory] * 5, autoreset_mode=mode, num_workers=workers) as envs:
        assert envs.backend == "python"
        return compare(envs, Loop([(theirs or factory)() for _ in range(5)], mode), steps=30, **how)


def same_states(envs, loop):
    assert_same(envs.state(), np.stack([env.state() for env in loop.envs]), "state")


@pytest.mark.parametrize("mode", AutoresetMode)
def test_agents_that_differ_die_and_join(mode):
    tally = run(Arena, mode, inspect=same_states)
    assert tally.terminations > 20 and tally.truncations > 0 and tally.episodes > 10


@pytest.mark.parametrize("mode", AutoresetMode)
def test_images(mode):
    assert run(Gallery, mode, workers=0).episodes > 10


@pytest.mark.slow
def test_spawned_workers():
    with ParallelVectorEnv([Arena] * 2, num_workers=1, start_method="spawn") as envs:
        compare(envs, Loop([Arena(), Arena()], envs.autoreset_mode), steps=10)


def test_values_of_no_fixed_size():
    assert run(Chat).episodes > 10
    with pytest.raises(ValueError, match="fixed size"):
        ParallelVectorEnv([Chat], autoreset_mode="SameStep")


def test_the_comparison_can_fail():
    class Restless(Arena):
        def step(self, actions):
            self.rng.random()
            return super().step(actions)

    with pytest.raises(Mismatch, match="at step 1"):
        run(Arena, theirs=Restless)


def test_each_agent_gets_its_actions_in_the_type_that_they_were_given_in():
    with ParallelVectorEnv([Arena] * 3, num_workers=1) as envs:
        sample = random_policy(envs)

        def policy(obs, rng):
            return {**sample(obs, rng), "knight_1": rng.uniform(-1, 1, (3, 1))}

        compare(envs, Loop([Arena() for _ in range(3)], envs.autoreset_mode), policy, steps=5)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_connect_four_goes_as_under_pettingzoos_own_loop(mode):
    games, rng = [connect_four_v3.env() for _ in range(4)], np.random.default_rng(0)
    outcomes = set()
    with ParallelVectorEnv([connect_four_v3.env] * 4, autoreset_mode=mode, num_workers=2) as envs:
        obs, _ = envs.reset(seed=0)
        for game in games:
            game.reset()
        for _ in range(120):
            moves = np.zeros(4, int)
            for index, game in enumerate(games):
                turn = game.agent_selection if game.agents else None
                assert [a for a, mask in envs.acting.items() if mask[index]] == [turn] * bool(turn)
                if turn:
                    seen = game.last()[0]
                    assert_same({key: obs[turn][key][index] for key in seen}, seen)
                    legal = np.flatnonzero(seen["action_mask"])
                    moves[index] = rng.choice(legal if rng.random() < 0.8 else 7)
            obs, rewards, terminations, truncations, _ = envs.step(moves)
            for index, game in enumerate(games):
                expected = dict.fromkeys(envs.possible_agents, (0, False, False))
                if game.agents:
                    game.step(moves[index])
                    while game.agents and any(game.last()[2:4]):
                        expected[game.agent_selection] = game.last()[1:4]
                        game.step(None)
                    if not game.agents and mode is AutoresetMode.SAME_STEP:
                        game.reset()
                else:
                    game.reset()
                for agent, own in expected.items():
                    assert own == tuple(
                        x[agent][index] for x in (rewards, terminations, truncations)
                    )
                outcomes.add(tuple(own[0] for own in expected.values()))
    assert {(1, -1), (-1, 1)} <= outcomes


def test_a_game_goes_on_without_a_player_who_is_out():
    with ParallelVectorEnv([Knockout] * 2, num_workers=0) as envs:
        envs.reset()
        obs, rewards, terminations, _, _ = envs.step([1, 0])
        assert [own.tolist() for own in rewards.values()] == [[-1, 0], [1, 0], [1, 0]]
        assert terminations["a"].tolist() == [True, False]
        assert obs["b"].all() and envs.acting["b"].all() and envs.present["a"].all()
        envs.step([1, 0])
        assert envs.present["a"].tolist() == [False, True] and not envs.ended.any()
        envs.step([1, 0])
        assert envs.ended.tolist() == [True, False]


def test_an_id_of_pettingzoos_registry():
    with make_vec("classic/connect_four_v3", 2, num_workers=0, screen_scaling=2) as envs:
        assert envs.get_attr("screen_scaling") == (2, 2)


@pytest.fixture
def arenas():
    with ParallelVectorEnv([Arena] * 4, num_workers=2) as envs:
        envs.reset(seed=0)
        yield envs


def test_bad_actions_name_the_agent_and_move_no_env(arenas):
    good = random_policy(arenas)(None, None)
    lacking = {agent: batch for agent, batch in good.items() if agent != "archer"}
    for actions, error, message in [
        (lacking, ValueError, "lack the agent 'archer'"),
        ({**lacking, "archr": 0}, ValueError, "no agent 'archr'. Did you mean `archer`"),
        ({**good, "knight_1": np.zeros((3, 1))}, ValueError, r"'knight_1' have the shape \(3, 1\)"),
        ({**good, "archer": 1}, ValueError, "of 'archer' are no batch"),
        (np.zeros(4), TypeError, "must be a dict"),
    ]:
        with pytest.raises(error, match=message):
            arenas.step(actions)
    assert arenas.get_attr("time") == (0,) * 4
    arenas.step(good)
    assert arenas.get_attr("time") == (1,) * 4


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (partial(Arena, knights=3), "Env 1 has the agents"),
        (partial(Arena, reach=4), "Env 1 gives 'knight_0' the observation space"),
        (connect_four_v3.env, "Env 1 is turn-based"),
    ],
)
def test_envs_that_differ_are_refused(other, message):
    with pytest.raises(ValueError, match=message):
        ParallelVectorEnv([Arena, other])


@pytest.mark.parametrize("factory", [Arena, connect_four_v3.env])
@pytest.mark.parametrize("workers", [None, 1])
@pytest.mark.parametrize("kind", [shmvec.AsyncVectorEnv, shmvec.SyncVectorEnv])
def test_a_single_agent_constructor_names_the_right_class(factory, workers, kind):
    with pytest.raises(TypeError, match=r"shmvec\.pettingzoo\.ParallelVectorEnv"):
        kind([factory] * 2, num_workers=workers)


def test_a_single_agent_env_is_sent_to_its_class():
    with pytest.raises(TypeError, match=r"shmvec\.AsyncVectorEnv"):
        ParallelVectorEnv([partial(gymnasium.make, "CartPole-v1")])


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros(1), r"observation of 'knight_0' has the shape \(1,\)"),
        (1, np.zeros(2), "reward of 'knight_0' must be one number"),
        (4, None, "info of 'knight_0' must be a dict"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_a_bad_result_names_the_agent(position, value, message):
    class Faulty(Arena):
        def step(self, actions):
            result = super().step(actions)
            result[position]["knight_0"] = value
            return result

    with ParallelVectorEnv([Faulty], num_workers=0) as envs:
        envs.reset()
        with pytest.raises((TypeError, ValueError), match=message):
            envs.step(random_policy(envs)(None, None))


def test_an_env_without_agents_is_not_stepped():
    with ParallelVectorEnv([Gallery] * 2, autoreset_mode="Disabled", num_workers=0) as envs:
        actions = dict.fromkeys(envs.possible_agents, (1, 0))
        with pytest.raises(ResetNeeded, match="Env 0"):
            envs.step(actions)
        envs.reset(seed=0)
        envs.step(actions)
        with pytest.raises(ResetNeeded, match="Env 1"):
            envs.step(actions)
        assert envs.get_attr("time") == (1, 1)


def test_a_snapshot_of_python_envs_resumes(arenas):
    actions = random_policy(arenas)(None, None)
    snapshot = arenas.get_state()
    expected = [arenas.step(actions) for _ in range(9)]
    arenas.set_state(snapshot)
    assert_same([arenas.step(actions) for _ in range(9)], expected)


def test_kept_results_never_change():
    with ParallelVectorEnv([Gallery] * 2, num_workers=1, ring_size=2) as envs:
        envs.reset(seed=0)
        policy, kept = random_policy(envs), []
        for _ in range(8):
            obs, rewards, *_ = envs.step(policy(None, None))
            kept += [(each["left"], each["left"].copy()) for each in (obs, rewards)]
    for view, copy in kept:
        assert_same(view, copy)


def test_first_ready_stepping_gives_each_env_its_own_episodes():
    with ParallelVectorEnv([Gallery] * 4, num_workers=2, batch_size=2) as envs:
        loops = [Loop([Gallery()], envs.autoreset_mode) for _ in range(4)]
        expected = [loop.reset(index)[0] for index, loop in enumerate(loops)]
        envs.async_reset(seed=0)
        rng = np.random.default_rng(0)
        for _ in range(20):
            obs, _, _, _, infos = envs.recv()
            actions = {agent: rng.integers(4, size=2) for agent in envs.possible_agents}
            for row, env in enumerate(infos["env_id"]):
                assert_same({a: own[row : row + 1] for a, own in obs.items()}, expected[env])
                expected[env] = loops[env].step({a: x[row : row + 1] for a, x in actions.items()})[
                    0
                ]
            envs.send(actions, infos["env_id"])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_restart_truncates_the_agents_that_were_there(mode):
    options = {"num_workers": 2, "on_worker_failure": "restart", "autoreset_mode": mode}
    with ParallelVectorEnv([Gallery] * 2, **options) as envs:
        envs.reset(seed=0)
        actions = {"left": (0, 0), "middle": (2, 2), "right": (3, 3)}
        envs.step(actions)
        os.kill(envs.worker_pids[1], signal.SIGKILL)
        _, rewards, terminations, truncations, infos = envs.step(actions)
        assert infos["restarted"].tolist() == envs.ended.tolist() == [False, True]
        assert [own.tolist() for own in rewards.values()] == [[0, 0], [2, 0], [3, 0]]
        assert [own[1] for own in truncations.values()] == [False, True, True]
        assert not np.any(list(terminations.values()))
        envs.step(actions)
        assert envs.present["left"].tolist() == [False, True]


def test_a_dead_worker_is_an_error(arenas):
    with pytest.raises(shmvec.WorkerDiedError):
        arenas.call_at(0, "die")


def test_attributes_are_found_beneath_the_wrappers():
    with ParallelVectorEnv([connect_four_v3.env] * 2, num_workers=0) as envs:
        envs.reset()
        envs.set_attr("board", [[1] * 42], indices=1)
        assert [sum(board) for board in envs.get_attr("board")] == [0, 42]
        assert envs.call("_legal_moves") == (list(range(7)), [])
