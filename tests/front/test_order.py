"""Walks the table of phases with real vector envs."""

import contextlib
import itertools
import multiprocessing
import os
import signal

import numpy as np
import pytest
from gymnasium import error
from gymnasium.vector.async_vector_env import AsyncState

import shmvec
from shmvec.front.order import TRANSITIONS, Event, Phase
from shmvec.oracle import assert_same, oracle_for

PUSH = np.array([0, 1, 1, 0])


def successor(old):
    """The backend of another vector env, which has been reset with the seed 5."""
    other = shmvec.make_vec("CartPole-v1", **{**vars(old.options), "backend": "python"})
    other.reset(seed=5)
    return other._backend


def fail_a_call(envs):
    with pytest.raises(AttributeError):
        envs.get_attr("nothing")


def lose_a_step(envs):
    """As an interrupt in `step_wait` would."""
    envs.step_async(PUSH)
    envs._order.move(Event.GIVE_UP)


def call(envs):
    envs.call_async("gravity")


WAYS_IN = {
    Phase.IDLE: [],
    Phase.FLOWING: [lambda envs: envs.step(PUSH)],
    Phase.STALE: [fail_a_call],
    Phase.LOST: [lose_a_step],
    Phase.STEPPING: [lambda envs: envs.step_async(PUSH)],
    Phase.RESETTING: [lambda envs: envs.reset_async()],
    Phase.ROLLING: [lambda envs: envs.rollout_async(PUSH[None])],
    Phase.CALLING: [call],
    Phase.CALLING_LOST: [lose_a_step, call],
    Phase.CLOSED: [lambda envs: envs.close()],
}
REQUESTS = {
    Event.STEP: lambda envs: envs.step_async(PUSH),
    Event.STEP_WAIT: lambda envs: envs.step_wait(),
    Event.RESET: lambda envs: envs.reset_async(),
    Event.RESET_WAIT: lambda envs: envs.reset_wait(),
    Event.ROLLOUT: lambda envs: envs.rollout_async(PUSH[None]),
    Event.ROLLOUT_WAIT: lambda envs: envs.rollout_wait(),
    Event.CALL: call,
    Event.CALL_WAIT: lambda envs: envs.call_wait(),
    Event.SEND: lambda envs: envs.send(PUSH[:2], [0, 1]),
    Event.RECEIVE: lambda envs: envs.recv(),
    Event.SNAPSHOT: lambda envs: envs.get_state(),
    Event.RESTART: lambda envs: envs.async_reset(),
    Event.HAND_OVER: lambda envs: envs._hand_over(successor, "A test asked for it."),
}


def refusal(phase, request):
    if phase is Phase.CLOSED:
        return error.ClosedEnvironmentError
    if request.name.endswith("_WAIT"):
        return error.NoAsyncCallError
    return error.ResetNeeded if phase is Phase.LOST else error.AlreadyPendingCallError


@pytest.mark.filterwarnings("ignore:.*Calling `close` while waiting")
@pytest.mark.parametrize("phase", WAYS_IN, ids=lambda phase: phase.name)
@pytest.mark.parametrize("backend", ["kernel", "python"])
def test_each_request_goes_where_the_table_says_or_is_refused(backend, phase):
    first = oracle_for("CartPole-v1", 4).reset(seed=3)
    for request, make in REQUESTS.items():
        with shmvec.make_vec(
            "CartPole-v1", 4, backend=backend, num_workers=0, batch_size=2
        ) as envs:
            envs.reset(seed=0)
            if request is Event.RECEIVE and phase in (Phase.IDLE, Phase.STALE):
                REQUESTS[Event.SEND](envs)
            for move in WAYS_IN[phase]:
                move(envs)
            assert envs._order.phase is phase

            expected = TRANSITIONS[phase].get(request)
            outcome = contextlib.nullcontext()
            if expected is None:
                outcome, expected = pytest.raises(refusal(phase, request)), phase
            elif request is Event.RECEIVE and phase is Phase.FLOWING:  # no env is on its way
                outcome, expected = pytest.raises(RuntimeError, match="wait forever"), phase
            with outcome:
                make(envs)
            assert envs._order.phase is expected, request
            if phase is not Phase.CLOSED:
                assert_same(envs.reset(seed=3), first)


