"""Goes between a particle kernel's state and the objects of an mpe2 env."""

import copy
from typing import Any

import numpy as np

from shmvec.kernels import generators
from shmvec.kernels.twin import Fields

_PARTICLE = np.dtype([("at", "f8", 2), ("velocity", "f8", 2), ("kind", "i4"), ("is_gone", "i4")])


def comparable(env: Any) -> dict[str, Any]:
    """A reset from one seed leaves in the world only what a later reset would not overwrite."""
    scenario, world = copy.deepcopy((env.scenario, env.world))
    scenario.reset_world(world, np.random.default_rng(0))
    for agent in world.agents:
        vars(agent.action).update(_u=None, _c=None)  # each step sets these first
    return {"scenario": scenario, "world": world}


def owned(env: Any) -> tuple[Any, ...]:
    return env.scenario, env.world, *env.world.entities, *(e.state for e in env.world.entities)


def restore(env: Any, fields: Fields) -> None:
    """Begins the same episode, which gives the goals and colours, and then moves the bodies."""
    generator, env.np_random = env.np_random, generators.from_words(fields["at_reset"])
    env.reset()
    env.np_random, env.steps = generator, fields["steps"]
    world = env.world
    particles = fields["particles"].view(_PARTICLE)
    for entity, particle in zip(world.entities, particles, strict=True):
        entity.state.p_pos, entity.state.p_vel = particle["at"].copy(), particle["velocity"].copy()
    speech = fields["speech"].astype(np.float32 if fields["narrow_speech"] else np.float64)
    for position, agent in enumerate(world.agents):
        if not agent.silent:
            agent.state.c = speech[position * world.dim_c :][: world.dim_c].copy()


def restore_treasures(env: Any, fields: Fields) -> None:
    restore(env, fields)
    world, particles = env.world, fields["particles"].view(_PARTICLE)
    world.np_random = generators.from_words(fields["own"])
    for agent, kind in zip(world.agents, particles["kind"].tolist(), strict=False):
        if agent.collector and kind >= 0:
            agent.holding, agent.color = kind, 0.85 * world.treasure_colors[kind]
    for treasure, particle in zip(world.landmarks, particles[len(world.agents) :], strict=True):
        treasure.type, treasure.alive = int(particle["kind"]), not particle["is_gone"]
        treasure.color = world.treasure_colors[treasure.type].copy()
