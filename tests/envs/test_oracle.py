"""Every kernel beside Gymnasium, from the seed alone."""

import inspect
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

import shmvec
from shmvec.kernels import catalogue
from shmvec.oracle import Mismatch, assert_same, compare, oracle_for
from tests.conftest import ORACLE
from tests.envs.cases import all_cases

CASES = all_cases()
IDS = shmvec.list_kernels()

# Each mode also takes another build and another way of sharing the envs, at no extra cost.
SETTINGS = {
    "NextStep": ("", None, [RecordEpisodeStatistics]),
    "SameStep": ("baseline", 0, [RecordEpisodeStatistics]),
    "Disabled": ("", 2, []),
}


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


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        pytest.param(case, mode, marks=() if mode == USUAL_MODE[str(case)] else pytest.mark.slow)
        for case in CASES
        for mode in case.modes
    ],
    ids=str,
)
def test_episodes_agree_bit_for_bit(case, mode, monkeypatch):
    isa, workers, wrappers = SETTINGS[mode]
    if isa:
        monkeypatch.setenv("SHMVEC_ISA", isa)
    common = {"autoreset_mode": mode, "wrappers": wrappers, **case.kwargs}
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
            case.policy() if inspect.isclass(case.policy) else case.policy,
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
    assert {USUAL_MODE[str(case)] for case in own if ends(case)} == set(SETTINGS)


@pytest.mark.skipif(gymnasium.__version__ != ORACLE, reason="other versions have other ids")
def test_every_id_of_a_family_with_kernels_has_one():
    def family(entry_point):
        return str(entry_point).split(":")[0].split(".")[:3]

    families = [family(entry_point) for entry_point in catalogue.twins()]
    expected = {
        spec.id
        for spec in gymnasium.registry.values()
        if family(spec.entry_point) in families and not spec.id.startswith("Test")
    }
    assert expected == set(IDS)


@pytest.mark.parametrize("id", IDS)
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


@pytest.mark.parametrize("id", IDS)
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
