"""The factories, policies and stand-ins that the cases name."""

import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

import shmvec
from shmvec._binding import lib
from shmvec.cli.benchmark.work import Env, Work

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def cartpole() -> Env:
    return gymnasium.make("CartPole-v1")


def cartpole_with_statistics() -> Env:
    return wrappers.RecordEpisodeStatistics(cartpole())


def pong() -> Env:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = wrappers.AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1))
    return wrappers.FrameStackObservation(env, 4)


class _Sleeper(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        time.sleep(0.01)
        return super().step(action)


def sleeper() -> Env:
    return _Sleeper(cartpole())


def thermostat_kernel(work: Work) -> Any:
    shmvec.register("Thermostat-v0", source=EXAMPLES / "thermostat.c")
    return shmvec.make_vec("Thermostat-v0", work.num_envs)


def drop_in(work: Work, **options: Any) -> Any:
    return shmvec.AsyncVectorEnv(work.factories(), **options)


def landing(obs: np.ndarray) -> np.ndarray:
    """Gymnasium's landing heuristic, for a batch. Env by env, it would outlast the steps."""
    x, y, x_speed, y_speed, angle, spin, left, right = obs.T
    down = (left + right) > 0
    turn = np.where(down, 0, (np.clip(0.5 * x + x_speed, -0.4, 0.4) - angle) * 0.5 - spin)
    lift = np.where(down, 0, (0.55 * np.abs(x) - y) * 0.5) - 0.5 * y_speed
    return np.select([lift > np.maximum(np.abs(turn), 0.05), turn < -0.05, turn > 0.05], [2, 3, 1])


class EmptyStep:
    """What the timing loop and a Python method cost by themselves."""

    def __init__(self, work: Work) -> None:
        pass

    def reset(self, seed: int) -> None:
        pass

    def step(self, actions: Any) -> Any:
        pass


class BareStep(EmptyStep):
    """The least that a `step` over C does: check and copy the actions, call, hand back arrays."""

    def __init__(self, work: Work) -> None:
        self._actions = np.zeros(work.num_envs, np.int64)
        self._arrays = tuple(np.zeros(work.num_envs) for _ in range(4))

    def step(self, actions: Any) -> Any:
        if actions.shape != self._actions.shape:
            raise ValueError(actions.shape)
        self._actions[:] = actions
        lib.shmvec_orphaned()  # reads one flag
        return (*self._arrays, {})
