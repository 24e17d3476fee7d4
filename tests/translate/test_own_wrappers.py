"""Users' wrappers and functions, and the way out to Python."""

import importlib
import linecache
import signal
import sys
import traceback
from functools import partial

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers as w

from shmvec import oracle
from shmvec.oracle import assert_same
from shmvec.translate import Refusal
from tests.translate import own_wrappers as own
from tests.translate import traps
from tests.translate.harness import (
    MODES,
    ONE_MODE_QUICKLY,
    check,
    departures,
    factory,
    pair,
    translated,
    vector,
)

CARTPOLE, PENDULUM, LANDER = "CartPole-v1", "Pendulum-v1", "LunarLander-v3"


def in_step(ours, theirs, steps, seed=0):
    theirs.action_space.seed(seed)
    for _ in range(steps):
        actions = theirs.action_space.sample()
        assert_same(ours.step(actions), theirs.step(actions))


def rewarded(function):
    return factory(CARTPOLE, partial(w.TransformReward, func=function))


@pytest.mark.parametrize("mode", ONE_MODE_QUICKLY)
@pytest.mark.parametrize("kind", [own.Shaped, own.Noisy, own.NoopsAndSkips, own.History])
def test_a_wrapper_stays_in_c(kind, mode):
    check(factory(CARTPOLE, kind), 80, count=5, autoreset_mode=mode)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_envs_may_differ_in_their_numbers(dtype):
    check([factory(PENDULUM, partial(own.Smoothed, rate=rate)) for rate in (0.1, 0.7)], 20, dtype)


def test_the_state_of_lists_and_arrays_reaches_python():
    with pair(factory(CARTPOLE, own.History), autoreset_mode="SameStep") as (ours, theirs):
        for seed in range(2):
            oracle.compare(ours, theirs, steps=70, seed=seed)
            for name in ("visits", "counts", "window", "rewards", "totals", "position"):
                assert_same(ours.get_attr(name), theirs.get_attr(name), name)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("mode", MODES)
def test_a_call_that_leaves_has_its_effects_once(mode, workers):
    lines = [], []
    ours, theirs = (factory(CARTPOLE, lambda env, i=i: own.Chatty(env, lines[i])) for i in (0, 1))
    with vector(ours, autoreset_mode=mode, num_workers=workers) as envs:
        oracle.compare(envs, oracle.Oracle([theirs] * 3, autoreset_mode=mode), steps=60)
        ((exit, count),) = departures(envs).items()
    assert lines[0] == lines[1]
    assert 0 < count <= len(lines[0]) == 12
    assert exit.file == own.__file__
    assert "self.write" in linecache.getline(exit.file, exit.line)


@pytest.mark.parametrize("mode", MODES)
def test_a_reset_may_stay_in_python(mode):
    reasons = check(factory(CARTPOLE, own.Randomised), stays_in_c=False, autoreset_mode=mode)
    assert all("gravity" in each.reason for each in reasons)


def test_an_integer_may_outgrow_c():
    assert check(factory(CARTPOLE, own.Doubling), 100, stays_in_c=False)


@pytest.mark.parametrize(
    "layers",
    [(own.Reusing, partial(w.FrameStackObservation, stack_size=2)), (own.Aliased,), (own.Twins,)],
)
def test_an_array_with_two_names_is_right_or_refused(layers):
    try:
        check(factory(CARTPOLE, *layers), stays_in_c=False)
    except Refusal as refusal:
        assert "two names" in str(refusal)


@pytest.mark.parametrize("kind", traps.WRAPPERS)
def test_state_that_is_easy_to_get_wrong_is_right_or_refused(kind):
    try:
        check(factory(CARTPOLE, kind), 50, count=2, stays_in_c=False)
    except Refusal as refusal:
        assert refusal.file == traps.__file__


def test_an_exception_comes_with_its_traceback():
    with vector(factory(CARTPOLE, own.Failing)) as envs:
        envs.reset(seed=0)
        envs.step([0, 1, 0])
        envs.step([1, 0, 1])
        with pytest.raises(ZeroDivisionError) as caught:
            envs.step([0, 1, 0])
        assert traceback.extract_tb(caught.tb)[-1].line == "return reward / self.left"
        assert caught.value.__notes__ == ["That was in env 0."]


def test_numpy_warns_as_it_would():
    with pair(rewarded(lambda r: np.float32(r) * 1e38 * 10)) as (ours, theirs):
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert ours.step([0, 0, 0])[1].tolist() == [np.inf] * 3


