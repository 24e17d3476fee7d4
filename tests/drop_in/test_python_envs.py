"""Python envs under `shmvec.AsyncVectorEnv`: arguments, errors, and cases that users have met."""

import itertools
import multiprocessing
import os
import subprocess
import sys
import textwrap
import threading
import time
from functools import partial

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium import spaces
from gymnasium.vector.async_vector_env import _async_worker

import shmvec
from shmvec.backends.python.messages import Mailbox
from shmvec.oracle import Oracle, assert_same, compare, oracle_for
from tests.backends.python.envs import Scripted

pytestmark = pytest.mark.filterwarnings("ignore:.*ERROR")


def children():
    return {child.pid for child in psutil.Process().children()}


def only_env(index, count, **arguments):
    """Factories of which one is special."""
    return [partial(Scripted, **(arguments if env == index else {})) for env in range(count)]


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
def test_every_start_method_takes_closures(context):
    limit = 7
    factories = [lambda: gymnasium.make("CartPole-v1", max_episode_steps=limit)] * 3
    with shmvec.AsyncVectorEnv(factories, context=context, backend="python", num_workers=2) as envs:
        assert compare(envs, Oracle(factories), steps=20).truncations


def test_python_envs_get_a_process_each_unless_packed():
    def pids(envs):
        with envs:
            envs.set_attr("pid", os.getpid)
            return envs.call("pid"), envs.worker_pids

    each, workers = pids(shmvec.AsyncVectorEnv([Scripted] * 3))
    assert list(each) == workers
    assert len(set(workers) - {os.getpid()}) == 3
    each, workers = pids(shmvec.AsyncVectorEnv([Scripted] * 4, num_workers=2))
    assert list(each) == [workers[0], workers[0], workers[1], workers[1]]
    assert pids(shmvec.AsyncVectorEnv([Scripted] * 2, num_workers=0)) == ((os.getpid(),) * 2, [])


def test_fixed_size_values_and_recurring_infos_use_no_message(monkeypatch):
    space = spaces.Dict(a=spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 255, (2, 2), np.uint8)]))

    def on_step(env, action):
        return {"info": {"x": np.float64(env.steps), "lives": 3, "v": np.ones(2)}}

    factories = [partial(Scripted, on_step, None, space, space)] * 3
    oracle = Oracle(factories)
    with shmvec.AsyncVectorEnv(factories) as envs:
        compare(envs, oracle, steps=1)
        monkeypatch.delattr(Mailbox, "read")
        monkeypatch.delattr(Mailbox, "write")
        for _ in range(5):
            actions = oracle.action_space.sample()
            assert_same(envs.step(actions), oracle.step(actions))


def test_an_info_may_be_of_any_size():
    blob = np.arange(3_000_000)
    factories = only_env(1, 2, on_step=lambda env, action: {"info": {"blob": [blob]}})
    with shmvec.AsyncVectorEnv(factories) as envs:
        envs.reset(options={"blob": blob})
        assert_same(envs.step([0, 0])[4]["blob"][1][0], blob)
        assert_same(envs.get_attr("options")[0]["blob"], blob)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.longdouble])
def test_an_env_may_keep_its_action_which_has_the_callers_dtype(dtype):
    def keep(env, action):
        env.kept = [*getattr(env, "kept", ()), action]

    factory = partial(Scripted, keep, action_space=spaces.Box(0, 9, (2,)))
    batches = np.arange(12).reshape(3, 2, 2).astype(dtype)
    with shmvec.AsyncVectorEnv([factory] * 2, num_workers=1) as envs:
        envs.reset()
        for batch in batches:
            envs.step(batch)
        kept = np.array(envs.get_attr("kept"))
    assert kept.dtype == dtype
    assert np.array_equal(kept, batches.swapaxes(0, 1))


def test_packed_envs_share_no_argument():
    def take(env):
        return {"info": {"level": env.options.pop("level")}}

    with shmvec.AsyncVectorEnv([partial(Scripted, None, take)] * 2, num_workers=1) as envs:
        assert envs.reset(options={"level": 4})[1]["level"].tolist() == [4, 4]
    one = Scripted()
    with pytest.raises(ValueError, match="envs 0 and 1 return the same env"):
        shmvec.AsyncVectorEnv([lambda: one] * 2, num_workers=1)


