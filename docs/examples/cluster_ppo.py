"""PPO whose envs and policy run on a Ray cluster, with a progress bar and a learning curve.

    pip install "shmvec[ray]" torch tqdm matplotlib
    python docs/examples/cluster_ppo.py LunarLander-v3 --shards 2

The shards collect the next rollout while this process learns from the last, so the policy that acts
is one update behind. PPO's ratio allows for that, since the shards record its log-probabilities.
The networks and the update are those of ppo.py.
"""

import numpy as np
import ppo
import torch
from gymnasium.wrappers import RecordEpisodeStatistics
from torch import nn
from torch.distributions import Categorical

import shmvec


class Sampler(nn.Module):
    """What runs in the shards. Each has its own random stream."""

    def __init__(self, actor: nn.Module) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, obs):
        policy = Categorical(logits=self.actor(obs), validate_args=False)
        action = policy.sample()
        return action, {"log_prob": policy.log_prob(action)}


@torch.no_grad()
def digest(first, rollout, critic, scores):
    """Gives a batch to learn from. `first` is what the policy saw first."""
    infos, ended = rollout.infos, rollout.terminations | rollout.truncations
    reward = torch.from_numpy(rollout.rewards).float() * ppo.REWARD_SCALE
    if ended.any():  # in the order of time, so that each env's latest return stays
        scores[ended.nonzero()[1]] = infos["final_info"]["episode"]["r"][ended]
    if (cut := rollout.truncations & ~rollout.terminations).any():
        reward[cut] += ppo.GAMMA * critic(torch.from_numpy(infos["final_obs"][cut]))[:, 0]
    seen = np.concatenate([first[None], rollout.observations])
    rest = seen, rollout.actions, rollout.records["log_prob"], ~ended
    return ppo.with_advantages(critic, reward, *map(torch.from_numpy, rest))


def batches(envs, obs, actor, critic, scores):
    sampler = Sampler(actor)
    envs.rollout_async(sampler, ppo.HORIZON)
    try:
        while True:
            rollout = envs.rollout_wait()
            envs.rollout_async(sampler, ppo.HORIZON)  # with the weights as they are now
            yield digest(obs, rollout, critic, scores)
            obs = rollout.observations[-1]
    except GeneratorExit:
        envs.rollout_wait()


def main() -> None:
    parser = ppo.make_parser("LunarLander-v3")
    parser.add_argument("--shards", type=int, help="by default, one for each node")
    args = parser.parse_args()
    with shmvec.ray.make_vec(
        args.id,
        ppo.ENVS,
        num_shards=args.shards,
        autoreset_mode="SameStep",
        final_obs="dense",
        wrappers=[RecordEpisodeStatistics],
    ) as envs:
        ppo.train(envs, batches, args)


if __name__ == "__main__":
    main()
