"""PPO for discrete actions, with a progress bar and a learning curve.

    pip install torch tqdm matplotlib
    python docs/examples/ppo.py CartPole-v1
    python docs/examples/ppo.py LunarLander-v3

It stops once the latest episode of every env averages the env's reward threshold.
The method is that of Schulman et al., "Proximal Policy Optimization Algorithms" (2017).
"""

import argparse
import contextlib
import time

import numpy as np
import torch
from gymnasium.wrappers import RecordEpisodeStatistics
from matplotlib.figure import Figure
from torch import nn
from torch.distributions import Categorical
from tqdm import tqdm

import shmvec

ENVS, HORIZON, EPOCHS, MINIBATCH = 128, 64, 4, 1024
GAMMA, LAMBDA, CLIP, ENTROPY, LEARNING_RATE, REWARD_SCALE = 0.997, 0.95, 0.2, 0.01, 2e-3, 0.02


def network(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    return nn.Sequential(*layers)


@torch.no_grad()
def collect(envs, obs, actor, critic, scores):
    """Gives the next observations and a rollout. Notes each env's latest return in `scores`."""
    rows = []
    for _ in range(HORIZON):
        # The tensor shares the ring's memory. Since it is kept, later steps go to other slots.
        seen = torch.from_numpy(obs)
        policy = Categorical(logits=actor(seen), validate_args=False)
        action = policy.sample()
        obs, reward, terminated, truncated, info = envs.step(action)
        reward, ended = torch.from_numpy(reward).float() * REWARD_SCALE, terminated | truncated
        if ended.any():
            scores[ended] = info["final_info"]["episode"]["r"][ended]
        if (cut := truncated & ~terminated).any():  # the time limit is no end of the task
            reward[cut] += GAMMA * critic(torch.from_numpy(info["final_obs"][cut]))[:, 0]
        rows.append((seen, action, policy.log_prob(action), reward, torch.from_numpy(~ended)))
    seen, action, log_prob, reward, goes_on = map(torch.stack, zip(*rows, strict=True))
    seen = torch.cat([seen, torch.from_numpy(obs)[None]])
    return obs, with_advantages(critic, reward, seen, action, log_prob, goes_on)


def with_advantages(critic, reward, seen, action, log_prob, goes_on):
    """`seen` has one row more than the others: the observations after the last step."""
    value = critic(seen)[..., 0]
    advantage = reward + GAMMA * goes_on * value[1:] - value[:-1]
    for step in reversed(range(HORIZON - 1)):
        advantage[step] += GAMMA * LAMBDA * goes_on[step] * advantage[step + 1]
    rollout = seen[:-1], action, log_prob, advantage, advantage + value[:-1]
    return [each.flatten(0, 1) for each in rollout]


def batches(envs, obs, actor, critic, scores):
    while True:
        obs, rollout = collect(envs, obs, actor, critic, scores)
        yield rollout


def improve(actor, critic, optimizer, rollout):
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(rollout[0])).split(MINIBATCH):
            seen, action, log_prob, advantage, target = (each[rows] for each in rollout)
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
            policy = Categorical(logits=actor(seen), validate_args=False)
            ratio = (policy.log_prob(action) - log_prob).exp()
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            loss = (critic(seen)[:, 0] - target) ** 2 - gain - ENTROPY * policy.entropy()
            optimizer.zero_grad()
            loss.mean().backward()
            for part in (actor, critic):
                nn.utils.clip_grad_norm_(part.parameters(), 0.5)
            optimizer.step()


def train(envs, batches, args) -> None:
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # these networks are too small to gain from more
    inputs, goal = envs.single_observation_space.shape[0], envs.spec.reward_threshold
    actor, critic = network(inputs, envs.single_action_space.n), network(inputs, 1)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], LEARNING_RATE)
    obs, _ = envs.reset(seed=args.seed)
    scores, curve, solved = np.full(ENVS, np.nan), {}, False
    start = time.perf_counter()
    with (
        contextlib.closing(batches(envs, obs, actor, critic, scores)) as rollouts,
        tqdm(total=args.steps, unit="step", unit_scale=True, desc=args.id) as bar,
    ):
        while bar.n < args.steps and not solved:
            improve(actor, critic, optimizer, next(rollouts))
            bar.update(ENVS * HORIZON)
            if not np.isnan(scores).any():
                score = curve[bar.n] = scores.mean()
                solved = goal is not None and score >= goal
                bar.set_postfix(score=f"{score:.0f}", refresh=False)

    verdict = "Solved" if solved else "Did not solve"
    print(f"{verdict} {args.id} in {bar.n:,} steps and {time.perf_counter() - start:.0f} s.")
    axes = Figure(layout="constrained").subplots()
    axes.plot(list(curve), list(curve.values()))
    if goal is not None:
        axes.axhline(goal, color="grey", linestyle="--")
    axes.set(title=f"PPO on {args.id}", xlabel="env steps", ylabel="mean episode return")
    axes.figure.savefig(args.curve)
    print(f"The learning curve is in {args.curve}.")


def make_parser(id: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Trains PPO on a shmvec env.")
    parser.add_argument("id", nargs="?", default=id)
    parser.add_argument("--steps", type=int, default=6_000_000, help="at most this many")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--curve", default="learning-curve.png")
    return parser


def main() -> None:
    args = make_parser("CartPole-v1").parse_args()
    with shmvec.make_vec(
        args.id,
        ENVS,
        autoreset_mode="SameStep",
        final_obs="dense",
        ring_size=HORIZON + 2,
        wrappers=[RecordEpisodeStatistics],
    ) as envs:
        train(envs, batches, args)


if __name__ == "__main__":
    main()
