"""`rollout` equals the loop of steps, in every way of running."""

import os
import signal
import threading
import time

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError, ResetNeeded
from gymnasium.wrappers import NormalizeObservation, RecordEpisodeStatistics, TransformReward

import shmvec
from shmvec.oracle import Mismatch, assert_same, oracle_for
from tests.faults import trap
from tests.rollouts import assert_equals_steps, kitchen, sampled

MODES = ["NextStep", "SameStep", "Disabled"]


def episodic(mode):
    return {"autoreset_mode": mode, "max_episode_steps": 7, "wrappers": [RecordEpisodeStatistics]}


@pytest.mark.kernels(parameter="id")
@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("id", ["Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_given_actions_equal_gymnasiums_steps_from_where_the_envs_stand(make, id, mode):
    envs, oracle = make(id, 5, **episodic(mode)), oracle_for(id, 5, **episodic(mode))
    envs.reset(seed=3), oracle.reset(seed=3)
    for turn, steps in enumerate([1, 17, 17, 6]):
        rollout = envs.rollout(sampled(envs, steps, turn), observations=turn != 2)
        assert assert_equals_steps(rollout, oracle) >= 5 * (steps // 8)
        actions = envs.action_space.sample()
        assert_same(envs.step(actions)[:4], oracle.step(actions)[:4])


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize(
    ("id", "mode", "final_obs"),
    [
        ("CartPole-v1", "Disabled", "object"),
        ("CartPole-v1", "SameStep", "dense"),
        ("Taxi-v4", "NextStep", "object"),
        ("Taxi-v4", "SameStep", "object"),
        ("LunarLander-v3", "NextStep", "object"),
    ],
)
@pytest.mark.kernels(parameter="id")
def test_a_kernels_tape_holds_just_what_its_steps_would_give(id, final_obs, mode, monkeypatch):
    """Down to the dtypes, and over several blocks and workers. A list takes the loop of steps."""
    results = []
    for workers, form in ((0, list), (0, np.asarray), (2, np.asarray), (None, np.asarray)):
        options = {"num_workers": workers, "final_obs": final_obs, **episodic(mode)}
        with shmvec.make_vec(id, 300, **options) as envs:
            envs.reset(seed=0)
            envs.rollout(form(sampled(envs, 12, 1)))  # so that the next finds a used tape
            results.append((vars(envs.rollout(form(sampled(envs, 12)))), envs.observations))
        monkeypatch.setattr("shmvec.front.rollouts.by_steps", None)
    assert results[0][0]["truncations"].any()
    for each in results[1:]:
        assert_same(each, results[0])


def test_the_comparison_finds_a_wrong_info():
    arguments = episodic("SameStep")
    with shmvec.make_vec("CartPole-v1", 2, **arguments) as envs:
        oracle = oracle_for("CartPole-v1", 2, **arguments)
        envs.reset(seed=0), oracle.reset(seed=0)
        rollout = envs.rollout(sampled(envs, 7))
    rollout.infos["final_info"]["episode"]["l"][6, 1] += 1
    with pytest.raises(Mismatch, match="info 6"):
        assert_equals_steps(rollout, oracle)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", MODES[:2])
def test_a_policy_sees_the_latest_observations_and_records_its_own_values(make, mode, copy):
    envs = make("Pendulum-v1", 3, copy=copy, **episodic(mode))
    oracle = oracle_for("Pendulum-v1", 3, **episodic(mode))
    first = envs.reset(seed=1)[0].copy()
    oracle.reset(seed=1)
    rollout = envs.rollout(lambda obs: (obs[:, 2:], {"seen": obs, "sum": obs.sum(1)}), 20)
    assert assert_equals_steps(rollout, oracle) >= 6
    seen = np.concatenate([first[None], rollout.observations[:-1]])
    assert_same(rollout.records, {"seen": seen, "sum": seen.sum(2)})
    assert_same(rollout.actions, seen[..., 2:])


def test_without_autoreset_the_envs_step_on_past_their_ends(make):
    arguments = {"autoreset_mode": "Disabled", "max_episode_steps": 4}
    envs, reference = make("Pendulum-v1", 3, **arguments), make("Pendulum-v1", 3, **arguments)
    envs.reset(seed=0), reference.reset(seed=0)
    assert assert_equals_steps(envs.rollout(lambda obs: obs[:, 2:], 6), reference) == 9
    assert assert_equals_steps(envs.rollout(sampled(envs, 2)), reference) == 6


def test_what_a_policy_does_to_its_observations_leaves_the_result_alone(make):
    def centring(obs):
        obs -= obs.mean(0)
        return obs[:, :1]

    envs, oracle = make("Pendulum-v1", 3), oracle_for("Pendulum-v1", 3)
    envs.reset(seed=0), oracle.reset(seed=0)
    assert_equals_steps(envs.rollout(centring, 5), oracle)


class Odd(gymnasium.Env):
    observation_space = spaces.Dict(place=spaces.Box(0, 1, (2,)), name=spaces.Text(9))
    action_space = spaces.Tuple(
        [spaces.Discrete(3, start=1), spaces.Dict(on=spaces.MultiBinary(2))]
    )
    infos = ({}, {"n": 1}, {"n": 0.5}, {"a": {"b": np.ones(2)}}, {"m": "hi"}, {"m": 2}, {"a": {}})

    def observe(self):
        return {"place": self.np_random.random(2, np.float32), "name": "x" * self.draw(1, 5)}

    def draw(self, low, high):
        return int(self.np_random.integers(low, high))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        reward = action[0] + action[1]["on"].sum()
        return self.observe(), reward, self.draw(0, 5) == 0, False, self.infos[self.draw(0, 7)]


@pytest.mark.parametrize("mode", MODES[:2])
def test_nested_spaces_and_infos_of_changing_kinds(mode):
    spec = EnvSpec("Odd-v0", Odd, disable_env_checker=True)
    with shmvec.make_vec(spec, 3, autoreset_mode=mode, num_workers=0) as envs:
        oracle = oracle_for(spec, 3, autoreset_mode=mode)
        envs.reset(seed=0), oracle.reset(seed=0)
        assert assert_equals_steps(envs.rollout(sampled(envs, 30)), oracle) > 3
        rollout = envs.rollout(lambda obs: envs.action_space.sample(), 30)
        assert assert_equals_steps(rollout, oracle) > 3
        assert rollout.records == {}
        actions = sampled(envs, 4)
        actions[1]["on"][3, 2, 1] = 2
        with pytest.raises(ValueError, match=r"action\[1\]\['on'\] for env 2 in step 3"):
            envs.rollout(actions)


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("id", ["Pendulum-v1", "MiniGrid-Empty-5x5-v0", "Hopper-v5"])
@pytest.mark.kernels("Pendulum-v1")
def test_translated_wrappers_text_observations_and_engines(id, mode):
    def chatty(env):
        """Now and then an env leaves C for this, in the middle of a step."""
        return TransformReward(env, lambda r: r if r > -5 else float(f"{r:.3f}"))

    arguments = episodic(mode)
    if id == "Pendulum-v1":
        arguments["wrappers"] += [NormalizeObservation, chatty]
    id = f"minigrid:{id}" if id.startswith("MiniGrid") else id
    with shmvec.make_vec(id, 4, num_workers=2, **arguments) as envs:
        assert envs.backend == "kernel", envs.backend_reason
        oracle = oracle_for(id, 4, **arguments)
        envs.reset(seed=0), oracle.reset(seed=0)
        assert assert_equals_steps(envs.rollout(sampled(envs, 20)), oracle) >= 8
        assert_equals_steps(envs.rollout(lambda obs: envs.action_space.sample(), 9), oracle)


def test_a_users_kernel_with_nested_spaces_and_its_failure(own_registry, monkeypatch):
    monkeypatch.setattr("shmvec.front.rollouts.by_steps", None)
    (envs, actions), (reference, _) = (kitchen(5, autoreset_mode="SameStep") for _ in range(2))
    with envs, reference:
        assert assert_equals_steps(envs.rollout(actions), reference) == 10
        actions["command"][4, 3] = 0
        with pytest.raises(RuntimeError, match=r"Env 3 .* told to fail"):
            envs.rollout(actions)
        with pytest.raises(ResetNeeded):
            envs.rollout(actions)


def test_a_built_in_kernels_failure_in_a_workers_share_names_its_env():
    with shmvec.make_vec("FrozenLake-v1", 40, num_workers=2) as envs:
        envs.reset(seed=0)
        envs.set_attr("s", 99, [27])
        with pytest.raises(RuntimeError, match=r"Env 27 .* s is 99"):
            envs.rollout(np.zeros((3, 40), int))


def test_a_users_kernel_may_keep_addresses_of_its_own_state(own_registry, tmp_path):
    (source := tmp_path / "anchor.c").write_text("""
        #include <shmvec/kernel.h>
        typedef struct { int64_t address; } State;
        typedef struct { int64_t value; } Number;
        static void reset(shmvec_env *env) { *(int64_t *)env->state = (intptr_t)env->state; }
        static void step(shmvec_env *env) {
            env->reward = ((State *)env->state)->address == (intptr_t)env->state;
        }
        SHMVEC_KERNEL(
            .state = SHMVEC_RECORD(State, SHMVEC_FIELD(State, address)),
            .observation = SHMVEC_RECORD(Number, SHMVEC_FIELD(Number, value, .n = 1)),
            .action = SHMVEC_RECORD(Number, SHMVEC_FIELD(Number, value, .n = 1)),
            .reset = reset, .step = step);
    """)
    shmvec.register("Anchor-v0", source)
    with shmvec.make_vec("Anchor-v0", 4, num_workers=2) as envs:
        envs.reset()
        assert envs.rollout(np.zeros((3, 4), int)).rewards.all()


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "i2"])
@pytest.mark.parametrize("order", "CF")
def test_given_actions_keep_their_precision_in_any_layout(dtype, order):
    with shmvec.make_vec("Pendulum-v1", 3) as envs:
        oracle = oracle_for("Pendulum-v1", 3)
        envs.reset(seed=0), oracle.reset(seed=0)
        actions = np.linspace(-2, 2, 15).reshape(5, 3, 1).astype(dtype, order)
        assert_equals_steps(envs.rollout(actions), oracle)


def test_lists_reach_the_envs_as_python_numbers(make):
    envs, oracle = make("Pendulum-v1", 2), oracle_for("Pendulum-v1", 2)
    envs.reset(seed=0), oracle.reset(seed=0)
    actions = [[[0.3], [-1.7]]] * 5
    assert_same(envs.rollout(actions).rewards, np.array([oracle.step(a)[1] for a in actions]))


def test_held_rollouts_never_change_and_outlive_the_envs():
    with shmvec.make_vec("CartPole-v1", 64, num_workers=2, ring_size=2) as envs:
        envs.reset(seed=0)
        held, copies = [], []
        for steps in (5, 5, 40, 5, 900, 5, 2000, 7):
            envs.rollout(sampled(envs, steps + 1))
            rollout = envs.rollout(sampled(envs, steps))
            held.append([rollout.rewards[1:], rollout.observations[..., 0]][steps == 5])
            copies.append(held[-1].copy())
            if steps == 900:
                del held[0], copies[0]
        assert_same(held, copies)
    assert_same(held, copies)


@pytest.mark.parametrize("can_fork", [True, False])
def test_a_light_batch_gets_workers_once_its_rollouts_are_worth_them(monkeypatch, can_fork):
    def refuse(*_):
        raise BlockingIOError

    monkeypatch.setattr("shmvec.transport.host.usable_cores", lambda: 3)
    with (
        shmvec.make_vec("Pendulum-v1", 200) as envs,
        shmvec.make_vec("Pendulum-v1", 200, num_workers=0) as alone,
    ):
        if not can_fork:
            monkeypatch.setattr(envs._backend, "_spawn", refuse)
        envs.reset(seed=0), alone.reset(seed=0)
        for steps, workers in ((2, 0), (5000, 2 * can_fork), (60, 2 * can_fork)):
            actions = np.linspace(-2, 2, steps * 200).reshape(steps, 200, 1)
            assert_same(vars(envs.rollout(actions)), vars(alone.rollout(actions)))
            assert_same(envs.step(actions[0]), alone.step(actions[0]))
            assert (len(envs.worker_pids), alone.worker_pids) == (workers, [])
        pids = envs.worker_pids
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)


