"""Runs other people's Python envs as translated kernels: whether they are exact, and how fast.

    pip install --no-deps $(python bench/own_envs.py --requirements)
    python bench/own_envs.py [--steps N] [--seconds S] [--json FILE] [NAME ...]

It prints a table for docs/performance.md. The status is 1 if any env differs by a bit.
"""

import argparse
import contextlib
import copy
import functools
import importlib
import importlib.util
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import shmvec
from shmvec import oracle
from shmvec.errors import NoKernelError
from shmvec.front import access
from shmvec.transport.host import usable_cores

Factory = Callable[[], Any]
REQUIREMENTS = """
    popgym minatar gym-simplegrid gymnasium-cartpole-swingup anesthesim antibiosim cardiosim
    buffalo-gym gymnasium-2048 gymnasium-mars-lander gymnasium-search-race
    or-gym-inventory stokasta tetris-gymnasium
"""
_EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
_POPGYM = """
    autoencode.Autoencode battleship.Battleship concentration.Concentration count_recall.CountRecall
    higher_lower.HigherLower minesweeper.MineSweeper multiarmed_bandit.MultiarmedBandit
    noisy_position_only_cartpole.NoisyPositionOnlyCartPole repeat_first.RepeatFirst
    noisy_position_only_pendulum.NoisyPositionOnlyPendulum repeat_previous.RepeatPrevious
    position_only_cartpole.PositionOnlyCartPole position_only_pendulum.PositionOnlyPendulum
    velocity_only_cartpole.VelocityOnlyCartPole
"""
_CLASSES: dict[str, dict[str, Any]] = {
    **{f"popgym.envs.{each}": {} for each in _POPGYM.split()},
    "gym_simplegrid.envs.SimpleGridEnv": {"obstacle_map": ["0000", "0101", "0001", "1000"]},
    "gymnasium_cartpole_swingup.cartpole_swingup.CartPoleSwingUpEnv": {},
    "stable_baselines3.common.envs.BitFlippingEnv": {},
    "stable_baselines3.common.envs.FakeImageEnv": {},
    "stable_baselines3.common.envs.IdentityEnv": {"dim": 5},
    "stable_baselines3.common.envs.IdentityEnvBox": {},
    "stable_baselines3.common.envs.IdentityEnvMultiBinary": {"dim": 4},
    "stable_baselines3.common.envs.IdentityEnvMultiDiscrete": {"dim": 4},
    "stable_baselines3.common.envs.SimpleMultiObsEnv": {},
    "anesthesim.envs.combined_anesthesia.CombinedAnesthesiaEnv": {},
    "anesthesim.envs.propofol_control.PropofolControlEnv": {},
    "anesthesim.envs.remifentanil_dosing.RemifentanilDosingEnv": {},
    "antibiosim.envs.antibiotic_selection.AntibioticSelectionEnv": {},
    "antibiosim.envs.dose_optimization.DoseOptimizationEnv": {},
    "antibiosim.envs.resistance_control.ResistanceControlEnv": {},
    "antibiosim.envs.therapy_switch.TherapySwitchEnv": {},
    "cardiosim.envs.antiarrhythmic_dosing.AntiarrhythmicDosingEnv": {},
    "cardiosim.envs.defibrillation_timing.DefibrillationTimingEnv": {},
    "cardiosim.envs.pacing_control.PacingControlEnv": {},
    "buffalo_gym.envs.buffalo_gym.BuffaloEnv": {},
    "buffalo_gym.envs.buffalotrail_gym.BuffaloTrailEnv": {},
    "buffalo_gym.envs.fatiguebandit_gym.FatigueBanditEnv": {},
    "buffalo_gym.envs.multibuffalo_gym.MultiBuffaloEnv": {},
    "gymnasium_2048.envs.TwentyFortyEightEnv": {},
    "gymnasium_mars_lander.envs.mars_lander.MarsLanderEnv": {},
    "gymnasium_search_race.envs.search_race.SearchRaceEnv": {},
    "or_gym_inventory.newsvendor.NewsvendorEnv": {},
    "stokasta.envs.dynamic_inventory.DynamicInventoryEnv": {},
    "tetris_gymnasium.envs.tetris.Tetris": {},
}
_MINATAR = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")
_RLLIB = """
    cartpole_sparse_rewards.CartPoleSparseRewards cliff_walking_wall_env.CliffWalkingWallEnv
    cartpole_with_dict_observation_space.CartPoleWithDictObservationSpace
    cartpole_with_large_observation_space.CartPoleWithLargeObservationSpace
    correlated_actions_env.CorrelatedActionsEnv
    look_and_push.LookAndPush repeat_after_me_env.RepeatAfterMeEnv
    repeat_initial_obs_env.RepeatInitialObsEnv simple_corridor.SimpleCorridor
    stateless_cartpole.StatelessCartPole stateless_pendulum.StatelessPendulum
"""
_STOCK = """
    Acrobot-v1 CartPole-v1 MountainCar-v0 MountainCarContinuous-v0 Pendulum-v1 Blackjack-v1
    CliffWalking-v1 FrozenLake-v1 Taxi-v4
"""


