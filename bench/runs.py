"""Times whole training runs, with only the import changed.

    python -m bench.runs [--only TEXT] [--json FILE]

The trainer is a PPO with the settings and wrappers that CleanRL's scripts have, or else SB3's as
the RL Baselines3 Zoo sets it up. The two vector envs take turns. A run's time includes making the
vector env, with a warm cache, and each figure is the median of the rounds.
"""

import argparse
import contextlib
import dataclasses
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import torch
from gymnasium import wrappers
from torch import distributions, nn

import shmvec
from bench.report.envs import EXAMPLES
from bench.training import LANDERS, ZOO
from bench.wrappers import clean_rl

HORIZON, GAMMA, LAMBDA, CLIP = 128, 0.99, 0.95, 0.2


@dataclasses.dataclass
class Timed:
    total: float
    in_envs: float
    weights: bytes
    backend: str | None


class Stopwatch:
    seconds = 0.0

    def __call__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = function(*args, **kwargs)
        self.seconds += time.perf_counter() - start
        return result


class Agent(nn.Module):
    """Two small networks for vectors, and one convolutional trunk for frames."""

    def __init__(self, observations: Any, actions: Any) -> None:
        super().__init__()
        self.is_discrete = isinstance(actions, gymnasium.spaces.Discrete)
        outputs, self.sees = actions.n if self.is_discrete else actions.shape[0], observations.shape
        if len(self.sees) == 3:
            shapes = (self.sees[0], 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)
            layers = [each for shape in shapes for each in (nn.Conv2d(*shape), nn.ReLU())]
            self.trunk = nn.Sequential(*layers, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU())
            self.actor, self.critic = nn.Linear(512, outputs), nn.Linear(512, 1)
        else:
            self.trunk = nn.Sequential()
            self.actor, self.critic = (self._small(self.sees[0], size) for size in (outputs, 1))
        self.log_spread = nn.Parameter(torch.zeros(outputs))

    @staticmethod
    def _small(inputs: int, outputs: int) -> nn.Module:
        hidden = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
        return nn.Sequential(*hidden, nn.Linear(64, outputs))

    def forward(self, obs: torch.Tensor) -> tuple[distributions.Distribution, torch.Tensor]:
        features = self.trunk(obs / 255 if len(self.sees) == 3 else obs)
        centre, value = self.actor(features), self.critic(features)[:, 0]
        if self.is_discrete:
            return distributions.Categorical(logits=centre), value
        normal = distributions.Normal(centre, self.log_spread.exp())
        return distributions.Independent(normal, 1), value


def ppo(factory: Any, count: int, epochs: int, parts: int, ours: bool, updates: int) -> Timed:
    kind = shmvec.SyncVectorEnv if ours else gymnasium.vector.SyncVectorEnv
    torch.manual_seed(0)
    start, in_envs = time.perf_counter(), Stopwatch()
    envs = in_envs(kind, [factory] * count, autoreset_mode="SameStep")
    agent = Agent(envs.single_observation_space, envs.single_action_space)
    optimizer = torch.optim.Adam(agent.parameters(), 3e-4, eps=1e-5)
    obs = torch.Tensor(in_envs(envs.reset, seed=0)[0])
    for _ in range(updates):
        rows = []
        with torch.no_grad():
            for _ in range(HORIZON):
                policy, value = agent(obs)
                action = policy.sample()
                seen, reward, terminated, truncated, _ = in_envs(envs.step, action.numpy())
                goes_on, reward = torch.Tensor(~(terminated | truncated)), torch.Tensor(reward)
                rows.append((obs, action, policy.log_prob(action), value, reward, goes_on))
                obs = torch.Tensor(seen)
            *batch, values, rewards, goes_on = map(torch.stack, zip(*rows, strict=True))
            ahead = torch.cat([values[1:], agent(obs)[1][None]])
            advantages = rewards + GAMMA * goes_on * ahead - values
            for step in reversed(range(HORIZON - 1)):
                advantages[step] += GAMMA * LAMBDA * goes_on[step] * advantages[step + 1]
        batch = [each.flatten(0, 1) for each in (*batch, advantages, advantages + values)]
        for _ in range(epochs):
            for chosen in torch.randperm(HORIZON * count).chunk(parts):
                _improve(agent, optimizer, *(each[chosen] for each in batch))
    total, backend = time.perf_counter() - start, getattr(envs, "backend", None)
    envs.close()
    weights = nn.utils.parameters_to_vector(agent.parameters()).detach().numpy()
    return Timed(total, in_envs.seconds, weights.tobytes(), backend)


