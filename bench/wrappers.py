"""Measures translated wrappers, and what it costs to translate them.

    python bench/wrappers.py [--json FILE]

Each case has the same factories under shmvec and under its peer: Gymnasium's `SyncVectorEnv`, or
the bare kernel. The two take turns, and each figure is the median of the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

import shmvec


def clean_rl(env: Any) -> Any:
    env = wrappers.FlattenObservation(env)
    env = wrappers.RecordEpisodeStatistics(env)
    env = wrappers.ClipAction(env)
    env = wrappers.NormalizeObservation(env)
    env = wrappers.TransformObservation(env, lambda o: np.clip(o, -10, 10), env.observation_space)
    env = wrappers.NormalizeReward(env, gamma=0.99)
    return wrappers.TransformReward(env, lambda r: np.clip(r, -10, 10))


def pixels(env: Any) -> Any:
    env = wrappers.ResizeObservation(wrappers.GrayscaleObservation(env), (84, 84))
    return wrappers.FrameStackObservation(env, 4)


CASES = [
    ("Pendulum-v1", 64, clean_rl, "SyncVectorEnv"),
    ("BipedalWalker-v3", 16, clean_rl, "SyncVectorEnv"),
    ("CarRacing-v3", 8, pixels, "the bare kernel"),
]


def factories(id: str, count: int, wrap: Callable[[Any], Any]) -> list[Callable[[], Any]]:
    return [lambda: wrap(gymnasium.make(id))] * count


def microseconds_per_step(envs: Any, actions: list[Any], seconds: float) -> float:
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        for batch in actions:
            envs.step(batch)
        steps += len(actions)
    return elapsed / steps * 1e6


def measure(id: str, count: int, wrap: Any, peer: str, rounds: int, seconds: float) -> Any:
    fns, mode = factories(id, count, wrap), {"autoreset_mode": "SameStep"}
    ours = shmvec.SyncVectorEnv(fns, backend="kernel", **mode)
    if peer == "SyncVectorEnv":
        theirs = gymnasium.vector.SyncVectorEnv(fns, **mode)
    else:
        theirs = shmvec.make_vec(id, count, **mode)
    ours.action_space.seed(0)
    actions = [ours.action_space.sample() for _ in range(31)]
    times: list[list[float]] = [[], []]
    for envs in (ours, theirs):
        envs.reset(seed=0)
        for batch in actions * 2:  # CarRacing's first second is a zoom
            envs.step(batch)
    for _ in range(rounds):
        for envs, own in zip((ours, theirs), times, strict=True):
            own.append(microseconds_per_step(envs, actions, seconds))
    ours.close()
    theirs.close()
    return {
        "id": id,
        "num_envs": count,
        "peer": peer,
        "microseconds": statistics.median(times[0]),
        "peer_microseconds": statistics.median(times[1]),
        "ratio": statistics.median(b / a for a, b in zip(*times, strict=True)),
    }


def translation_seconds() -> float:
    """What CleanRL's stack adds to a start that has been through the gate once."""
    shmvec.make_vec("Pendulum-v1", 1).close()
    start = time.perf_counter()
    with shmvec.SyncVectorEnv(factories("Pendulum-v1", 4, clean_rl), backend="kernel"):
        return time.perf_counter() - start


def translations() -> dict[str, float]:
    """Each is in a new process, and the first has an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--once"]
        settings = os.environ | {"SHMVEC_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": cache}
        settings.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        runs = [float(subprocess.check_output(command, env=settings)) for _ in range(4)]
    return {"first": runs[0], "cached": statistics.median(runs[1:])}


def start_seconds(rounds: int) -> tuple[float, ...]:
    """Of 256 landers: by one import, and in Gymnasium's `SyncVectorEnv`."""
    fns, runs = [lambda: gymnasium.make("LunarLander-v3")] * 256, []
    for kind in (shmvec.AsyncVectorEnv, gymnasium.vector.SyncVectorEnv) * (rounds + 1):
        start = time.perf_counter()
        envs = kind(fns)
        runs.append(time.perf_counter() - start)
        envs.close()
    return statistics.median(runs[2::2]), statistics.median(runs[3::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each turn")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.once:
        print(translation_seconds())
        return
    rows = []
    for case in CASES:
        rows.append(row := measure(*case, arguments.rounds, arguments.seconds))
        print(
            f"{row['id']} × {row['num_envs']}: {row['microseconds']:,.1f} µs a step, and "
            f"{row['peer']} {row['peer_microseconds']:,.1f} µs: {row['ratio']:,.2f}×"
        )
    ours, theirs = start_seconds(arguments.rounds)
    print(
        f"256 LunarLanders start in {ours * 1e3:.0f} ms under shmvec.AsyncVectorEnv, which is "
        f"{ours / theirs:.1f}× the time of SyncVectorEnv"
    )
    seconds = translations()
    print(f"Translation: {seconds['first']:.2f} s at first, {seconds['cached']:.2f} s when cached")
    if arguments.json:
        arguments.json.write_text(json.dumps({"steps": rows, "translation": seconds}, indent=2))


if __name__ == "__main__":
    main()
