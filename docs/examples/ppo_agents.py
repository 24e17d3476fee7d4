"""PPO on mpe2's `simple_spread`, with one policy for all agents.

    pip install torch tqdm matplotlib "shmvec[mpe]"
    python docs/examples/ppo_agents.py

In the flat view each agent is a row of an ordinary vector env, so the update is that of ppo.py.
Random agents score about -26 in an episode. It stops once the agents average the goal.
"""

import argparse
import time

import torch
from mpe2 import simple_spread_v4
from ppo import improve, network
from torch.distributions import Categorical
from tqdm import tqdm

from shmvec.pettingzoo import ParallelVectorEnv

ENVS, EPISODE = 128, 25
GAMMA, LAMBDA, LEARNING_RATE, REWARD_SCALE = 0.9, 0.9, 2e-3, 0.2


@torch.no_grad()
def collect(rows, obs, actor, critic):
    """Plays one episode in every env. Gives the next observations, a rollout and the mean score."""
    steps = []
    for _ in range(EPISODE):
        seen = torch.from_numpy(obs)
        policy = Categorical(logits=actor(seen), validate_args=False)
        action = policy.sample()
        obs, reward, _, _, info = rows.step(action)
        steps.append((seen, action, policy.log_prob(action), torch.from_numpy(reward).float()))
    seen, action, log_prob, reward = map(torch.stack, zip(*steps, strict=True))

    value = critic(torch.cat([seen, torch.from_numpy(info["final_obs"])[None]]))[..., 0]
    advantage = REWARD_SCALE * reward + GAMMA * value[1:] - value[:-1]
    for step in reversed(range(EPISODE - 1)):
        advantage[step] += GAMMA * LAMBDA * advantage[step + 1]
    rollout = seen, action, log_prob, advantage, advantage + value[:-1]
    return obs, [each.flatten(0, 1) for each in rollout], reward.sum(0).mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains one policy for all agents.")
    parser.add_argument("--steps", type=int, default=2_000_000, help="at most this many")
    parser.add_argument("--goal", type=float, default=-17.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # these networks are too small to gain from more

    options = {"autoreset_mode": "SameStep", "final_obs": "dense", "ring_size": EPISODE + 2}
    with ParallelVectorEnv([simple_spread_v4.parallel_env] * ENVS, **options) as envs:
        print(envs.backend_reason)
        rows = envs.flat()
        inputs = rows.single_observation_space.shape[0]
        actor, critic = network(inputs, rows.single_action_space.n), network(inputs, 1)
        optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], LEARNING_RATE)
        obs, _ = rows.reset(seed=args.seed)
        score, start = -float("inf"), time.perf_counter()
        with tqdm(total=args.steps, unit="step", unit_scale=True) as bar:
            while bar.n < args.steps and score < args.goal:
                obs, rollout, score = collect(rows, obs, actor, critic)
                improve(actor, critic, optimizer, rollout)
                bar.set_postfix(score=f"{score:.1f}", refresh=False)
                bar.update(ENVS * EPISODE)

    verdict = "Reached" if score >= args.goal else "Stopped at"
    print(f"{verdict} {score:.1f} in {bar.n:,} steps and {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
