"""`shmvec.jax.bind`."""

import gc
from functools import partial

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError
from gymnasium.wrappers import NormalizeObservation

import shmvec
from shmvec.jax import binding, port
from shmvec.oracle import assert_same, oracle_for
from tests.faults import trap
from tests.rollouts import kitchen, row, sampled, stacked

ERRORS = (jax.errors.JaxRuntimeError, ValueError)


def scanner(step):
    return jax.jit(partial(jax.lax.scan, step))


def as_jax_has_it(results):
    return jax.tree.map(lambda leaf: np.asarray(jnp.asarray(leaf)), results)


def assert_scan_equals_steps(scan, handle, oracle, actions):
    actions = as_jax_has_it(actions)
    handle, results = scan(handle, actions)
    expected = [oracle.step(row(actions, t))[:4] for t in range(len(results[1]))]
    assert_same(as_jax_has_it(results), as_jax_has_it(stacked(expected)))
    return handle


@pytest.fixture
def python_steps(monkeypatch):
    """Counts the steps that the handler leaves to Python."""
    calls, serve = [], port.Port.serve
    monkeypatch.setattr(port.Port, "serve", lambda *args: (calls.append(1), serve(*args)))
    return calls


@pytest.mark.parametrize(
    ("id", "options", "is_wide", "in_c"),
    [
        ("CartPole-v1", {}, False, True),
        ("Pendulum-v1", {"num_workers": 2, "copy": False}, True, True),
        ("Blackjack-v1", {"autoreset_mode": "SameStep"}, False, True),
        ("Pendulum-v1", {"wrappers": [NormalizeObservation]}, False, False),
        ("CartPole-v1", {"backend": "python", "num_workers": 0}, True, False),
    ],
)
def test_a_scan_gives_gymnasiums_numbers(id, options, is_wide, in_c, python_steps):
    shared = {name: options[name] for name in options.keys() & {"wrappers", "autoreset_mode"}}
    oracle = oracle_for(id, 5, max_episode_steps=9, **shared)
    with shmvec.make_vec(id, 5, max_episode_steps=9, **options) as envs, jax.enable_x64(is_wide):
        handle, step = shmvec.jax.bind(envs)
        scan = scanner(step)
        envs.reset(seed=0), oracle.reset(seed=0)
        for turn in range(2):
            handle = assert_scan_equals_steps(scan, handle, oracle, sampled(envs, 40, turn))
            actions = envs.action_space.sample()
            kept, expected = envs.step(actions)[:4], oracle.step(actions)[:4]
            assert_same(kept, expected)
        assert (len(python_steps) < 20) if in_c else (len(python_steps) == 80)
        assert_scan_equals_steps(scan, handle, oracle, sampled(envs, 40))
        if envs.copy:
            assert_same(kept, expected)


def test_a_users_kernel_with_nested_spaces_and_its_failure(own_registry, python_steps):
    (envs, actions), (reference, _) = kitchen(5), kitchen(5)
    with envs, reference:
        handle, step = shmvec.jax.bind(envs)
        assert_scan_equals_steps(scanner(step), handle, reference, actions)
        assert len(python_steps) < 8
        actions["command"][4:, 3] = 0
        with pytest.raises(ERRORS, match=r"Env 3 .* told to fail"):
            jax.block_until_ready(scanner(step)(handle, actions))
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step(row(actions, 0))


def test_steps_with_actions_of_other_types_keep_their_own_precision():
    oracle = oracle_for("Pendulum-v1", 3)
    with shmvec.make_vec("Pendulum-v1", 3) as envs, jax.enable_x64(True):
        handle, step = shmvec.jax.bind(envs)
        envs.reset(seed=0), oracle.reset(seed=0)
        for dtype in (np.float32, np.float64, np.float32):
            actions = sampled(envs, 9).astype(dtype) * dtype(0.7)
            handle = assert_scan_equals_steps(scanner(step), handle, oracle, actions)