def test_a_loop_of_rollouts_reuses_its_shared_memory():
    with shmvec.make_vec("CartPole-v1", 64, num_workers=1) as envs:
        envs.reset(seed=0)
        file, sizes = envs._backend.memory.arena.file.number, []
        for steps in [*range(100, 130), *range(100, 130)]:
            rollout = envs.rollout(np.zeros((steps, 64), int))
            sizes.append(os.fstat(file).st_blocks)
        assert rollout.rewards.any() and max(sizes) < 3 * sizes[0]


@pytest.mark.parametrize(
    ("id", "value"), [("CartPole-v1", 2), ("CartPole-v1", 0.5), ("Pendulum-v1", np.nan)]
)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_an_invalid_action_anywhere_is_refused_before_any_env_moves(make, id, value, form):
    envs, oracle = make(id, 4), oracle_for(id, 4)
    envs.reset(seed=0), oracle.reset(seed=0)
    actions = sampled(envs, 9).astype(type(value))
    actions[8, 3] = value
    with pytest.raises(ValueError, match=rf"env 3 in step 8 is \[?{value}.*No env was stepped"):
        envs.rollout(form(actions))
    assert_equals_steps(envs.rollout(sampled(envs, 3)), oracle)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((np.zeros(4, int),), ValueError, r"needs \(steps, 4\)"),
        ((np.zeros((3, 5), int),), ValueError, r"shape \(3, 5\)"),
        ((np.zeros((0, 4), int),), ValueError, "1 or more"),
        ((np.zeros((3, 4), int), 2), ValueError, "`steps` is 2"),
        (([[0] * 4, [0] * 3],), ValueError, "Step 1 has 3 actions"),
        (([0, 1, 0, 1],), ValueError, "not a batch"),
        ((None,), TypeError, "actions or a policy"),
        ((np.argmax,), TypeError, "needs a number of `steps`"),
        ((np.argmax, 0), ValueError, "at least 1"),
        ((np.argmax, 10**13), MemoryError, "Take fewer steps"),
        ((np.broadcast_to(0, (10**13, 4)),), MemoryError, "Take fewer steps"),
        ((lambda obs: ([0] * 4, {"v": 1.0}), 2), ValueError, "record 'v' has the shape"),
    ],
)
@pytest.mark.parametrize("backend", ["kernel", "python"])
def test_bad_arguments_are_named_and_move_nothing(backend, arguments, error, text):
    with shmvec.make_vec("CartPole-v1", 4, backend=backend, num_workers=0) as envs:
        obs, _ = envs.reset(seed=0)
        with pytest.raises(error, match=text):
            envs.rollout(*arguments)
        assert_same(envs.observations, obs)
        envs.step([0] * 4)


