"""The runs in which the particle kernels are compared with mpe2."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from mpe2.all_modules import mpe_environments

from shmvec.oracle import assert_same
from shmvec.pettingzoo import ParallelVectorEnv, oracle

MODULES = {id[4:].rpartition("_v")[0]: module for id, module in mpe_environments.items()}
SMOOTH = {"continuous_actions": True}
REPORTS = {"benchmark_data": True}
SUCCESS = {"terminate_on_success": True, "max_cycles": 60}
NEAREST = {"num_agent_neighbors": 2, "num_landmark_neighbors": 1}
PADDED = {"num_agent_neighbors": 9, "num_landmark_neighbors": 7}
MASKED = {"knn_mode": "masked"}
NEAR = {"radius": 0.9}


def randomly(envs, loop):
    return oracle.random_policy(envs)


def wildly(envs, loop):
    """In float64, and beyond the bounds."""
    shapes = {agent: envs.action_space(agent).shape for agent in loop.agents}
    return lambda obs, rng: {a: rng.uniform(-0.5, 1.5, shape) for a, shape in shapes.items()}


def rightwards(envs, loop):
    """Off the screen."""
    return lambda obs, rng: dict.fromkeys(loop.agents, np.full(envs.num_envs, 2))


def target_of(env, index):
    world, scenario = env.world, env.scenario
    agent, name = world.agents[index], type(env).__module__.rpartition(".")[2]
    if name == "simple_line":
        return scenario._expected_positions[index]
    if name == "simple_formation":
        angle = 0.3 + 2 * np.pi * index / len(world.agents)
        return world.landmarks[0].state.p_pos + 0.5 * np.array([np.cos(angle), np.sin(angle)])
    if getattr(agent, "holding", None) is not None:
        return world.agents[world.num_collectors + agent.holding].state.p_pos
    if getattr(agent, "adversary", False):
        return world.agents[-1].state.p_pos
    return world.landmarks[-1 - index % len(world.landmarks)].state.p_pos.clip(-1, 1)


def skilfully(envs, loop):
    """Steers each agent to what it is after, with continuous actions."""

    def action(env, index):
        state = env.world.agents[index].state
        x, y = 3 * (target_of(env, index) - state.p_pos) - 0.9 * state.p_vel
        levels = np.zeros(env.action_space(env.possible_agents[index]).shape, np.float32)
        levels[1:5] = np.clip([-x, x, -y, y], 0, 1)
        return levels

    return lambda obs, rng: {
        agent: np.stack([action(env.unwrapped, index) for env in loop.envs])
        for index, agent in enumerate(loop.agents)
    }


@dataclass
class Case:
    scenario: str
    kwargs: dict = field(default_factory=dict)
    policy: object = randomly
    steps: int = 9
    terminates: bool = False
    earns: float = -np.inf
    """A reward that some agent must reach."""

    def __str__(self):
        return "-".join([self.scenario, self.policy.__name__, *self.kwargs])

    def factory(self, **more):
        kwargs = {"max_cycles": self.steps - 3, **self.kwargs, **more}
        return partial(MODULES[self.scenario].parallel_env, **kwargs)

    def run(self, mode, num_envs=3, rounds=1, seed=0, inspect=None, is_own_run=True, **options):
        """From another seed than the tests', a run need not reach the case's end or reward."""
        factory, best = self.factory(), [-np.inf]

        def look(envs, loop):
            cores = [env.unwrapped for env in loop.envs]
            assert_same(envs.get_attr("np_random"), tuple(e.np_random for e in cores), "np_random")
            assert_same(envs.state(), np.stack([env.state() for env in loop.envs]), "state")
            if inspect:
                inspect(envs, loop)

        options = {"backend": "kernel", "autoreset_mode": mode, **options}
        with ParallelVectorEnv([factory] * num_envs, **options) as envs:
            loop = oracle.Loop([factory() for _ in range(num_envs)], envs.autoreset_mode)
            step = loop.step

            def noting_rewards(actions):
                result = step(actions)
                best.append(np.max(list(result[1].values())))
                return result

            loop.step = noting_rewards
            policy = self.policy(envs, loop)
            tally = oracle.compare(
                envs, loop, policy, steps=rounds * self.steps, seed=seed, inspect=look
            )
        if is_own_run:
            assert tally.terminations if self.terminates else tally.truncations
            assert max(best) >= self.earns
        return tally


FEW = {"num_collectors": 2, "num_deposits": 3, "num_treasures": 2}
CASES = [
    *(Case(name, REPORTS) for name in MODULES),
    *(Case(name, SMOOTH, wildly if i % 2 else randomly) for i, name in enumerate(MODULES)),
    Case("simple_crypto", SMOOTH | REPORTS),
    Case("simple_reference", SMOOTH | {"local_ratio": 0.3}),
    Case("simple_spread", {"N": 1, "local_ratio": 1}),
    Case("simple_spread", {"N": 5, "local_ratio": 0.2, "curriculum": True} | NEAREST),
    Case("simple_spread", PADDED | NEAR),
    Case("simple_spread", MASKED | NEAR),
    Case("simple_spread", SMOOTH | SUCCESS | REPORTS, skilfully, 22, terminates=True),
    Case("simple_tag", {"num_good": 2, "num_obstacles": 0, "curriculum": True}, rightwards, 30),
    Case("simple_tag", {"num_good": 2} | NEAREST),
    Case("simple_tag", {"num_good": 2} | NEAREST | MASKED),
    Case("simple_tag", SMOOTH | SUCCESS | REPORTS, skilfully, 22, terminates=True, earns=10),
    Case("simple_adversary", {"N": 4} | NEAREST | NEAR | REPORTS),
    Case("simple_push", NEAR),
    Case("simple_push", PADDED | MASKED | NEAR),
    Case("simple_push", SMOOTH, skilfully, 20),
    Case("simple_formation", {"N": 9}, steps=5),
    Case("simple_formation", SMOOTH | SUCCESS | {"N": 2}, skilfully, 22, terminates=True),
    Case("simple_line", {"N": 1}),
    Case("simple_line", SMOOTH | SUCCESS | {"N": 3}, skilfully, 22, terminates=True),
    Case("simple_world_comm", {"num_adversaries": 1, "num_forests": 0, "num_obstacles": 0}),
    Case(
        "simple_world_comm",
        {"num_adversaries": 2, "num_forests": 4, "num_food": 1} | NEAREST,
        steps=5,
    ),
    Case("simple_world_comm", {"num_adversaries": 2} | NEAR | MASKED, rightwards, 12),
    Case(
        "simple_world_comm",
        {"num_adversaries": 1, "num_good": 1, "num_forests": 0} | SMOOTH | REPORTS,
        skilfully,
        25,
        earns=4,
    ),
    Case("collect_treasure", FEW | NEAREST | NEAR),
    Case("collect_treasure", FEW | MASKED),
    Case("collect_treasure", FEW | SMOOTH | REPORTS, skilfully, 45, earns=4),
]
