"""One process looks at all the factories, unless that could give other envs than a process each."""

import itertools
import os
import random
import threading
import types

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import pendulum

import shmvec
from shmvec.drop_in import choice
from shmvec.drop_in.footprints import footprint
from shmvec.oracle import assert_same

COUNT = 0


def pendulum_with(g):
    return gymnasium.make("Pendulum-v1", g=float(g))


def counting_in_a_global():
    global COUNT
    COUNT += 1
    return pendulum_with(COUNT)


class Tally:
    count = 0

    @classmethod
    def next(cls):
        cls.count += 1
        return cls.count


def drawing_from(source):
    return lambda: pendulum_with(next(source))


def popping(values):
    return lambda: pendulum_with(values.pop())


def own_generator(generator):
    return lambda: pendulum_with(generator.uniform(5, 15))


FACTORIES = {
    "global": lambda: counting_in_a_global,
    "class": lambda: lambda: pendulum_with(Tally.next()),
    "count": lambda: drawing_from(itertools.count(1)),
    "cycle": lambda: drawing_from(itertools.cycle([1, 2, 3])),
    "generator": lambda: drawing_from(g for g in range(1, 99)),
    "list": lambda: popping([*range(1, 99)]),
    "default_rng": lambda: own_generator(np.random.default_rng(0)),
    "np.random": lambda: own_generator(np.random),
}


@pytest.mark.parametrize("kind", FACTORIES)
def test_factories_with_state_give_the_envs_that_gymnasium_gets(kind):
    global COUNT
    found = []
    for constructor in (shmvec.AsyncVectorEnv, gymnasium.vector.AsyncVectorEnv):
        COUNT = Tally.count = 0
        np.random.seed(0)
        envs = constructor([FACTORIES[kind]()] * 3, context="fork")
        assert getattr(envs, "backend", "kernel") == "kernel"
        found.append((envs.get_attr("g"), COUNT, Tally.count, np.random.random()))
        envs.close()
    assert_same(*found)


def test_pythons_generator_is_new_for_each_env_as_after_a_fork():
    with shmvec.AsyncVectorEnv([own_generator(random)] * 3, context="fork") as envs:
        assert len(set(envs.get_attr("g"))) == 3


def test_a_patch_that_a_later_factory_undoes_is_found():
    def factory(limit):
        pendulum.DEFAULT_X = limit
        return gymnasium.make("Pendulum-v1")

    factories = [lambda x=x: factory(x) for x in (np.pi, 0.0, np.pi)]
    with shmvec.AsyncVectorEnv(factories, context="fork") as envs:
        assert envs.backend_reason.startswith("Env 1: ")


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_kernel_costs_no_process_per_env(context, tmp_path):
    def factory():
        (tmp_path / str(os.getpid())).touch()
        return gymnasium.make("CartPole-v1")

    with shmvec.AsyncVectorEnv([factory] * 40, context=context) as envs:
        assert envs.backend == "kernel"
    assert len(list(tmp_path.iterdir())) == 2


def test_several_scouts_keep_the_envs_in_order():
    with shmvec.AsyncVectorEnv([lambda g=g: pendulum_with(g) for g in range(1, 131)]) as envs:
        assert (envs.backend, envs.get_attr("g")) == ("kernel", tuple(range(1, 131)))


def test_one_seeded_space_among_like_envs_is_kept():
    def factory(seed):
        env = gymnasium.make("CartPole-v1")
        if seed:
            env.action_space.seed(seed)
        return env

    with shmvec.AsyncVectorEnv([lambda s=s: factory(s) for s in (0, 0, 7, 0)]) as envs:
        assert_same(envs.get_attr("action_space")[2].np_random, np.random.default_rng(7))


def test_a_footprint_changes_with_the_state_and_only_with_it():
    held = types.SimpleNamespace(lock=threading.Lock(), table=np.zeros(3), seen=set())
    held.itself = held

    def factory():
        return factory, held

    prints = [footprint(factory), footprint(factory)]
    held.table[1] = 1
    prints.append(footprint(factory))
    held.seen.add(1)
    prints.append(footprint(factory))
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_packing_is_advised_once_where_processes_far_outnumber_the_cores(monkeypatch, caplog):
    monkeypatch.setattr(choice, "_CROWD", 0)
    choice._advise_packing.cache_clear()
    for options in ({"num_workers": 1}, {}, {}):
        shmvec.AsyncVectorEnv([lambda: pendulum_with(9)], backend="python", **options).close()
        assert len(caplog.records) == (not options)
    assert "num_workers=" in caplog.text
