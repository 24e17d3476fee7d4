"""Compares each family with its original, bit for bit, for a given amount of CPU time.

    python -m tests.long.families [FAMILY ...] --seconds 60

It takes a family's test cases in a random order, from fresh seeds and for more steps than the tests
do, and goes through them again until the time is up. Atari and CarRacing have scripts of their own.
"""

import argparse
import dataclasses
import importlib
import itertools
import os
import random
import sys
from functools import partial

import gymnasium
from pettingzoo.utils.env_logger import EnvLogger

import shmvec
from shmvec.oracle import Tally, compare, oracle_for
from tests.agents import particle_cases
from tests.envs.ids import MUJOCO
from tests.translate import harness, own_wrappers, programs

STRETCH = 4  # times a case's own steps


def run_case(case, mode, seed):
    common = {"autoreset_mode": mode, **case.kwargs}
    oracle = oracle_for(case.id, case.num_envs, **common)
    with shmvec.make_vec(case.id, case.num_envs, backend="kernel", num_workers=0, **common) as envs:
        for name, values in case.attributes.items():
            envs.set_attr(name, values)
            oracle.set_attr(name, values)
        policy, steps = case.policy_beside(oracle), STRETCH * case.steps
        return compare(envs, oracle, policy, steps=steps, seed=seed, options=case.options)


def cases_of(family):
    cases = importlib.import_module(f"tests.envs.cases.{family}").CASES
    if family == "mujoco":  # its cases cut episodes short, so add one of full length for each id
        whole = {"name": "whole", "steps": 1100 // STRETCH, "num_envs": 1, "kwargs": {}}
        firsts = [next(case for case in cases if case.id == id) for id in MUJOCO]
        cases = cases + [dataclasses.replace(case, **whole) for case in firsts]
    return {str(case): partial(run_case, case) for case in cases}


def run_particles(case, mode, seed):
    mode = gymnasium.vector.AutoresetMode(mode)
    return case.run(mode, 2, STRETCH, seed, is_own_run=False, num_workers=0)


def particles():
    EnvLogger.suppress_output()  # a line for each action that is clipped
    return {
        f"{i}: {case}": partial(run_particles, case) for i, case in enumerate(particle_cases.CASES)
    }


def run_wrapped(make, mode, seed):
    with harness.pair(make, 3, mode) as (ours, theirs):
        return compare(ours, theirs, steps=2100, seed=seed)


def wrappers():
    bodies = ["Pendulum-v1", "MountainCarContinuous-v0", "BipedalWalker-v3", "Hopper-v5"]
    stacks = [(id, harness.clean_rl) for id in bodies]
    names = ["Shaped", "Noisy", "NoopsAndSkips", "History", "Randomised"]
    stacks += [("CartPole-v1", getattr(own_wrappers, name)) for name in names]
    return {
        f"{id} under {layer.__name__}": partial(run_wrapped, harness.factory(id, layer))
        for id, layer in stacks
    }


def run_program(mode, seed):
    """The random env chooses its own mode. One that the translator refuses counts for nothing."""
    tally = Tally()
    return tally if programs.check(seed, tally) in ("C", "partly") else None


FAMILIES = {
    **{name: partial(cases_of, name) for name in ("classic_control", "toy_text", "box2d")},
    **{name: partial(cases_of, name) for name in ("mujoco", "minigrid")},
    "particles": particles,
    "wrappers": wrappers,
    "own_envs": lambda: {"a random program": run_program},
}


def cpu_seconds():
    """The compiler's and the gate's count too."""
    return sum(os.times()[:4])


def compare_family(family, seconds, seed):
    rng, cases = random.Random(f"{family}/{seed}"), FAMILIES[family]()
    order, end = rng.sample(list(cases), len(cases)), cpu_seconds() + seconds
    tallies, covered = [], set()
    for name in itertools.cycle(order):
        mode, seed = rng.choice(harness.MODES), rng.getrandbits(30)
        try:
            tally = cases[name](mode, seed)
        except BaseException:
            print(f"{family}: {name} failed under {mode} from the seed {seed}.", file=sys.stderr)
            raise
        if tally:
            tallies.append(tally)
            covered.add(name)
        if tallies and cpu_seconds() > end:
            break
    return (
        f"{family} agrees in {len(tallies):,} runs of {len(covered)} of its {len(cases)} cases: "
        f"{sum(t.steps for t in tallies):,} steps, {sum(t.episodes for t in tallies):,} episodes."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time, for each family")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.families) - set(FAMILIES):
        parser.error(f"There is no family {min(unknown)}. They are {', '.join(FAMILIES)}.")
    for family in given.families or FAMILIES:
        print(compare_family(family, given.seconds, given.seed), flush=True)


if __name__ == "__main__":
    main()
