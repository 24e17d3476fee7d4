"""Three programs under Gymnasium's `SyncVectorEnv` and shmvec's: the numbers and the speed."""

import statistics
import sys

import gymnasium

import shmvec
from bench.report.envs import EXAMPLES
from bench.wrappers import clean_rl, microseconds_per_step
from shmvec import oracle

ENVS, ROUNDS, SECONDS = 64, 5, 0.1
PROGRAMS = {
    "CartPole": lambda: gymnasium.make("CartPole-v1"),
    "Pendulum under CleanRL's seven wrappers": lambda: clean_rl(gymnasium.make("Pendulum-v1")),
    "Your own env (docs/examples/thermostat.py)": lambda: gymnasium.make(
        "thermostat:PyThermostat-v0"
    ),
}


def main() -> None:
    sys.path.append(str(EXAMPLES))
    print(f"{f'Steps a second, with {ENVS} envs':44}{'Gymnasium':>12}{'shmvec':>14}{'gain':>8}")
    for name, factory in PROGRAMS.items():
        theirs = gymnasium.vector.SyncVectorEnv([factory] * ENVS)
        with shmvec.SyncVectorEnv([factory] * ENVS) as ours:
            oracle.compare(ours, theirs, steps=50)
            actions = [ours.action_space.sample() for _ in range(15)]
            turns = [
                [microseconds_per_step(envs, actions, SECONDS) for envs in (theirs, ours)]
                for _ in range(ROUNDS)
            ]
            slow, fast = (ENVS * 1e6 / statistics.median(each) for each in zip(*turns, strict=True))
            print(f"{name:44}{slow:12,.0f}{fast:14,.0f}{fast / slow:7,.0f}x")
            if ours.backend != "kernel":
                print(f"  It runs in Python. {ours.backend_reason}")
    print("Each was first compared with Gymnasium's for 50 steps, and gave the same bits.")


if __name__ == "__main__":
    main()
