"""The particle kernels give mpe2's numbers, and stand in only for its stock envs."""

import dataclasses
import os
import signal
from functools import partial
from pathlib import Path

import mpe2
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from mpe2 import simple_spread_v4, simple_tag_v4
from mpe2._mpe_utils import core
from mpe2.all_modules import mpe_environments
from pettingzoo.utils import BaseParallelWrapper, conversions

from shmvec.envs import catalogue
from shmvec.errors import NoKernelError
from shmvec.oracle import Mismatch, assert_same
from shmvec.pettingzoo import ParallelVectorEnv, make_vec, oracle
from tests.agents.particle_cases import CASES, FEW, MODULES, SMOOTH, Case, skilfully

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
MODES = list(AutoresetMode)
SPREAD = simple_spread_v4.parallel_env
SAVED = Path(__file__).with_name("spread.snapshot")


def loop_of(factory, count=2, mode=AutoresetMode.NEXT_STEP):
    return oracle.Loop([factory() for _ in range(count)], mode)


def go_on(envs, loop, steps):
    policy = oracle.random_policy(envs)
    for _ in range(steps):
        actions = policy(None, None)
        assert_same(envs.step(actions), loop.step(actions))


def test_every_id_has_a_kernel_and_every_argument_a_case():
    assert {id for twin in catalogue.joint_twins().values() for id in twin.ids} == set(
        mpe_environments
    )
    tried = {name for case in CASES for name in case.kwargs} | {"render_mode", "dynamic_rescaling"}
    for module in MODULES.values():
        assert module.raw_env()._ezpickle_kwargs.keys() <= tried


@pytest.mark.parametrize("case", CASES, ids=str)
def test_episodes_agree(case):
    case.run(MODES[CASES.index(case) % 3], num_workers=0)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_more_episodes_agree_in_the_other_modes_and_in_the_portable_build(case, monkeypatch):
    index = CASES.index(case)
    case.run(MODES[(index + 1) % 3], num_envs=5, rounds=3, seed=100, num_workers=0)
    monkeypatch.setenv("SHMVEC_ISA", "baseline")
    case.run(MODES[(index + 2) % 3], num_envs=5, rounds=2, seed=200, num_workers=2)


@pytest.mark.parametrize("fault", ["draw", "ulp"])
def test_the_comparison_can_fail(fault):
    def inspect(envs, loop):
        env = loop.envs[0].unwrapped
        if fault == "draw":
            env.np_random.random()
        else:
            env.world.dt = np.nextafter(0.1, 1)

    with pytest.raises(Mismatch, match="np_random" if fault == "draw" else "rewards"):
        Case("simple_spread", steps=25).run(AutoresetMode.NEXT_STEP, inspect=inspect)


@pytest.mark.parametrize(
    "case",
    [
        Case("simple_reference", SMOOTH | {"dynamic_rescaling": False}, steps=4),
        Case("simple_speaker_listener", steps=4),
        Case("collect_treasure", FEW | SMOOTH | {"num_treasures": 9}, skilfully, 24, earns=4),
        *(pytest.param(Case(name, steps=5), marks=pytest.mark.slow) for name in MODULES),
    ],
    ids=str,
)
def test_frames_and_attributes_agree(case):
    def inspect(envs, loop):
        env = loop.envs[-1].unwrapped
        assert_same(envs.render(-1), (env.render(),), "frame")
        assert envs.get_attr("agents", -1) == (env.agents,)

    case = dataclasses.replace(case, kwargs={**case.kwargs, "render_mode": "rgb_array"})
    case.run(AutoresetMode.NEXT_STEP, num_envs=2, inspect=inspect)


@pytest.mark.parametrize("name", ["collect_treasure", "simple_line", "simple_crypto"])
def test_python_envs_carry_on_where_the_kernel_cannot(name):
    factory = partial(MODULES[name].parallel_env, max_cycles=8)
    with ParallelVectorEnv([factory] * 2, num_workers=0) as envs:
        loop = loop_of(factory)
        oracle.compare(envs, loop, steps=4)
        envs.set_attr("dynamic_rescaling", False)
        assert envs.backend == "python" and "dynamic_rescaling" in envs.backend_reason
        go_on(envs, loop, 7)