def test_a_final_observation_survives_an_env_that_reuses_its_buffer():
    buffer = np.zeros(2)  # float64 in a float32 space, so it goes by message

    def fill(value):
        buffer[:] = value
        return {"obs": buffer, "info": {"seen": [buffer]}}

    factory = partial(Scripted, lambda *_: {**fill(0.1), "terminated": True}, lambda _: fill(0))
    with shmvec.AsyncVectorEnv([factory], autoreset_mode="SameStep") as envs:
        envs.reset()
        info = envs.step([0])[4]
    assert_same(info["final_obs"][0], np.full(2, 0.1))
    assert_same(info["final_info"]["seen"][0], [np.full(2, 0.1)])


def test_a_reward_of_shape_one_when_one_env_ends_first():
    def on_step(length, env, action):
        return {"reward": np.array([2.0]), "terminated": env.steps == length}

    factories = [partial(Scripted, partial(on_step, length)) for length in (1, 3)]
    with shmvec.AsyncVectorEnv(factories) as envs:
        envs.reset()
        assert [envs.step([0, 0])[1].tolist() for _ in range(2)] == [[2, 2], [0, 2]]


def test_vector_rewards_are_stacked():
    factory = partial(Scripted, lambda env, action: {"reward": [1, 2], "terminated": action == 1})
    with shmvec.AsyncVectorEnv([factory] * 2) as envs:
        envs.reset()
        assert envs.step([1, 0])[1].tolist() == [[1, 2], [1, 2]]
        assert envs.step([1, 0])[1].tolist() == [[0, 0], [1, 2]]


def test_graphs_may_have_different_node_counts():
    space = spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3))

    def graph(nodes, env, action=None):
        return {"obs": env.observation_space.sample(num_nodes=nodes, num_edges=2)}

    factories = [partial(Scripted, partial(graph, n), partial(graph, n), space) for n in (2, 5)]
    with shmvec.AsyncVectorEnv(factories) as envs:
        compare(envs, Oracle(factories), steps=3)
        assert [len(each.nodes) for each in envs.step([0, 0])[0]] == [2, 5]


def test_a_kept_dict_observation_does_not_change():
    space = spaces.Dict(a=spaces.Box(0, 1, (3,)), b=spaces.Dict(c=spaces.Discrete(99)))
    with shmvec.AsyncVectorEnv([partial(Scripted, observation_space=space)] * 2) as envs:
        kept = envs.reset(seed=0)[0]["b"]
        before = kept["c"].copy()
        later = [envs.step([0, 0])[0]["b"]["c"].tolist() for _ in range(10)]
    assert_same(kept["c"], before)
    assert any(each != before.tolist() for each in later)


class Letters(spaces.Space):
    def sample(self, mask=None):
        return "abc"

    def __eq__(self, other):
        return isinstance(other, Letters)


def test_a_custom_space_needs_shared_memory_off():
    factories = [partial(Scripted, observation_space=Letters())] * 2
    before = children()
    with pytest.raises(ValueError, match="shared_memory=False"):
        shmvec.AsyncVectorEnv(factories)
    assert children() <= before
    with shmvec.AsyncVectorEnv(factories, shared_memory=False) as envs:
        assert envs.reset()[0] == ("abc", "abc")


def test_observation_spaces_may_differ_only_when_asked():
    factories = [partial(Scripted, observation_space=spaces.Box(0, n, (2,))) for n in (1, 2)]
    with pytest.raises(RuntimeError, match=r"(?s)observation_mode='different'.*Env 1 has"):
        shmvec.AsyncVectorEnv(factories)
    with shmvec.AsyncVectorEnv(factories, observation_mode="different") as envs:
        compare(envs, Oracle(factories, observation_mode="different"), steps=3)