def _improve(agent: Agent, optimizer: Any, *batch: torch.Tensor) -> None:
    obs, action, log_prob, advantage, target = batch
    policy, value = agent(obs)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    ratio = (policy.log_prob(action) - log_prob).exp()
    gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
    optimizer.zero_grad()
    (0.25 * (value - target) ** 2 - gain - 0.01 * policy.entropy()).mean().backward()
    nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
    optimizer.step()


def zoo(ours: bool, updates: int = 1) -> Timed:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv

    kind = shmvec.sb3.VecEnv if ours else DummyVecEnv
    start, in_envs = time.perf_counter(), Stopwatch()
    with tempfile.TemporaryDirectory() as logs:
        made = partial(make_vec_env, "LunarLander-v3", LANDERS, monitor_dir=logs, vec_env_cls=kind)
        with contextlib.closing(in_envs(made)) as venv:
            venv.step = partial(in_envs, venv.step)
            model = PPO("MlpPolicy", venv, seed=0, device="cpu", **ZOO)
            model.learn(updates * LANDERS * ZOO["n_steps"])
            total, backend = time.perf_counter() - start, ours and venv.vector_env.backend
    return Timed(total, in_envs.seconds, model.policy.parameters_to_vector().tobytes(), backend)


def breakout() -> Any:
    from stable_baselines3.common import atari_wrappers as atari

    env = wrappers.RecordEpisodeStatistics(gymnasium.make("ale_py:BreakoutNoFrameskip-v4"))
    env = atari.MaxAndSkipEnv(atari.NoopResetEnv(env, noop_max=30), skip=4)
    env = atari.ClipRewardEnv(atari.FireResetEnv(atari.EpisodicLifeEnv(env)))
    env = wrappers.GrayscaleObservation(wrappers.ResizeObservation(env, (84, 84)))
    return wrappers.FrameStackObservation(env, 4)


def continuous(id: str) -> Any:
    return clean_rl(gymnasium.make(id))


def thermostat() -> Any:
    return wrappers.RecordEpisodeStatistics(gymnasium.make("thermostat:PyThermostat-v0"))


RUNS = {
    "PPO, 64 Pendulums": partial(ppo, partial(continuous, "Pendulum-v1"), 64, 10, 32, updates=3),
    "PPO, 16 HalfCheetahs": partial(
        ppo, partial(continuous, "HalfCheetah-v4"), 16, 10, 32, updates=3
    ),
    "PPO, 8 Breakouts": partial(ppo, breakout, 8, 4, 4, updates=1),
    "PPO, 64 of the tutorial's Python env": partial(ppo, thermostat, 64, 4, 4, updates=10),
    "SB3's PPO, 16 LunarLanders with log files": zoo,
}


def measure(name: str, rounds: int) -> dict[str, Any]:
    RUNS[name](True, updates=0)  # fills the cache, and loads what both sides use
    pairs = [(RUNS[name](True), RUNS[name](False)) for _ in range(rounds)]
    row: dict[str, Any] = {
        "work": name,
        "backend": pairs[0][0].backend,
        "same_weights": len({run.weights for pair in pairs for run in pair}) == 1,
        "ratio": statistics.median(theirs.total / ours.total for ours, theirs in pairs),
    }
    for side, runs in zip(("ours", "theirs"), zip(*pairs, strict=True), strict=True):
        row[f"{side}_seconds"] = statistics.median(run.total for run in runs)
        row[f"{side}_share"] = statistics.median(run.in_envs / run.total for run in runs)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="the runs with this in their name")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    sys.path.append(str(EXAMPLES))
    torch.set_num_threads(1)
    rows = []
    print("| Run | Before | In the envs | With shmvec | In the envs | Gain | Same weights |")
    print("| --- " * 7 + "|")
    for name in (name for name in RUNS if arguments.only in name):
        rows.append(row := measure(name, arguments.rounds))
        sides = (
            f"{row[f'{s}_seconds']:.1f} s | {row[f'{s}_share']:.0%}" for s in ("theirs", "ours")
        )
        name += "" if row["backend"] == "kernel" else ", on Python envs"
        same = "yes" if row["same_weights"] else "NO"
        print(
            f"| {name} | {' | '.join(sides)} | {row['ratio']:.2f}\N{MULTIPLICATION SIGN} | {same} |"
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
