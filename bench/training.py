"""Measures SB3's PPO on three vector envs, and first-ready against synchronous stepping.

    python bench/training.py [--only sb3|first-ready] [--json FILE]

The contenders take turns, and each figure is the median of their rounds.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import shmvec

# The RL Baselines3 Zoo's settings for LunarLander. The rest are SB3's defaults.
ZOO = {"n_steps": 1024, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01}
LANDERS = 16
STEP_SECONDS, POLICY_SECONDS = 0.001, 0.001


def train_once(kind: Any, options: dict[str, Any], rollouts: int) -> tuple[dict[str, float], bytes]:
    """Gives the seconds that PPO took, and its final weights."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    class TimedPPO(PPO):
        updating = 0.0

        def train(self) -> None:
            start = time.perf_counter()
            super().train()
            self.updating += time.perf_counter() - start

    venv = make_vec_env("LunarLander-v3", LANDERS, vec_env_cls=kind, vec_env_kwargs=options)
    model = TimedPPO("MlpPolicy", venv, seed=0, device="cpu", **ZOO)
    start = time.perf_counter()
    model.learn(rollouts * LANDERS * ZOO["n_steps"])
    total = time.perf_counter() - start
    venv.close()
    seconds = {"total": total, "collecting": total - model.updating, "updating": model.updating}
    return seconds, model.policy.parameters_to_vector().tobytes()


def sb3(rounds: int, rollouts: int) -> dict[str, Any]:
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    torch.set_num_threads(1)  # for all three: more only slow so small a network down
    contenders = {
        "shmvec": (shmvec.sb3.VecEnv, {}),
        "DummyVecEnv": (DummyVecEnv, {}),
        # Forked, or each of its workers would import torch. Starting is not timed either way.
        "SubprocVecEnv": (SubprocVecEnv, {"start_method": "fork"}),
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    weights = set()
    for _ in range(rounds):
        for name, (kind, options) in contenders.items():
            seconds, final = train_once(kind, options, rollouts)
            runs[name].append(seconds)
            weights.add(final)
    medians = {
        name: {part: statistics.median(run[part] for run in own) for part in own[0]}
        for name, own in runs.items()
    }
    steps = rollouts * LANDERS * ZOO["n_steps"]
    print(f"SB3's PPO, {LANDERS} LunarLanders, {steps} steps. Same weights: {len(weights) == 1}")
    ratios = {name: own["total"] / medians["shmvec"]["total"] for name, own in medians.items()}
    for name, own in medians.items():
        parts = ", ".join(f"{part} {seconds:.2f} s" for part, seconds in own.items())
        print(f"  {name:14} {parts}: {ratios[name]:.2f} times shmvec's total")
    return {"steps": steps, "same_weights": len(weights) == 1, "seconds": medians, "ratios": ratios}


def compute(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Uneven(gymnasium.Env):
    """One step in 20, at random, takes 20 times as long."""

    observation_space = gymnasium.spaces.Box(0, 1, (8,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, spend: Callable[[float], None]) -> None:
        self.spend = spend

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        super().reset(seed=seed)
        return np.zeros(8, np.float32), {}

    def step(self, action: Any) -> tuple[Any, ...]:
        self.spend(STEP_SECONDS * (20 if self.np_random.random() < 1 / 20 else 1))
        return np.zeros(8, np.float32), 0.0, False, False, {}


def uneven_rate(spend: Any, count: int, batch_size: int | None, seconds: float) -> float:
    """Env steps per second. The policy costs the same per call, whatever the batch's size."""
    with shmvec.AsyncVectorEnv([partial(Uneven, spend)] * count, batch_size=batch_size) as envs:
        ids, steps = np.arange(count), 0
        envs.reset(seed=0)
        start = time.perf_counter()
        while time.perf_counter() - start < seconds:
            spend(POLICY_SECONDS)
            if batch_size is None:
                envs.step(np.zeros(count, int))
            else:
                envs.send(np.zeros(len(ids), int), ids)
                ids = envs.recv()[4]["env_id"]
            steps += len(ids)
        return steps / (time.perf_counter() - start)


def first_ready(rounds: int, seconds: float) -> dict[str, Any]:
    """Waiting is what a remote simulator or a GPU makes a process do, and stands for having a
    core per env. With computing, the gain is bounded by how many cores `step` leaves idle."""
    results = {}
    print("16 uneven Python envs, a process each, in batches of 8. Env steps per second:")
    for name, spend in (("waiting", time.sleep), ("computing", compute)):
        runs = [
            [uneven_rate(spend, 16, size, seconds) for size in (None, 8)] for _ in range(rounds)
        ]
        whole, ready = map(statistics.median, zip(*runs, strict=True))
        results[name] = {"synchronous": whole, "first_ready": ready, "ratio": ready / whole}
        print(f"  {name:10} synchronous {whole:.0f}, first-ready {ready:.0f}: {ready / whole:.2f}x")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=("sb3", "first-ready"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rollouts", type=int, default=1, help="of PPO, in each round")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each first-ready run")
    parser.add_argument("--json", type=Path, help="writes the results to this file")
    args = parser.parse_args()
    results = {}
    if args.only != "sb3":
        results["first_ready"] = first_ready(args.rounds, args.seconds)
    if args.only != "first-ready":
        results["sb3"] = sb3(args.rounds, args.rollouts)
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