def test_actions_of_mixed_precision_go_to_python_envs():
    factory = partial(simple_tag_v4.parallel_env, **SMOOTH)
    with ParallelVectorEnv([factory] * 2, num_workers=0) as envs:
        sample = oracle.random_policy(envs)

        def policy(obs, rng):
            return {**sample(obs, rng), "agent_0": rng.random((2, 5))}

        oracle.compare(envs, loop_of(factory), policy, steps=4)
        assert envs.backend == "python" and "all float32" in envs.backend_reason


def test_envs_may_differ_in_settings_and_be_given_new_ones():
    factories = [partial(SPREAD, max_cycles=3 + i, local_ratio=i / 4) for i in range(3)]
    with ParallelVectorEnv(factories, backend="kernel") as envs:
        loop = oracle.Loop([factory() for factory in factories], envs.autoreset_mode)
        oracle.compare(envs, loop, steps=6)
        envs.set_attr("max_cycles", 2, indices=2)
        loop.envs[2].unwrapped.max_cycles = 2
        assert envs.get_attr("max_cycles") == (3, 4, 2)
        go_on(envs, loop, 6)


def test_a_factorys_seed_is_kept():
    def seeded():
        env = SPREAD()
        env.reset(seed=7)
        env.step(dict.fromkeys(env.agents, 1))
        return env

    with ParallelVectorEnv([seeded] * 2, backend="kernel") as envs:
        assert_same(envs.reset(), loop_of(seeded).reset(None))


def test_many_envs_need_no_python_env_each_and_begin_apart():
    with make_vec("mpe/simple_v3", 20_000) as envs:  # in Python each would take 2 MB
        obs, _ = envs.reset()
        assert len(np.unique(obs["agent_0"][:100], axis=0)) == 100


def changed(change):
    def factory():
        env = SPREAD()
        change(env.unwrapped)
        return env

    return factory


@pytest.mark.parametrize(
    ("factory", "reason"),
    [
        (changed(lambda env: setattr(env.world, "damping", 0.5)), "`world` has been changed"),
        (changed(lambda env: setattr(env.world.agents[1], "u_noise", 1)), "`world`"),
        (changed(lambda env: setattr(env.scenario, "reward", max)), "`scenario`"),
        (changed(lambda env: setattr(env, "observe", env.observe)), "`observe` has been added"),
        (changed(lambda env: setattr(env, "local_ratio", np.float32(0.1))), "int or a float"),
        (lambda: BaseParallelWrapper(SPREAD()), "wrapper BaseParallelWrapper"),
        (lambda: conversions.aec_to_parallel(simple_spread_v4.raw_env()), "`parallel_env` makes"),
        (simple_spread_v4.env, "`parallel_env` makes"),
        (partial(SPREAD, render_mode="human"), "render mode 'human'"),
        (partial(MODULES["simple_line"].parallel_env, N=70), "room for 128"),
    ],
)
def test_what_is_not_stock_stays_in_python(factory, reason):
    with pytest.raises(NoKernelError, match=reason):
        ParallelVectorEnv([factory] * 2, backend="kernel")


def test_each_env_is_looked_at():
    odd = changed(lambda env: setattr(env.world, "dt", 0.2))
    with ParallelVectorEnv([SPREAD, odd], num_workers=0) as envs:
        assert envs.backend == "python" and envs.backend_reason.startswith("Env 1: The env's")
        oracle.compare(envs, oracle.Loop([SPREAD(), odd()], envs.autoreset_mode), steps=3)
    with pytest.raises(NoKernelError, match="differ in `curriculum`"):
        ParallelVectorEnv([SPREAD, partial(SPREAD, curriculum=True)], backend="kernel")
    generator = np.random.default_rng(0)
    sharing = changed(lambda env: setattr(env, "np_random", generator))
    with pytest.raises(NoKernelError, match="share a generator"):
        ParallelVectorEnv([sharing] * 2, backend="kernel", num_workers=0)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (core.World, "integrate_state"),
        (mpe2.simple_spread.simple_spread.Scenario, "reward"),
        (conversions.aec_to_parallel_wrapper, "step"),
        (np, "logaddexp"),
    ],
)
def test_patched_code_stays_in_python(owner, name, monkeypatch):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: original(*given))
    with pytest.raises(NoKernelError, match=f"{name} has been patched"):
        ParallelVectorEnv([SPREAD], backend="kernel")