def test_an_endless_loop_can_be_interrupted():
    with vector(factory(CARTPOLE, own.Endless), count=1) as envs:
        envs.reset(seed=0)
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            with pytest.raises(KeyboardInterrupt):
                envs.step([0])
        finally:
            signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize(
    ("id", "kind", "why", "words", "line"),
    [
        (CARTPOLE, own.Counting, "shared", "all envs share it", "Counting.calls += 1"),
        (CARTPOLE, own.GlobalNoise, "unsupported", "self.np_random", "np.random.rand()"),
        pytest.param(
            LANDER,
            own.Prying,
            "core",
            "no `lander`",
            "def reward",
            marks=pytest.mark.kernels(LANDER),
        ),
    ],
)
def test_a_refusal_names_the_file_and_the_line(id, kind, why, words, line):
    with pytest.raises(Refusal, match=words) as caught:
        translated([factory(id, kind)] * 2)
    refusal = caught.value
    assert (refusal.kind, refusal.file) == (why, own.__file__)
    assert line in linecache.getline(refusal.file, refusal.line)


def test_envs_that_share_a_filter_are_refused():
    shared = own.Filter(0.5)
    with pytest.raises(Refusal, match="all envs share it"):
        translated([rewarded(shared)] * 2)


def test_without_a_compiler_the_envs_are_left_as_they_were(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    env = factory(CARTPOLE, own.Shaped)()
    with pytest.raises(Refusal, match="No C compiler") as caught:
        vector(lambda: env, count=1)
    assert caught.value.kind == "compiler"
    assert type(env.unwrapped) is type(gymnasium.make(CARTPOLE).unwrapped)


def test_a_users_text_does_not_become_c():
    key = '*/ "); #error \n $1 \\'
    stats = partial(w.RecordEpisodeStatistics, stats_key=key)
    check(factory(CARTPOLE, stats, max_episode_steps=3), 5)


# Source


@pytest.mark.parametrize("count", [1, 2])
def test_edits_between_steps_are_followed(count, monkeypatch):
    offset = 0.5
    monkeypatch.setitem(own.settings, "weights", np.ones(4))
    with pair(rewarded(lambda r: own.scaled(r) + offset), count) as (ours, theirs):
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        in_step(ours, theirs, 9)
        offset = 7.0
        in_step(ours, theirs, 9)
        monkeypatch.setitem(own.settings, "shift", 3.0)
        in_step(ours, theirs, 9)
        own.settings["weights"][2] = 4
        in_step(ours, theirs, 9)
        assert not departures(ours)
        monkeypatch.setattr(own, "SCALE", 5)
        in_step(ours, theirs, 3)
        monkeypatch.undo()
        monkeypatch.setattr(own.scaled, "__code__", (lambda reward: -reward).__code__)
        in_step(ours, theirs, 3)


def test_a_method_that_is_replaced_is_followed(monkeypatch):
    with pair(factory(PENDULUM, own.Smoothed)) as (ours, theirs):
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        in_step(ours, theirs, 2)
        monkeypatch.setattr(own.Smoothed, "action", lambda self, action: -action)
        in_step(ours, theirs, 2)


def test_lambdas_on_one_line_are_told_apart():
    for function in (lambda r: r + 1, lambda r: r + 1.5, lambda r: (lambda k: k * r)(3)):
        check(rewarded(function), 2)


def test_code_from_a_notebook_is_translated(monkeypatch):
    """IPython puts a cell into `linecache`, and compiles its statements one by one."""
    cell = "import numpy as np\ndef squash(r):\n    return np.tanh(r)\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
    space = {"__name__": "__main__", "np": np}
    exec(compile(cell.replace("import numpy as np", ""), "<cell>", "exec"), space)
    check(rewarded(space["squash"]), 2)
    check(rewarded(cloudpickle.loads(cloudpickle.dumps(space["squash"]))), 2)


def test_a_function_without_source_is_refused():
    with pytest.raises(Refusal, match="source of `<lambda>` cannot be found"):
        translated([rewarded(eval("lambda r: r - 0.125"))])


def test_a_file_that_was_edited_after_its_import_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "edited_rewards.py"
    path.write_text("def change(r):\n    return r + 1\n")
    module = importlib.import_module(path.stem)
    try:
        path.write_text("def change(r):\n    return r + 22\n")
        with pytest.raises(Refusal, match=r"is not what .*edited_rewards\.py now says"):
            translated([rewarded(module.change)])
        check(rewarded(importlib.reload(module).change), 2)
    finally:
        del sys.modules[path.stem]