def test_a_call_from_python_waits_for_the_steps_that_were_dispatched():
    actions = np.ones((20_000, 64), np.int32)
    with shmvec.make_vec("CartPole-v1", 64) as envs, shmvec.make_vec("CartPole-v1", 64) as other:
        handle, step = shmvec.jax.bind(envs)
        scan = scanner(lambda handle, actions: (step(handle, actions)[0], None))
        envs.reset(seed=0), other.reset(seed=0)
        for _ in range(3):
            scan(handle, actions)  # even though nothing uses its results
            seen = envs.observations
            assert_same(seen, other.rollout(actions).observations[-1])


def test_without_a_compiler_steps_go_through_a_callback(monkeypatch, python_steps):
    monkeypatch.setattr(binding, "library", lambda: None)
    oracle = oracle_for("CartPole-v1", 3)
    with shmvec.make_vec("CartPole-v1", 3) as envs:
        handle, step = shmvec.jax.bind(envs)
        envs.reset(seed=0), oracle.reset(seed=0)
        assert_scan_equals_steps(scanner(step), handle, oracle, sampled(envs, 30))
    assert not python_steps


def test_beside_an_accelerator_a_step_for_the_cpu_is_still_the_custom_call(
    monkeypatch, python_steps
):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    oracle = oracle_for("CartPole-v1", 3)
    with shmvec.make_vec("CartPole-v1", 3) as envs:
        handle, step = shmvec.jax.bind(envs)
        envs.reset(seed=0), oracle.reset(seed=0)
        assert_scan_equals_steps(scanner(step), handle, oracle, sampled(envs, 30))
    assert len(python_steps) == 1


def test_a_step_that_outlasts_a_wait_or_loses_its_worker(own_registry):
    actions = np.zeros((6, 4), np.int32)
    actions[2, 0], actions[4, 3] = trap.DAWDLE, trap.EXIT
    with trap.make("kernel", on_worker_failure="restart") as envs:
        handle, step = shmvec.jax.bind(envs)
        envs.reset(seed=0)
        _, (obs, _, _, truncated) = scanner(step)(handle, actions)
        assert obs[:, 0, trap.STEPS].tolist() == [1, 2, 3, 4, 5, 6]
        assert np.argwhere(truncated).tolist() == [[4, 2], [4, 3]]


@pytest.mark.parametrize("end", ["close", "drop"])
def test_a_handle_of_a_closed_env_raises(end):
    envs, actions = shmvec.make_vec("CartPole-v1", 4, num_workers=1), np.zeros((3, 4), np.int32)
    handle, step = shmvec.jax.bind(envs)
    compiled = scanner(step).lower(handle, actions).compile()
    envs.reset(seed=0)
    jax.block_until_ready(compiled(handle, actions))
    if end == "close":
        envs.close()
        with pytest.raises(ClosedEnvironmentError):
            step(handle, actions[0])
    else:
        del envs, step
        jax.clear_caches()
        gc.collect()
    with pytest.raises(ERRORS, match="closed or dropped"):
        jax.block_until_ready(compiled(handle, actions))


def test_bad_input_is_named():
    with shmvec.make_vec("CartPole-v1", 2, backend="kernel") as envs:
        (handle, step), push = shmvec.jax.bind(envs), np.zeros((3, 2), np.int32)
        with pytest.raises(ERRORS, match="Cannot call env"):
            jax.block_until_ready(step(handle, push[0]))
        envs.reset(seed=0)
        push[2, 1] = 7
        with pytest.raises(ERRORS, match="action for env 1 is 7"):
            jax.block_until_ready(scanner(step)(handle, push))
        with pytest.raises(ERRORS, match="not that of this step"):
            jax.block_until_ready(step(handle + 1, push[0]))
        with pytest.raises(ValueError, match=r"need \(2,\)"):
            step(handle, push)
        with pytest.raises(TypeError, match="bfloat16"):
            step(handle, jnp.zeros(2, jnp.bfloat16))
        with pytest.raises(TypeError, match="handle from `bind`"):
            step(push[0], handle)
        with pytest.raises(NotImplementedError, match="vmap"):
            jax.vmap(step, (None, 0))(handle, push)
        with pytest.raises(TypeError, match="without vector wrappers"):
            shmvec.jax.bind(gymnasium.vector.VectorWrapper(envs))
        assert step(handle, push[0])[1][1].tolist() == [1, 1]