def test_a_machine_that_computes_otherwise_keeps_python_envs(monkeypatch, tmp_path):
    from shmvec.envs.particles import arithmetic

    monkeypatch.setenv("SHMVEC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PYGAME_FORCE_SCALE", "default")  # so that no verdict is remembered
    is_fused = arithmetic._norm_is_fused()
    monkeypatch.setattr(arithmetic, "_norm_is_fused", lambda: not is_fused)
    with pytest.raises(NoKernelError, match="gives other numbers"):
        ParallelVectorEnv([MODULES["simple_line"].parallel_env], backend="kernel")


def test_a_snapshot_resumes_and_fits_only_its_own_arguments():
    with make_vec("mpe2:mpe/simple_spread_v4", 2, backend="kernel") as envs:
        loop = loop_of(SPREAD)
        oracle.compare(envs, loop, steps=5)
        for snapshot in (envs.get_state(), SAVED.read_bytes()):
            envs.reset(seed=9)
            assert_same(envs.set_state(snapshot)[0], loop._observations())
        go_on(envs, loop, 25)
    with (
        make_vec("mpe/simple_spread_v4", 2, curriculum=True) as other,
        pytest.raises(ValueError, match="snapshot"),
    ):
        other.set_state(snapshot)


def test_first_ready_stepping():
    with ParallelVectorEnv([SPREAD] * 4, backend="kernel", num_workers=2, batch_size=2) as envs:
        loops = [loop_of(SPREAD, 1) for _ in range(4)]
        expected = [loop.reset(index)[0] for index, loop in enumerate(loops)]
        envs.async_reset(seed=0)
        for turn in range(12):
            obs, *_, infos = envs.recv()
            for row, env in enumerate(infos["env_id"]):
                assert_same({a: own[row : row + 1] for a, own in obs.items()}, expected[env])
                expected[env] = loops[env].step(dict.fromkeys(obs, np.array([turn % 5])))[0]
            envs.send(dict.fromkeys(obs, np.full(2, turn % 5)), infos["env_id"])


def test_a_restart_truncates_only_the_dead_workers_envs():
    options = {"backend": "kernel", "num_workers": 2, "on_worker_failure": "restart"}
    with ParallelVectorEnv([SPREAD] * 2, **options) as envs:
        envs.reset(seed=0)
        actions = dict.fromkeys(envs.possible_agents, (1, 1))
        envs.step(actions)
        os.kill(pid := envs.worker_pids[1], signal.SIGSTOP)
        envs.step_async(actions)
        os.kill(pid, signal.SIGKILL)
        _, rewards, _, truncations, _ = envs.step_wait()
        assert (
            truncations["agent_1"].tolist() == (rewards["agent_1"] == 0).tolist() == [False, True]
        )
        envs.step(actions)
        assert envs.get_attr("steps") == (3, 0)


def test_the_flat_view_of_a_kernel_is_a_view():
    with ParallelVectorEnv([SPREAD] * 2, backend="kernel", copy=False) as envs:
        flat, loop = envs.flat(), loop_of(SPREAD)
        assert np.shares_memory(envs.reset()[0]["agent_2"], flat.reset(seed=0)[0])
        loop.reset(0)
        actions = np.array([[1, 2, 3], [4, 0, 1]])
        obs, reward, *_ = flat.step(actions.reshape(-1))
        theirs = loop.step(dict(zip(loop.agents, actions.T, strict=True)))
        assert_same((obs[2::3], reward[2::3]), (theirs[0]["agent_2"], theirs[1]["agent_2"]))