def _named(path: str, **kwargs: Any) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)(**copy.deepcopy(kwargs))


def _of_rllib(path: str) -> Any:
    """Its files are loaded by themselves, so that Ray is not even imported."""
    stem, name = path.split(".")
    if (module := sys.modules.get(f"rllib_{stem}")) is None:
        if not (ray := importlib.util.find_spec("ray")):
            raise ImportError("ray")
        file = Path(str(ray.origin)).parent / "rllib/examples/envs/classes" / f"{stem}.py"
        spec = importlib.util.spec_from_file_location(f"rllib_{stem}", file)
        assert spec and spec.loader
        if "import ray" in file.read_text() or "from ray" in file.read_text():
            raise ImportError("ray.rllib")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return getattr(module, name)()


@functools.cache
def _subclass(id: str) -> Any:
    stock = type(gymnasium.make(id).unwrapped)
    name = f"Own{stock.__name__}"
    return globals().setdefault(name, type(name, (stock,), {}))


def _of_stock(id: str) -> Any:
    spec = gymnasium.spec(id)
    env = _subclass(id)(**spec.kwargs)
    return gymnasium.wrappers.TimeLimit(env, limit) if (limit := spec.max_episode_steps) else env


def cases() -> Iterator[tuple[str, str, Factory]]:
    """The package, the name and the factory of each env."""
    for path, kwargs in _CLASSES.items():
        yield path.split(".")[0], path.split(".")[-1], functools.partial(_named, path, **kwargs)
    for game in _MINATAR:
        yield "minatar", game, functools.partial(_named, "minatar.gym.BaseEnv", game=game)
    for path in _RLLIB.split():
        yield "rllib", path.split(".")[1], functools.partial(_of_rllib, path)
    for id in _STOCK.split():
        yield "gymnasium", f"a subclass of {id.split('-')[0]}", functools.partial(_of_stock, id)


@dataclass
class Row:
    outcome: str
    """ "C", "Python", "global" or "differs"."""
    note: str = ""
    over_sync: float = 0
    over_python: float = 0


def _twins(factory: Factory, count: int) -> list[list[Factory]]:
    """Two lists of factories, whose envs agree even in what a constructor leaves to chance."""
    envs = [factory() for _ in range(count)]
    for number, env in enumerate(envs):
        inner = (each for each in vars(env.unwrapped).values() if isinstance(each, gymnasium.Env))
        for each in (env, *inner):
            each.unwrapped.np_random = np.random.default_rng(number)
        env.unwrapped.action_space.seed(number)
        env.unwrapped.observation_space.seed(number)
    return [[functools.partial(copy.deepcopy, env) for env in envs] for _ in range(2)]


