"""Measures 64 CartPoles under `lax.scan`: shmvec's custom call, `io_callback` and EnvPool's XLA.

    pip install jax envpool
    python bench/scan.py [--json FILE]

The actions depend on the observations, as a policy's do. The contenders take turns, and each
figure is the median of the rounds.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # EnvPool imports packages after which scripts here are named
    del sys.path[0]

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

import shmvec

ID, ENVS, STEPS = "CartPole-v1", 64, 1000


def scanning(handle: Any, step: Callable[[Any, Any], Any]) -> Callable[[], Any]:
    def turn(carry: Any, _: None) -> Any:
        handle, (obs, reward, *_) = step(carry[0], (carry[1][:, 2] > 0).astype(jnp.int32))
        return (handle, obs), (obs, reward)

    scan = jax.jit(lambda carry: jax.lax.scan(turn, carry, length=STEPS))
    return lambda: jax.block_until_ready(scan((handle, jnp.zeros((ENVS, 4)))))


def custom_call() -> Callable[[], Any]:
    envs = shmvec.make_vec(ID, ENVS)
    envs.reset(seed=0)
    return scanning(*shmvec.jax.bind(envs))


def callback() -> Callable[[], Any]:
    envs = shmvec.make_vec(ID, ENVS)
    envs.reset(seed=0)
    shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in ((ENVS, 4), (ENVS,))]

    def step(actions: Any) -> Any:
        obs, reward, *_ = envs.step(np.asarray(actions))
        return [obs, reward.astype(np.float32)]

    return scanning(0, lambda handle, actions: (handle, io_callback(step, shapes, actions)))


def envpool_xla(threads: int) -> Callable[[], Any]:
    import envpool

    envs = envpool.make(ID, env_type="gymnasium", num_envs=ENVS, num_threads=threads)
    envs.reset()
    handle, _, _, step = envs.xla()
    return scanning(handle, lambda handle, actions, keep=envs: step(handle, actions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", type=Path, help="writes the results to this file")
    args = parser.parse_args()
    runs = {"shmvec.jax.bind": custom_call(), "io_callback": callback()}
    for threads in (1, 2):
        name = f"EnvPool's XLA, num_threads={threads}"
        try:
            (run := envpool_xla(threads))()
            runs[name] = run
        except Exception as error:
            print(f"{name} does not run on JAX {version('jax')}: {error!r}")
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(args.rounds + 1):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            times[name].append((time.perf_counter() - start) / STEPS * 1e6)
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    print("| Way | A step, µs | shmvec is |\n| --- | ---: | ---: |")
    for name, each in medians.items():
        ratio = each / medians["shmvec.jax.bind"]
        print(f"| {name} | {each:.2f} | {ratio:.1f}\N{MULTIPLICATION SIGN} |")
    if args.json:
        args.json.write_text(json.dumps(medians, indent=2) + "\n")


if __name__ == "__main__":
    main()