class NeedsTwo(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


def local_class():
    class Local(KeyError):
        pass

    return Local


Local = local_class()


@pytest.mark.parametrize("workers", [None, 1, 0])
@pytest.mark.parametrize(
    ("kind", "arguments", "text"),
    [
        (ValueError, ("100% wrong",), "100% wrong"),
        (FileNotFoundError, (2, "gone", "a.xml"), "gone: 'a.xml'"),
        (NeedsTwo, (7, "seven"), "7: seven"),
        (RuntimeError, ("locked", threading.Lock()), "locked"),
        (Local, ("missing",), "missing"),
    ],
    ids=["plain", "errno", "own-init", "unpicklable", "local-class"],
)
def test_an_exception_arrives_with_its_type_env_and_traceback(kind, arguments, text, workers):
    def explode(env, action):
        if action == 2:
            raise kind(*arguments)

    factories = only_env(2, 4, on_step=explode)
    with shmvec.AsyncVectorEnv(factories, num_workers=workers) as envs:
        envs.reset(seed=0)
        with pytest.raises(kind, match=text) as caught:
            envs.step([2] * 4)
        assert type(caught.value) is kind
        assert "env 2" in caught.value.__notes__[-1]
        assert "explode" in str(caught.value.__cause__ or caught.traceback[-1])
        compare(envs, Oracle(factories), lambda obs, rng: [0] * 4, steps=3, seed=1)


def test_an_error_in_a_call_costs_no_step():
    oracle = oracle_for("CartPole-v1", 2)
    with shmvec.make_vec("CartPole-v1", 2, backend="python") as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        with pytest.raises(AttributeError, match="nothing"):
            envs.get_attr("nothing")
        with pytest.raises(ValueError, match="3 actions for 2 envs"):
            envs.step([0, 0, 0])
        assert_same(envs.step([1, 0]), oracle.step([1, 0]))


def test_an_info_that_cannot_be_pickled_names_its_env():
    factories = only_env(1, 3, on_step=lambda *_: {"info": {"lock": threading.Lock()}})
    with shmvec.AsyncVectorEnv(factories, num_workers=1) as envs:
        envs.reset()
        with pytest.raises(TypeError, match=r"(?s)pickle.*env 1"):
            envs.step([0] * 3)


def test_infos_that_first_came_in_a_lost_step_still_arrive(tmp_path):
    def on_step(env, action):
        while action and not (tmp_path / "given up").exists():
            time.sleep(0.001)
        return {"info": {"steps": env.steps}}

    with shmvec.AsyncVectorEnv([partial(Scripted, on_step)] * 2) as envs:
        envs.reset()
        envs.step_async([1, 0])
        with pytest.raises(multiprocessing.TimeoutError):
            envs.step_wait(0.01)
        (tmp_path / "given up").touch()
        assert envs.reset()[1] == {}
        assert envs.step([0, 0])[4]["steps"].tolist() == [1, 1]


@pytest.mark.parametrize("obs", [np.zeros(3), np.zeros(1), 0.0, np.zeros((2, 2)), None, {"a": 1}])
def test_an_observation_of_the_wrong_shape_names_its_env(obs):
    before = children()
    with (
        shmvec.AsyncVectorEnv(only_env(1, 3, on_reset=lambda env: {"obs": obs})) as envs,
        pytest.raises((ValueError, TypeError), match="env 1"),
    ):
        envs.reset()
    assert children() <= before


@pytest.mark.parametrize("workers", [None, 2, 0])
@pytest.mark.parametrize("index", [0, 3])
def test_a_factory_that_raises_names_its_env_and_leaves_no_process(index, workers):
    def broken():
        raise OSError(24, "no licence")

    before = children()
    with pytest.raises(OSError, match=rf"(?s)no licence.*env {index}"):
        shmvec.AsyncVectorEnv(
            [broken if i == index else Scripted for i in range(4)], num_workers=workers
        )
    assert children() <= before


def test_a_factory_runs_no_more_often_than_under_gymnasium(tmp_path):
    def count_calls(constructor, name, **options):
        def factory():
            with open(tmp_path / name, "a") as log:
                print("caller" if os.getpid() == caller else f"worker {next(counter)}", file=log)
            next(counter)
            return gymnasium.make("CartPole-v1")

        caller, counter = os.getpid(), itertools.count()
        constructor([factory] * 3, **options).close()
        return sorted((tmp_path / name).read_text().splitlines())

    expected = count_calls(gymnasium.vector.AsyncVectorEnv, "theirs")
    assert count_calls(shmvec.AsyncVectorEnv, "ours") == expected
    assert count_calls(shmvec.AsyncVectorEnv, "set", num_workers=3) == ["worker 0"] * 3


def test_close_closes_every_env(tmp_path):
    class Closing(Scripted):
        def close(self):
            (tmp_path / f"{os.getpid()}-{id(self)}").touch()

    shmvec.AsyncVectorEnv([Closing] * 4, num_workers=2).close()
    assert len(list(tmp_path.iterdir())) == 4


def test_an_env_may_start_a_process_without_daemon():
    class Parent(Scripted):
        def __init__(self):
            super().__init__()
            child = multiprocessing.Process(target=os._exit, args=(5,))
            child.start()
            child.join()
            self.code = child.exitcode

    with shmvec.AsyncVectorEnv([Parent] * 2, daemon=False) as envs:
        assert envs.get_attr("code") == (5, 5)


def test_max_concurrency_limits_how_many_envs_step_at_once():
    def on_step(env, action):
        start = time.monotonic()
        time.sleep(0.02)
        return {"info": {"start": start, "end": time.monotonic()}}

    with shmvec.AsyncVectorEnv([partial(Scripted, on_step)] * 6, max_concurrency=2) as envs:
        envs.reset()
        info = envs.step([0] * 6)[4]
    assert max(np.sum((info["start"] <= at) & (at < info["end"])) for at in info["start"]) <= 2


def test_a_custom_worker_is_handed_to_gymnasium():
    class Mine(shmvec.AsyncVectorEnv):
        def reset(self, **kwargs):
            return super().reset(**kwargs)[0], "mine"

    factories = [partial(gymnasium.make, "CartPole-v1")] * 2
    with shmvec.AsyncVectorEnv(factories, worker=_async_worker) as envs:
        assert (envs.backend, len(envs.worker_pids)) == ("python", 2)
        assert isinstance(envs.parent_pipes[0], multiprocessing.connection.Connection)
        assert not hasattr(envs, "recv")
        compare(envs, Oracle(factories), steps=30)
    with Mine(factories, worker=_async_worker) as envs:
        assert envs.reset(seed=0)[1] == "mine"
    with pytest.raises(ValueError, match="none of shmvec's options"):
        shmvec.AsyncVectorEnv(factories, worker=_async_worker, num_workers=1)


def test_step_goes_through_a_subclasss_halves():
    class Doubling(shmvec.AsyncVectorEnv):
        def step_wait(self, timeout=None):
            obs, reward, *rest = super().step_wait(timeout)
            return obs, 2 * reward, *rest

    with Doubling([Scripted]) as envs:
        envs.reset()
        assert [envs.step([0])[1].item() for _ in range(3)] == [2, 2, 2]


def test_gymnasiums_public_attributes_are_there():
    theirs = gymnasium.vector.AsyncVectorEnv([Scripted] * 2)
    with shmvec.AsyncVectorEnv([Scripted] * 2) as envs:
        assert isinstance(envs, type(theirs))
        assert [name for name in dir(theirs) if name[0] != "_" and not hasattr(envs, name)] == []
        assert_same(envs.reset(seed=0)[0], envs.observations)
        assert all(process.is_alive() for process in envs.processes)
        for each in (envs, theirs):
            pipe = each.parent_pipes[1]
            pipe.send(("_setattr", ("steps", 9)))
            assert pipe.recv() == (None, True)
            pipe.send(("_call", ("steps", (), {})))
            assert pipe.recv() == (9, True)
            assert each.get_attr("steps") == (0, 9)
    theirs.close()


def test_an_env_registered_under_the_main_guard_with_spawn(tmp_path):
    script = tmp_path / "main.py"
    script.write_text(
        textwrap.dedent("""
        import gymnasium, shmvec
        from gymnasium.envs.classic_control import CartPoleEnv

        class Mine(CartPoleEnv):
            pass

        if __name__ == "__main__":
            gymnasium.register("Mine-v0", Mine)
            try:
                shmvec.AsyncVectorEnv([lambda: gymnasium.make("Mine-v0")], context="spawn")
            except gymnasium.error.NameNotFound as error:
                print(*error.__notes__)
        """)
    )
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert "Register the env on import or in the factory" in output.stdout


def test_a_subclass_may_batch_infos_its_own_way():
    class Listing(shmvec.AsyncVectorEnv[np.ndarray, int]):
        def _add_info(self, infos, info, env):
            return {**infos, env: info}

    with Listing([Scripted] * 2) as envs:
        assert envs.reset()[1] == {0: {}, 1: {}}


def test_envs_in_the_caller_hand_out_no_live_object():
    def log(env, action):
        env.log = getattr(env, "log", [])
        env.log.append(action)
        return {"info": {"log": env.log}}

    with shmvec.AsyncVectorEnv([partial(Scripted, log)], num_workers=0) as envs:
        envs.reset(options=["not", "a", "dict"])
        kept = envs.step([1])[4]["log"][0], envs.get_attr("log")[0]
        envs.step([2])
    assert kept == ([1], [1])