def _seconds_per_step(envs: Any, actions: list[Any], seconds: float) -> float:
    steps, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < seconds:
        for _ in range(max(1, steps // 4)):
            envs.step(actions[steps % len(actions)])
            steps += 1
    return spent / steps


def _speedups(factory: Factory, seconds: float) -> tuple[float, float]:
    """The medians of interleaved rounds, at 64 envs."""
    factories = [factory] * 64
    with contextlib.ExitStack() as stack:
        each = [
            stack.enter_context(contextlib.closing(make(factories)))
            for make in (
                functools.partial(shmvec.AsyncVectorEnv, backend="kernel"),
                gymnasium.vector.SyncVectorEnv,
                functools.partial(
                    shmvec.AsyncVectorEnv, backend="python", num_workers=usable_cores()
                ),
            )
        ]
        actions = [each[1].action_space.sample() for _ in range(251)]
        for envs in each:
            envs.reset(seed=0)
            envs.step(actions[0])
        rounds = [
            [_seconds_per_step(envs, actions, seconds / 3) for envs in each] for _ in range(3)
        ]
    over_sync, over_python = (statistics.median(r[at] / r[0] for r in rounds) for at in (1, 2))
    return over_sync, over_python


def _compare(envs: Any, reference: Any, factory: Factory, steps: int) -> None:
    """An env whose unseeded reset takes fresh entropy is given a seed for each episode."""
    try:
        one, other = map(oracle.Oracle, _twins(factory, 1))
        oracle.compare(one, other, steps=steps, episodes=3)
    except oracle.Mismatch:
        while steps > 0:
            steps -= (
                oracle.compare(envs, reference, steps=steps, episodes=1, seed=steps).steps
                // envs.num_envs
            )
    else:
        oracle.compare(envs, reference, steps=steps)


def measure(factory: Factory, steps: int, seconds: float) -> Row:
    ours, theirs = _twins(factory, 4)
    start = time.perf_counter()
    with shmvec.SyncVectorEnv(ours) as envs:
        if not (stack := access.translated(envs)):
            reason = envs.backend_reason.partition("not translated. ")[2] or envs.backend_reason
            spent = time.perf_counter() - start
            if "global generator" in reason:
                return Row("global", f"Draws from a global generator ({spent:.2f} s).")
            return Row("Python", f"{_short(reason)} ({spent:.2f} s)")
        try:
            _compare(envs, oracle.Oracle(theirs), factory, steps)
        except oracle.Mismatch as mismatch:
            return Row("differs", str(mismatch))
        left = stack.residence.departures
        share = left.total() / (4 * steps)
        note = f"{share:.1%} of steps leave C. {_short(left.most_common(1)[0][0])}" if left else ""
        row = Row("C" if envs.backend == "kernel" else "Python", note)
    if seconds:
        try:
            row.over_sync, row.over_python = _speedups(factory, seconds)
        except NoKernelError as refusal:
            return Row("Python", f"Under AsyncVectorEnv only. {_short(refusal)}")
        except ValueError as error:  # Gymnasium cannot batch infos whose shapes differ
            row.note = f"Not timed: {error}"
    return row


def share_of_a_port(count: int, seconds: float) -> float:
    """The rate of the tutorial's Python env, translated, over that of its port to C."""
    sys.path.append(str(_EXAMPLES))
    shmvec.register("Thermostat-v0", source=_EXAMPLES / "thermostat.c")
    with (
        shmvec.make_vec("thermostat:PyThermostat-v0", count, backend="kernel") as translated,
        shmvec.make_vec("Thermostat-v0", count, num_workers=0) as port,
    ):
        actions = [port.action_space.sample() for _ in range(251)]
        for envs in (translated, port):
            envs.reset(seed=0)
            envs.step(actions[0])
        return statistics.median(
            _seconds_per_step(port, actions, seconds)
            / _seconds_per_step(translated, actions, seconds)
            for _ in range(9)
        )


def _short(reason: object) -> str:
    """Without the folders of the file that it names."""
    text = str(reason)
    place, found, rest = text.partition(".py, line")
    return f"{Path(place).name}{found}{rest}" if found else text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of envs or packages")
    parser.add_argument("--steps", type=int, default=2500, help="compared, of 4 envs each")
    parser.add_argument("--seconds", type=float, default=0.15, help="of each timing; 0 for none")
    parser.add_argument("--json", type=Path, help="a file for the rows")
    parser.add_argument("--requirements", action="store_true", help="list the packages")
    arguments = parser.parse_args()
    if arguments.requirements:
        print(*REQUIREMENTS.split())
        return 0
    warnings.simplefilter("ignore")
    print(
        "| Package | Env | Runs in | Over Sync | Over Python workers | Note |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    rows, records = [], []
    for package, name, factory in cases():
        if arguments.names and not any(each in f"{package} {name}" for each in arguments.names):
            continue
        try:
            with contextlib.redirect_stdout(sys.stderr), contextlib.closing(factory()) as env:
                env.reset(seed=0)
                env.step(env.action_space.sample())
        except Exception as error:
            print(f"{package} {name} does not run by itself here: {error!r}", file=sys.stderr)
            continue
        rows.append(row := measure(factory, arguments.steps, arguments.seconds))
        ratios = " | ".join(
            f"{each:,.{int(each < 10)}f}" if each else ""
            for each in (row.over_sync, row.over_python)
        )
        records.append({"package": package, "env": name, **vars(row)})
        place = "Python" if row.outcome == "global" else row.outcome
        print(f"| {package} | {name} | {place} | {ratios} | {row.note} |", flush=True)
    fair, in_c = [r for r in rows if r.outcome != "global"], [r for r in rows if r.outcome == "C"]
    print(f"\nOf {len(fair)} envs that draw from no global stream, {len(in_c)} step in C.")
    if in_c := [row for row in in_c if row.over_sync]:
        median, least = (
            statistics.median(r.over_sync for r in in_c),
            min(r.over_python for r in in_c),
        )
        print(f"The median is {median:.0f} times Sync, and the least {least:.1f} times Python's.")
    if arguments.seconds:
        share = share_of_a_port(64, arguments.seconds)
        print(f"64 of the tutorial's Python thermostat run at {share:.0%} of its port to C.")
    if arguments.json:
        arguments.json.write_text(json.dumps(records, indent=1))
    return int(any(row.outcome == "differs" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
