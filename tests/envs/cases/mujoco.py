"""Three short runs of each MuJoCo env, one in each mode. tests/envs/mujoco has whole episodes."""

import numpy as np

from tests.envs.cases import Case
from tests.envs.ids import MUJOCO

ACTUATORS = {
    **{"Ant": 8, "HalfCheetah": 6, "Hopper": 3, "Humanoid": 17, "HumanoidStandup": 17},
    **{"InvertedDoublePendulum": 1, "InvertedPendulum": 1, "Pusher": 7, "Reacher": 2},
    **{"Swimmer": 2, "Walker2d": 6},
}
FALLING = {"Ant", "Hopper", "Humanoid", "InvertedDoublePendulum", "InvertedPendulum", "Walker2d"}

MOVING = {"ctrl_cost_weight": 0.3, "reset_noise_scale": 0.02}
MOVING |= {"exclude_current_positions_from_observation": False}
FORWARD = {**MOVING, "forward_reward_weight": 3}
HEALTH = {"healthy_reward": -2, "terminate_when_unhealthy": False}
UPRIGHT = {**FORWARD, **HEALTH, "healthy_z_range": (1.2, 1.3), "healthy_angle_range": [-0.1, 1]}
PARTS = {"include_cinert_in_observation": False, "include_qfrc_actuator_in_observation": False}

# Between them, a name's and an id's entries change every argument that reaches a number.
ARGUMENTS = {
    "Ant": {
        **MOVING,
        **HEALTH,
        "contact_cost_weight": 0.01,
        "healthy_z_range": (0.6, 0.9),
        "contact_force_range": (0, 30),
    },
    "Ant-v4": {"use_contact_forces": True},
    "Ant-v5": {
        "forward_reward_weight": 0.7,
        "main_body": "aux_1",
        "include_cfrc_ext_in_observation": False,
    },
    "HalfCheetah": {**FORWARD, "ctrl_cost_weight": np.float64(0.3)},
    "Hopper": {**UPRIGHT, "healthy_state_range": (-3, 3)},
    "Humanoid": {**FORWARD, **HEALTH, "healthy_z_range": (1.3, 2)},
    "Humanoid-v5": {
        "contact_cost_weight": 1e-3,
        "contact_cost_range": (0.5, 2),
        "include_cvel_in_observation": False,
        "include_cfrc_ext_in_observation": False,
    },
    "HumanoidStandup-v5": {
        **MOVING,
        **PARTS,
        "uph_cost_weight": 4,
        "impact_cost_weight": 1e-5,
        "impact_cost_range": (0.5, 2),
    },
    "InvertedDoublePendulum-v5": {"healthy_reward": -3, "reset_noise_scale": 0.3},
    "InvertedPendulum-v5": {"reset_noise_scale": 0},
    "Pusher-v5": {"reward_near_weight": 2, "reward_dist_weight": 0.3, "reward_control_weight": 3},
    "Reacher-v5": {"reward_dist_weight": 0.3, "reward_control_weight": 0.7},
    "Swimmer": FORWARD,
    "Walker2d": UPRIGHT,
}


def wild(size):
    """Lists of Python floats, many of them out of range or exactly zero."""
    return lambda obs, rng: (rng.normal(0, 2, (len(obs), size)) * (rng.random(size) < 0.8)).tolist()


def constant(size):
    """One env pushes as hard as it can, and the next not at all."""
    return lambda obs, rng: np.resize([[3.0] * size, [0.0] * size], (len(obs), size))


def cases_of(id):
    name, _, version = id.partition("-")
    size, falls = ACTUATORS[name], name in FALLING
    changed = {**ARGUMENTS.get(name, {}), **ARGUMENTS.get(id, {})}
    changed |= {"frame_skip": 3} if version == "v5" else {}
    for title, policy, limit, kwargs, mode in (
        ("random", None, 40 if falls else 12, {}, "NextStep"),
        ("arguments", None, 20, changed, "SameStep"),
        ("wild", wild(size), 6, {}, "Disabled"),
    ):
        yield Case(
            id,
            title,
            steps=limit + 4,
            policy=policy,
            num_envs=3,
            kwargs={**kwargs, "max_episode_steps": limit},
            terminates=falls and (title == "random" or name.startswith("Inverted")),
            truncates=not falls or (title != "random" and not name.startswith("Inverted")),
            modes=(mode,),
        )


CASES = [case for id in MUJOCO for case in cases_of(id)]
