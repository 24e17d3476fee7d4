"""Compares a kernel with Gymnasium, bit for bit, for far more episodes than the tests do.

Run it from the repository's root:

    python -m tests.long.long_run LunarLander-v3 --episodes 2000

The episodes are shared out among the id's cases in tests/envs/cases, which take the autoreset modes
in turn. Runs with different seeds share no episode, so a long one can be done in pieces.
"""

import argparse
import itertools
import sys
import time
from collections import Counter
from typing import Any

import gymnasium

import shmvec
from shmvec.oracle import Mismatch, Tally, compare, oracle_for, same_frames
from tests.envs.cases import Case, all_cases

MODES = ("NextStep", "SameStep", "Disabled")


class CountEndings(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Tells endings apart by their last reward: a crash, say, from a landing."""

    def __init__(self, env: gymnasium.Env[Any, Any], endings: Counter[str]) -> None:
        super().__init__(env)
        self.endings = endings

    def step(self, action: Any) -> Any:
        result = _, reward, terminated, truncated, _ = self.env.step(action)
        if terminated:
            whole = float(reward).is_integer()
            self.endings[f"reward {float(reward):g}" if whole else "other reward"] += 1
        elif truncated:
            self.endings["time limit"] += 1
        return result


def run(
    case: Case, mode: str, num_envs: int, episodes: int, seed: int, closely: bool, frames: bool
) -> tuple[Tally, Counter[str]]:
    endings: Counter[str] = Counter()
    common = {"autoreset_mode": mode, **case.kwargs}
    if frames:
        common["render_mode"] = "rgb_array"
    wrappers = [lambda env: CountEndings(env, endings)]
    oracle = oracle_for(case.id, num_envs, wrappers=wrappers, **common)
    with shmvec.make_vec(case.id, num_envs, backend="kernel", num_workers=0, **common) as envs:
        for name, values in case.attributes.items():
            envs.set_attr(name, values)
            oracle.set_attr(name, values)
        tally = compare(
            envs,
            oracle,
            case.policy_beside(oracle),
            steps=episodes * (gymnasium.spec(case.id).max_episode_steps or 1000) + episodes,
            episodes=episodes,
            seed=seed,
            options=case.options,
            inspect=same_frames if frames else case.inspect if closely else None,
        )
    return tally, endings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("id", choices=shmvec.list_kernels(), metavar="ID")
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--envs", type=int, help="per batch; by default, as in each case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", action="append", help="only the cases of these names")
    checks = parser.add_mutually_exclusive_group()
    checks.add_argument("--frames", action="store_true", help="compare every frame too")
    checks.add_argument(
        "--inspect",
        action="store_true",
        help="run each case's own checks too, which is slower and names a difference's cause",
    )
    given = parser.parse_args()
    cases = [case for case in all_cases() if case.id == given.id]
    if unknown := set(given.case or ()) - {case.name for case in cases}:
        parser.error(f"{given.id} has no case {min(unknown)}: {[case.name for case in cases]}")
    if given.episodes < 1 or given.seed < 0 or (given.envs is not None and given.envs < 1):
        parser.error("--episodes and --envs must be positive, and --seed must not be negative")

    chosen = [case for case in cases if not given.case or case.name in given.case]
    share = -(-given.episodes // len(chosen))
    modes = itertools.islice(itertools.cycle(MODES), given.seed % len(MODES), None)
    steps, all_endings = 0, Counter[str]()
    for case, mode in zip(chosen, modes, strict=False):
        # Attributes are listed env by env, so a case with any keeps its own batch size.
        num_envs = case.num_envs if case.attributes else given.envs or case.num_envs
        seed = (given.seed * len(cases) + cases.index(case) + 1) * 1_000_000
        started = time.monotonic()
        try:
            tally, endings = run(case, mode, num_envs, share, seed, given.inspect, given.frames)
        except Mismatch as mismatch:
            print(f"{case}, {mode}, {num_envs} envs from seed {seed}: {mismatch}")
            return 1
        seconds = time.monotonic() - started
        print(f"{case}, {mode}: {tally.steps} steps, {dict(endings)}, {seconds:.0f} s", flush=True)
        steps += tally.steps
        all_endings += endings
    print(f"{given.id} agrees: {all_endings.total()} episodes, {steps} steps, {dict(all_endings)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
