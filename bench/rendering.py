"""Times `render()` of a whole batch: shmvec, Gymnasium's SyncVectorEnv and EnvPool, in turns.

    python -m bench.rendering CartPole-v1 LunarLander-v3 --envs 64

Each takes a random step between frames, which is not timed, and holds its last frames as a loop
does. The figure is the median over the rounds.
"""

import argparse
import importlib.util
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import shmvec

WARM_UP_STEPS = 8


def contenders(id: str, count: int) -> dict[str, tuple[Any, Callable[[], Any]]]:
    """Each one's envs, and the call that draws them all."""
    mode = {"render_mode": "rgb_array"}
    made = {
        "shmvec": shmvec.make_vec(id, count, backend="kernel", **mode),
        "shmvec, no workers": shmvec.make_vec(id, count, backend="kernel", num_workers=0, **mode),
        "SyncVectorEnv": gymnasium.make_vec(id, count, vectorization_mode="sync", **mode),
    }
    found = {name: (envs, envs.render) for name, envs in made.items()}
    if importlib.util.find_spec("envpool"):
        import envpool

        if id in envpool.list_all_envs():
            pool = envpool.make_gymnasium(id, num_envs=count, **mode)
            found["EnvPool"] = pool, lambda: pool.render(env_ids=np.arange(count))
    return found


def measure(id: str, count: int, rounds: int) -> dict[str, float]:
    """Frames per second."""
    found = contenders(id, count)
    space = found["shmvec"][0].action_space
    space.seed(0)
    for envs, _ in found.values():
        envs.reset()
    # Exhaust fades by frames drawn, so warming up takes frames as well as steps.
    seconds: dict[str, list[float]] = {name: [] for name in found}
    held: dict[str, Any] = {}
    for _ in range(WARM_UP_STEPS + rounds):
        actions = space.sample()
        for name, (envs, render) in found.items():
            envs.step(actions)
            started = time.perf_counter()
            held[name] = render()
            seconds[name].append(time.perf_counter() - started)
    for name, (envs, _) in found.items():
        print(f"{id}, {name}: {len(held[name])} frames of {held[name][0].shape}")
        envs.close()
    return {name: count / statistics.median(each[WARM_UP_STEPS:]) for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("ids", nargs="+", choices=shmvec.list_kernels(), metavar="ID")
    parser.add_argument("--envs", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=30)
    given = parser.parse_args()
    if given.envs < 1 or given.rounds < 1:
        parser.error("--envs and --rounds must be positive")
    for id in given.ids:
        rates = measure(id, given.envs, given.rounds)
        for name, rate in rates.items():
            print(f"{id}, {name}: {rate:,.0f} frames/s; shmvec is {rates['shmvec'] / rate:.1f}x")


if __name__ == "__main__":
    main()