def test_a_policys_exception_has_its_traceback_and_step(make):
    envs, calls = make(), iter(range(3))

    def tiring(obs):
        return [{0: 0, 1: 1}[next(calls)]] * 4

    envs.reset(seed=0)
    with pytest.raises(KeyError) as caught:
        envs.rollout(tiring, 5)
    assert caught.traceback[-1].name == "tiring"
    assert "step 2" in caught.value.__notes__[0]


@pytest.mark.filterwarnings("ignore:.*ERROR")
def test_the_halves_keep_the_order_of_calls(make):
    envs, actions = make(batch_size=2), np.zeros((3, 4), int)
    with pytest.raises(ResetNeeded):
        envs.rollout(actions)
    with pytest.raises(NoAsyncCallError):
        envs.rollout_wait()
    envs.async_reset(seed=0)
    with pytest.raises(AlreadyPendingCallError):
        envs.rollout(actions)
    envs.reset(seed=0)
    envs.rollout_async(actions)
    for call in (lambda: envs.step(actions[0]), lambda: envs.rollout(actions), envs.get_state):
        with pytest.raises(AlreadyPendingCallError, match="`rollout`"):
            call()
    first = envs.rollout_wait()
    envs.reset(seed=0)
    assert_same(vars(envs.rollout(actions)), vars(first))


