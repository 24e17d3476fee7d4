"""Measures Atari under the two standard wrapper stacks, with only the import changed.

    python -m bench.atari [--only pong breakout] [--json FILE]

The contenders take turns, and each figure is the median of the rounds. The exit status is 1 if a
target is missed.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import ale_py
import gymnasium
from gymnasium import wrappers

import shmvec
from shmvec.cli.benchmark import contenders
from shmvec.cli.benchmark.contenders import ENVPOOL, SHMVEC, SYNC, Contender
from shmvec.cli.benchmark.processes import Launcher
from shmvec.cli.benchmark.race import Result, Schedule, at_its_best, race
from shmvec.cli.benchmark.work import Work
from shmvec.transport import host

NUM_ENVS, BARE_STEPS = 8, 1000
BARE, ALE = "bare emulation", "AtariVectorEnv"
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def pong() -> gymnasium.Env:
    env = wrappers.AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1))
    return wrappers.FrameStackObservation(env, 4)


def breakout() -> gymnasium.Env:
    """As in CleanRL's `ppo_atari.py`."""
    from stable_baselines3.common import atari_wrappers as sb3

    env = wrappers.RecordEpisodeStatistics(gymnasium.make("BreakoutNoFrameskip-v4"))
    env = sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(sb3.NoopResetEnv(env, noop_max=30), skip=4))
    env = wrappers.ResizeObservation(sb3.ClipRewardEnv(sb3.FireResetEnv(env)), (84, 84))
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)


class _Recorder:
    def __init__(self, ale: Any) -> None:
        self.ale, self.calls = ale, list[Any]()

    def __getattr__(self, name: str) -> Any:
        def recorded(*args: Any) -> Any:
            self.calls.append(partial(getattr(self.ale, name), *args))
            return self.calls[-1]()

        return recorded if name in ("act", "reset_game") else getattr(self.ale, name)


class Bare:
    """The frames and resets that one env's wrappers ask of the emulator, and nothing else.

    One `step` plays them all again. A copy runs on each core, and none waits for another.
    """

    def __init__(self, mode: str, work: Work) -> None:
        envs = gymnasium.vector.SyncVectorEnv(work.factories()[:1], autoreset_mode=mode)
        envs.reset(seed=0)
        envs.action_space.seed(0)
        core = envs.envs[0].unwrapped
        self._start = partial(core.ale.restoreState, core.ale.cloneState(include_rng=True))
        core.ale = recorder = _Recorder(core.ale)
        for _ in range(BARE_STEPS):
            envs.step(envs.action_space.sample())
        self._calls = recorder.calls

    def reset(self, seed: int) -> None:
        pass

    def step(self, actions: Any) -> None:
        self._start()
        for call in self._calls:
            call()


def _sync(module: str, mode: str, work: Work) -> Any:
    return sys.modules[module].SyncVectorEnv(work.factories(), autoreset_mode=mode)


def _ale(threads: int, work: Work) -> Any:
    return ale_py.AtariVectorEnv("pong", work.num_envs, num_threads=threads)


def _speed(results: list[Result], name: str) -> float:
    best = at_its_best(results, name)
    assert best
    if not best.steps_per_second or (name == SHMVEC and best.backend != "kernel"):
        sys.exit(f"{name} did not run as it should: {best.status}, {best.backend}. {best.note}")
    scale = BARE_STEPS * host.usable_cores() / NUM_ENVS if name == BARE else 1
    return best.steps_per_second * scale


def measure(launcher: Launcher, case: str, schedule: Schedule) -> dict[str, Any]:
    cores, mode = host.usable_cores(), "NextStep" if case == "pong" else "SameStep"
    everyone = [
        Contender(SHMVEC, "", "shmvec", partial(_sync, shmvec.__name__, mode)),
        Contender(BARE, "", "shmvec", partial(Bare, mode), programs=cores),
    ]
    if case == "pong":
        targets = {ENVPOOL: 1.3, ALE: 1.3, BARE: 0.8}
        everyone += contenders.envpool(NUM_ENVS, "Pong-v5")
        counts = sorted({min(count, NUM_ENVS) for count in (cores - 1 or 1, cores, NUM_ENVS)})
        everyone += [Contender(ALE, f"{n} threads", "ale_py", partial(_ale, n)) for n in counts]
    else:
        targets = {SYNC: 3, BARE: 0.8}
        everyone += [Contender(SYNC, "", "shmvec", partial(_sync, gymnasium.vector.__name__, mode))]
    results = race(launcher, Work(f"{__name__}:{case}", NUM_ENVS, warm_up=300), everyone, schedule)
    row = {name: _speed(results, name) for name in (SHMVEC, *targets)}
    ratios = {name: row[SHMVEC] / row[name] for name in targets}
    for name in targets:
        print(f"| {case} | {row[SHMVEC]:,.0f} | {name} | {row[name]:,.0f} | {ratios[name]:.2f} |")
    return {"case": case, **row, "met": all(ratios[name] >= targets[name] for name in targets)}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    cases = ["pong", "breakout"]
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1, help="of one turn")
    parser.add_argument("--json", type=Path)
    given = parser.parse_args()
    schedule = Schedule(given.rounds, given.seconds, warm_up_seconds=2)
    print(f"| Game × {NUM_ENVS} | Steps/s | Peer | Its steps/s | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    with Launcher(timeout=300) as launcher:
        rows = [measure(launcher, case, schedule) for case in given.only]
    if given.json:
        given.json.write_text(json.dumps(rows, indent=2) + "\n")
    return not all(row["met"] for row in rows)


if __name__ == "__main__":
    from bench import atari  # under this name, the contenders' processes can import it too

    sys.exit(atari.main())
