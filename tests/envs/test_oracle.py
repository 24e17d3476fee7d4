"""Every kernel beside Gymnasium, from the seed alone."""

import itertools
from collections import Counter, defaultdict

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.envs import catalogue
from shmvec.kernels.abi import library
from shmvec.oracle import Mismatch, assert_same, compare, oracle_for
from tests.conftest import ORACLE
from tests.envs.cases import Case, all_cases
from tests.envs.ids import MINIGRID, typical, with_slow, without_atari

CASES = all_cases()
IDS = without_atari()

MODES = ("NextStep", "SameStep", "Disabled")
# The portable build and the best. test_instruction_sets.py holds any in between to the same bits.
ISAS = list(dict.fromkeys(library.usable_instruction_sets()[end] for end in (0, -1)))
WORKERS = (0, 2, None)
WRAPPERS = {"NextStep": [RecordEpisodeStatistics], "SameStep": [RecordEpisodeStatistics]}


def kernel_of(case):
    spec = gymnasium.registry.get(case.id)  # another Gymnasium may lack the id
    return spec and spec.entry_point


def ends(case):
    return case.terminates or case.truncates


def usual_modes():
    """For each case, the one of its modes that its kernel has had least. The others are slow."""
    uses, chosen = Counter(), {}
    for case in sorted(CASES, key=lambda case: (not ends(case), len(case.modes))):
        _, chosen[str(case)] = min((uses[kernel_of(case), mode], mode) for mode in case.modes)
        uses[kernel_of(case), chosen[str(case)]] += 1
    return chosen


USUAL_MODE = usual_modes()


def long_runs():
    """Every case in each of its modes, on each build. All but one run of a case are slow.

    A mode's cases take the worker counts and, for that one run, the builds in turn. A case with a
    single mode is there for the kernel's own paths, so it takes the build that most users get.
    """
    turns = defaultdict(lambda: itertools.cycle(itertools.product(WORKERS, ISAS)))
    for case in CASES:
        for mode in case.modes:
            usual, single = mode == USUAL_MODE[str(case)], len(case.modes) == 1
            workers, in_turn = next(turns[mode, usual, single])
            for isa in ISAS:
                quick = usual and isa == (ISAS[-1] if single else in_turn)
                yield pytest.param(
                    case, mode, isa, workers, marks=() if quick else pytest.mark.slow
                )


LONG_RUNS = list(long_runs())

# A Latin square, so that any two of mode, build and worker count meet in some row.
PAIRINGS = [
    (mode, ISAS[(row + column) % len(ISAS)], workers)
    for row, mode in enumerate(MODES)
    for column, workers in enumerate(WORKERS)
]


@pytest.mark.kernels(parameter="case")
@pytest.mark.parametrize(("case", "mode", "isa", "workers"), LONG_RUNS, ids=str)
def test_episodes_agree_bit_for_bit(case, mode, isa, workers, monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", isa)
    assert_agrees(case, mode, workers)


@pytest.mark.parametrize(("mode", "isa", "workers"), PAIRINGS)
@pytest.mark.parametrize("id", {gymnasium.spec(id).entry_point: id for id in typical(IDS)}.values())
def test_every_kernel_restarts_episodes_in_every_pairing(id, mode, isa, workers, monkeypatch):
    monkeypatch.setenv("SHMVEC_ISA", isa)
    case = Case(id, "brief", steps=3, num_envs=2, kwargs={"max_episode_steps": 1}, truncates=True)
    assert_agrees(case, mode, workers)


def test_the_runs_cover_the_modes_builds_and_worker_counts():
    every = set(itertools.product(MODES, ISAS, WORKERS))
    assert {run.values[1:] for run in LONG_RUNS if not run.marks} == every
    for a, b in itertools.combinations(range(3), 2):
        assert {(row[a], row[b]) for row in PAIRINGS} == {(row[a], row[b]) for row in every}


def assert_agrees(case, mode, workers):
    common = {"autoreset_mode": mode, "wrappers": WRAPPERS.get(mode, []), **case.kwargs}
    oracle = oracle_for(case.id, case.num_envs, **common)
    with shmvec.make_vec(
        case.id, case.num_envs, backend="kernel", num_workers=workers, **common
    ) as envs:
        for name, values in case.attributes.items():
            envs.set_attr(name, values)
            oracle.set_attr(name, values)
        tally = compare(
            envs,
            oracle,
            case.policy_beside(oracle),
            steps=case.steps,
            seed=case.seed,
            options=case.options,
            inspect=case.inspect,
        )
    assert tally.terminations > 0 or not case.terminates
    assert tally.truncations > 0 or not case.truncates


@pytest.mark.parametrize("id", IDS)
def test_every_kernel_has_a_case(id):
    assert any(case.id == id for case in CASES)


@pytest.mark.parametrize("id", IDS)
def test_every_kernel_ends_episodes_in_every_mode_without_the_slow_tests(id):
    own = [case for case in CASES if kernel_of(case) == gymnasium.spec(id).entry_point]
    assert {USUAL_MODE[str(case)] for case in own if ends(case)} == set(MODES)


@pytest.mark.skipif(gymnasium.__version__ != ORACLE, reason="other versions have other ids")
def test_every_id_of_a_family_with_kernels_has_one():
    def family(entry_point):
        return str(entry_point).split(":")[0].split(".")[:3]

    families = [family(entry_point) for entry_point in catalogue.twins()]
    expected = {
        spec.id
        for spec in gymnasium.registry.values()
        if family(spec.entry_point) in families
        and not spec.id.startswith("Test")
        and "ale_py" not in str(spec.entry_point)
    }
    assert expected - {"Pusher-v4"} == {*IDS} - {*MINIGRID}  # MuJoCo 3 refuses Pusher-v4


@pytest.mark.parametrize("id", with_slow(IDS))
def test_spaces_and_metadata_are_gymnasiums(id):
    oracle = oracle_for(id, 3)
    with shmvec.make_vec(id, 3, backend="kernel") as envs:
        for name in ("observation_space", "action_space"):
            assert getattr(envs, name) == getattr(oracle, name)
            ours, theirs = (getattr(each, f"single_{name}") for each in (envs, oracle))
            assert ours == theirs
            if isinstance(ours, gymnasium.spaces.Box):  # whose == has a tolerance
                assert_same((ours.low, ours.high), (theirs.low, theirs.high), name)
        assert envs.metadata == oracle.metadata
        assert envs.spec.max_episode_steps == gymnasium.spec(id).max_episode_steps


@pytest.mark.parametrize("id", with_slow(IDS))
def test_the_harness_catches_one_extra_draw(id):
    def draw_once(envs, oracle):
        if not drawn:
            drawn.append(oracle.envs[1].np_random.random())

    drawn = []
    with shmvec.make_vec(id, 2, backend="kernel") as envs, pytest.raises(Mismatch, match=r"\[1\]"):
        compare(envs, oracle_for(id, 2), steps=3, inspect=draw_once)


def test_the_harness_catches_a_constant_off_by_one_ulp():
    oracle = oracle_for("Pendulum-v1", 2)
    oracle.set_attr("dt", [0.05, float(np.nextafter(0.05, 1))])
    with (
        shmvec.make_vec("Pendulum-v1", 2, backend="kernel") as envs,
        pytest.raises(Mismatch, match=r"at step \d+: (obs|reward)\[1"),
    ):
        compare(envs, oracle, steps=200)