def test_a_subclasss_step_is_not_passed_by():
    class Doubling(shmvec.AsyncVectorEnv):
        def step(self, actions):
            obs, rewards, *rest = super().step(actions)
            return obs, 2 * rewards, *rest

    with Doubling([lambda: gymnasium.make("CartPole-v1")] * 2, num_workers=0) as envs:
        envs.reset(seed=0)
        assert (envs.rollout(np.zeros((3, 2), int)).rewards == 2).all()


@pytest.mark.parametrize("workers", [0, 2])
def test_ctrl_c_ends_a_long_rollout_within_a_second(workers):
    with shmvec.make_vec("LunarLander-v3", 512, num_workers=workers) as envs:
        envs.reset(seed=0)
        sent = []
        timer = threading.Timer(
            0.5, lambda: (sent.append(time.monotonic()), os.kill(os.getpid(), signal.SIGINT))
        )
        actions = np.zeros((20_000, 512), np.int8)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            envs.rollout(actions, observations=False)
        envs.reset(seed=0)
        assert time.monotonic() - sent[0] < 1
        assert envs.rollout(actions[:3]).rewards.all()


@pytest.mark.parametrize("policy", ["raise", "restart"])
def test_a_worker_that_dies_in_a_rollout(policy, own_registry):
    actions = np.zeros((5, 4), int)
    actions[2, 3] = trap.EXIT
    with trap.make("kernel", 4, num_workers=2, on_worker_failure=policy) as envs:
        envs.reset(seed=0)
        if policy == "raise":
            with pytest.raises(shmvec.WorkerDiedError, match="envs 2 to 3"):
                envs.rollout(actions)
        else:
            restarted = envs.rollout(actions).infos["restarted"]
            assert np.argwhere(restarted).tolist() == [[2, 2], [2, 3]]
