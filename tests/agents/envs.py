"""Small PettingZoo envs, each with something that a vector env could get wrong."""

import os
import signal
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Arena(ParallelEnv):
    """Agents of three kinds die at random, and the last joins late."""

    metadata: ClassVar = {"name": "arena"}
    state_space = spaces.Box(0, 100, (2,), np.int64)

    def __init__(self, knights=2, reach=3):
        self.possible_agents = [*(f"knight_{i}" for i in range(knights)), "archer", 7]
        self.reach, self.rng = reach, np.random.default_rng()

    def observation_space(self, agent):
        if agent == "archer":
            return spaces.Dict(mood=spaces.Discrete(5), aim=spaces.Box(-9, 9, (2,), np.float64))
        return spaces.Discrete(100) if agent == 7 else spaces.Box(-9, 9, (self.reach,))

    def action_space(self, agent):
        if agent == "archer":
            return spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (2,))])
        return spaces.MultiDiscrete([2, 3]) if agent == 7 else spaces.Box(-1, 1, (1,))

    def observe(self, agent):
        if agent == "archer":
            return {"mood": int(self.rng.integers(5)), "aim": self.rng.uniform(-1, 1, 2)}
        return self.time if agent == 7 else self.rng.random(self.reach, np.float32)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.time = self.possible_agents[:-1], 0
        return {each: self.observe(each) for each in self.agents}, {"archer": {"fresh": True}}

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        rewards = {
            agent: np.sum(action[1] if agent == "archer" else action) / 3
            for agent, action in actions.items()
        }
        present = self.agents + [7] * (self.time == 3)
        dead = {agent: bool(self.rng.random() < 0.2) for agent in present}
        late = dict.fromkeys(present, self.time == 8)
        self.agents = [agent for agent in present if not dead[agent] and not late[agent]]
        infos = {agent: {"age": self.time} if dead[agent] else {} for agent in present}
        obs = {agent: self.observe(agent) for agent in present}
        return obs, rewards, dead, late, {**infos, "weather": self.time / 2}

    def state(self):
        return np.array([self.time, len(self.agents)])

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Gallery(ParallelEnv):
    """Each agent sees an image, which the env draws in the same buffer each time."""

    metadata: ClassVar = {"name": "gallery"}
    possible_agents: ClassVar = ["left", "middle", "right"]

    def observation_space(self, agent):
        return spaces.Box(0, 255, (48, 64, 3), np.uint8)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def paint(self, agents):
        self.images[:] = self.rng.integers(256, size=self.images.shape, dtype=np.uint8)
        return {agent: self.images[self.possible_agents.index(agent)] for agent in agents}

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "rng"):
            self.rng, self.images = np.random.default_rng(seed), np.zeros((3, 48, 64, 3), np.uint8)
        self.agents, self.time = list(self.possible_agents), 0
        return self.paint(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        done = {agent: bool(action == 0) for agent, action in actions.items()}
        late = dict.fromkeys(actions, self.time == 5)
        self.agents = [agent for agent in actions if not done[agent] and not late[agent]]
        infos = {agent: {"chose": int(action)} for agent, action in actions.items()}
        return self.paint(actions), {a: float(x) for a, x in actions.items()}, done, late, infos


class Chat(ParallelEnv):
    """Its values have no fixed size."""

    metadata: ClassVar = {"name": "chat"}
    possible_agents: ClassVar = ["ann", "bob"]

    def observation_space(self, agent):
        return spaces.Text(8, min_length=0)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, "hello"), {}

    def step(self, actions):
        done = dict.fromkeys(actions, len(actions["ann"]) < 3)
        self.agents = [] if done["ann"] else self.agents
        obs = {"ann": actions["bob"], "bob": actions["ann"]}
        return obs, {a: len(text) for a, text in actions.items()}, done, {}, {}


class Knockout(AECEnv):
    """A player who moves 1 is out, and the others go on. Each sees whether it is its turn."""

    metadata: ClassVar = {"name": "knockout"}
    possible_agents: ClassVar = ["a", "b", "c"]

    def observation_space(self, agent):
        return spaces.Discrete(2)

    action_space = observation_space

    def observe(self, agent):
        return int(agent == self.agent_selection)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(self.possible_agents), "a"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        self.rewards = {agent: (-1 if agent == mover else 1) * action for agent in self.agents}
        self.terminations[mover] = action == 1
        self.agent_selection = self.agents[(self.agents.index(mover) + 1) % len(self.agents)]
        self._deads_step_first()


class Race(ParallelEnv):
    """The kernel that `shmvec new --agents` writes."""

    metadata: ClassVar = {"name": "race"}
    possible_agents: ClassVar = ["walker_0", "walker_1", "walker_2"]

    def __init__(self, size=5):
        self.last = size - 1

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2,))

    def action_space(self, agent):
        return spaces.Discrete(4)

    def results(self, agents):
        obs = {agent: self.places[agent].astype(np.float32) / self.last for agent in agents}
        return obs, {a: {"distance": int((self.last - self.places[a]).sum())} for a in agents}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.time, self.arrived = list(self.possible_agents), 0, 0
        self.places = {
            agent: np.array([self.rng.integers(self.last) for _ in "xy"]) for agent in self.agents
        }
        return self.results(self.agents)

    def step(self, actions):
        self.time += 1
        rewards, done = {}, {}
        for agent, action in actions.items():
            move = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
            self.places[agent] = np.clip(self.places[agent] + move, 0, self.last)
            done[agent] = bool((self.places[agent] == self.last).all())
            self.arrived += done[agent]
            rewards[agent] = 1 / self.arrived if done[agent] else -0.01
        late = dict.fromkeys(actions, self.time == 50)
        self.agents = [agent for agent in actions if not done[agent] and not late[agent]]
        obs, infos = self.results(actions)
        return obs, rewards, done, late, infos