def test_the_walk_leaves_out_only_the_fork():
    assert set(Phase) == set(TRANSITIONS) == {*WAYS_IN, Phase.INHERITED}
    assert TRANSITIONS[Phase.INHERITED] == {}
    for phase in WAYS_IN:
        assert TRANSITIONS[phase][Event.FORK] is Phase.INHERITED


def test_only_a_new_episode_leads_from_a_loss_to_the_next_step():
    reached = {Phase.LOST}
    for _, (phase, row) in itertools.product(Phase, TRANSITIONS.items()):
        if phase in reached:
            reached |= {row[event] for event in row.keys() - {Event.RESET_WAIT, Event.RESTART}}
    assert Phase.CALLING_LOST in reached
    for phase in reached:
        assert TRANSITIONS[phase].keys().isdisjoint({Event.STEP, Event.SEND, Event.SNAPSHOT})


def test_a_reset_works_after_ctrl_c_between_the_halves_of_a_step(make):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    envs.reset(seed=0)
    envs.step_async(PUSH)
    assert envs._state is AsyncState.WAITING_STEP
    assert_same(envs.reset(seed=1), oracle.reset(seed=1))
    assert envs._state is AsyncState.DEFAULT
    assert_same(envs.step(PUSH), oracle.step(PUSH))


def test_a_reset_that_is_refused_keeps_the_pending_step(make):
    envs, oracle = make(), oracle_for("CartPole-v1", 4)
    envs.reset(seed=0), oracle.reset(seed=0)
    envs.step_async(PUSH)
    with pytest.raises(ValueError, match="Seed"):
        envs.reset(seed=-1)
    with pytest.raises(error.AlreadyPendingCallError):
        envs.reset(options={"reset_mask": PUSH == 1})
    assert_same(envs.step_wait(), oracle.step(PUSH))


def test_a_step_that_waits_for_an_abandoned_call_has_its_own_copy_of_the_actions():
    oracle = oracle_for("CartPole-v1", 4)
    with shmvec.make_vec("CartPole-v1", 4, backend="python", num_workers=2) as envs:
        envs.reset(seed=0), oracle.reset(seed=0)
        os.kill(envs.worker_pids[0], signal.SIGSTOP)
        os.waitid(os.P_PID, envs.worker_pids[0], os.WSTOPPED)
        call(envs)
        with pytest.raises(multiprocessing.TimeoutError):
            envs.call_wait(timeout=0.02)
        actions = PUSH.copy()
        envs.step_async(actions)
        actions[:] = 0
        os.kill(envs.worker_pids[0], signal.SIGCONT)
        assert_same(envs.step_wait(), oracle.step(PUSH))


def test_another_backend_can_take_over_between_two_steps():
    oracle = oracle_for("CartPole-v1", 4)
    with shmvec.make_vec("CartPole-v1", 4, backend="kernel", num_workers=2) as envs:
        envs.reset(seed=0)
        kept, pids = envs.step(PUSH)[0], envs.worker_pids
        before = kept.copy()
        with pytest.raises(ZeroDivisionError):
            envs._hand_over(lambda old: 1 / 0, "")
        assert (envs.backend, envs.worker_pids) == ("kernel", pids)

        envs._hand_over(successor, "A test asked for it.")
        assert (envs.backend, envs.backend_reason) == ("python", "A test asked for it.")
        assert len(envs.worker_pids) == 2
        assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
        oracle.reset(seed=5)
        for _ in range(2):
            assert_same(envs.step(PUSH), oracle.step(PUSH))
        assert_same(kept, before)
