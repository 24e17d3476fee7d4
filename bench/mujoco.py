"""Measures the MuJoCo kernels against EnvPool at its best, bare `mj_step` and `SyncVectorEnv`.

    python -m bench.mujoco [--only NAME ...] [--json FILE]

The contenders take turns, and each figure is the median of the rounds. The exit status is 1 if a
target is missed.
"""

import argparse
import ctypes
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

import shmvec
from shmvec.cli.benchmark import contenders
from shmvec.cli.benchmark.contenders import ENVPOOL, SHMVEC, SYNC, Contender
from shmvec.cli.benchmark.processes import Launcher
from shmvec.cli.benchmark.race import Result, Schedule, at_its_best, race
from shmvec.cli.benchmark.work import Work
from shmvec.envs.mujoco import TWINS
from shmvec.transport import host

IDS = [twin.ids[0] for twin in TWINS if twin.ids[0].endswith("v5")]
NUM_ENVS, BARE = 32, "bare mj_step"
LEAST_OVER_ENVPOOL = {"HalfCheetah-v5": 1.4, "Ant-v5": 1.2, "Hopper-v5": 1.0}
LEAST_OF_BARE, LEAST_OVER_SYNC, MOST_GIB = 0.85, 5, 1
SAMPLES = 1024


class Bare:
    """Nothing but the physics of sampled steps of real episodes, on a thread per core.

    One `step` runs all samples, so the threads hardly ever wait for each other. A step that only
    resets its env counts as free, and MuJoCo's timers are off.
    """

    def __init__(self, work: Work) -> None:
        import mujoco
        from mujoco import rollout

        env = gymnasium.make(work.env)
        model, data, rows = env.unwrapped.model, env.unwrapped.data, []
        physics = mujoco.mjtState.mjSTATE_FULLPHYSICS
        env.action_space.seed(0)
        env.reset(seed=0)
        ended, sampled = False, np.random.default_rng(0).permutation(4 * SAMPLES) < SAMPLES
        for is_sample in sampled:
            action, state = env.action_space.sample(), np.empty(mujoco.mj_stateSize(model, physics))
            mujoco.mj_getState(model, data, state, physics)
            if is_sample and not ended:
                actions = [action] * env.unwrapped.frame_skip
                rows.append((state, data.qacc_warmstart.copy(), actions))
            if ended:
                env.reset()
            ended = not ended and any(env.step(action)[2:4])
        states, warm_starts, actions = (np.array(each, float) for each in zip(*rows, strict=True))
        datas = [mujoco.MjData(model) for _ in range(host.usable_cores())]
        self._run = partial(
            rollout.Rollout(nthread=len(datas)).rollout,
            [model] * len(states),
            datas,
            states,
            actions,
            skip_checks=True,
            nstep=actions.shape[1],
            initial_warmstart=warm_starts,
            chunk_size=8,
        )
        ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._functions.__file__), "mjcb_time").value = None

    def reset(self, seed: int) -> None:
        pass

    def step(self, actions: Any) -> None:
        self._run()


def under_cleanrl() -> gymnasium.Env:
    env = wrappers.FlattenObservation(gymnasium.make("HalfCheetah-v4"))
    env = wrappers.NormalizeObservation(wrappers.ClipAction(wrappers.RecordEpisodeStatistics(env)))
    env = wrappers.TransformObservation(env, lambda o: np.clip(o, -10, 10), env.observation_space)
    env = wrappers.NormalizeReward(env, gamma=0.99)
    return wrappers.TransformReward(env, lambda reward: np.clip(reward, -10, 10))


def _sync(module: str, work: Work) -> Any:
    return sys.modules[module].SyncVectorEnv(work.factories(), autoreset_mode="SameStep")


def speed(results: list[Result], name: str) -> float:
    best = at_its_best(results, name)
    assert best
    if not best.steps_per_second:
        sys.exit(f"{name} did not run: {best.status}. {best.note}")
    return best.steps_per_second * (SAMPLES / NUM_ENVS if name == BARE else 1)


def bare_envs(launcher: Launcher, id: str, schedule: Schedule) -> dict[str, Any]:
    ours, bare = contenders.ours(backend="kernel"), Contender(BARE, "", "shmvec", Bare)
    everyone = [ours, bare, *contenders.envpool(NUM_ENVS)]
    results = race(launcher, Work(id, NUM_ENVS), everyone, schedule)
    row = {name: speed(results, name) for name in (SHMVEC, ENVPOOL, BARE)}
    over, of = row[SHMVEC] / row[ENVPOOL], row[SHMVEC] / row[BARE]
    met = over >= LEAST_OVER_ENVPOOL.get(id, 0) and of >= LEAST_OF_BARE
    print(f"| {id} | {row[SHMVEC]:,.0f} | {over:.2f} | {of:.2f} |")
    return {"case": id, **row, "met": met}


def wrapped(launcher: Launcher, schedule: Schedule) -> dict[str, Any]:
    both = {SHMVEC: shmvec.__name__, SYNC: gymnasium.vector.__name__}
    everyone = [Contender(name, "", "shmvec", partial(_sync, both[name])) for name in both]
    results = race(launcher, Work(f"{__name__}:under_cleanrl", 16), everyone, schedule)
    row = {name: speed(results, name) for name in both}
    ratio = row[SHMVEC] / row[SYNC]
    print(f"16 HalfCheetahs under CleanRL's wrappers: {ratio:.2f} times {SYNC}.")
    return {"case": "CleanRL", **row, "met": ratio >= LEAST_OVER_SYNC}


def memory(launcher: Launcher) -> dict[str, Any]:
    entrant = launcher.launch(contenders.ours(backend="kernel"), Work("Humanoid-v5", 4096))
    try:
        entrant.ask("start")
        entrant.ask("fill_ring", 5)
        gib = entrant.ask("memory") / 2**30
    finally:
        entrant.close()
    print(f"4,096 Humanoids take {gib:.2f} GiB, with the interpreter and all workers.")
    return {"case": "memory", "GiB": gib, "met": gib <= MOST_GIB}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    cases = [*IDS, "CleanRL", "memory"]
    parser.add_argument("--only", nargs="+", choices=cases, default=cases, metavar="NAME")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of one turn")
    parser.add_argument("--json", type=Path)
    given = parser.parse_args()
    schedule = Schedule(given.rounds, given.seconds, warm_up_seconds=2)
    print(f"| Env × {NUM_ENVS} | Steps/s | Over {ENVPOOL} | Of {BARE} |")
    print("| --- | --- | --- | --- |")
    with Launcher(timeout=300) as launcher:
        rows = [bare_envs(launcher, id, schedule) for id in IDS if id in given.only]
        print()
        rows += [wrapped(launcher, schedule)] if "CleanRL" in given.only else []
        rows += [memory(launcher)] if "memory" in given.only else []
    if given.json:
        given.json.write_text(json.dumps(rows, indent=2) + "\n")
    return not all(row["met"] for row in rows)


if __name__ == "__main__":
    from bench import mujoco  # under this name, the contenders' processes can import it too

    sys.exit(mujoco.main())
