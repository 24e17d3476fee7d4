/* All that Hopper and Walker2d share: each moves forward in a plane, until it falls. */
#ifndef SHMVEC_MUJOCO_UPRIGHT_H
#define SHMVEC_MUJOCO_UPRIGHT_H

#include "health.h"

typedef struct {
    common_params common;
    health_params health;
    double healthy_angle_range[2], healthy_state_range[2];
    double forward_reward_weight;
    shmvec_number ctrl_cost_weight;
    bool exclude_current_positions_from_observation;
} Params;

typedef struct {
    double x_position, z_distance_from_origin, x_velocity, reward_forward;
    shmvec_number reward_ctrl, reward_survive;
} Info;

/* The env's file defines this, and HEALTH_BY_NUMPY for `judge`. */
static bool is_healthy(const simulation *sim, const Params *p);

static bool stands(const simulation *sim, const Params *p) {
    return is_inside(sim->qpos.at[1], p->health.z_range) &&
           is_inside(sim->qpos.at[2], p->healthy_angle_range);
}

static void upright_observe(simulation *sim, const void *params) {
    const Params *p = params;
    show(sim, from(sim->qpos, p->exclude_current_positions_from_observation));
    show_clipped(sim, sim->qvel, (double[]){-10, 10});
}

static void locate(const simulation *sim, Info *info) {
    info->x_position = sim->qpos.at[0];
    info->z_distance_from_origin = sim->qpos.at[1] - sim->init_qpos[1];
}

static void upright_reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, p->common.reset_noise_scale);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, p->common.reset_noise_scale);
    settle(sim, env);
    locate(sim, env->info);
}

static void upright_step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    const double before = sim->qpos.at[0];
    advance(sim, env);
    locate(sim, info);
    info->x_velocity = (info->x_position - before) / sim->dt;

    const shmvec_number ctrl_cost = weighted(p->ctrl_cost_weight, effort(sim, env));
    info->reward_forward = p->forward_reward_weight * info->x_velocity;
    info->reward_survive = judge(sim, env, &p->health, is_healthy(sim, p), HEALTH_BY_NUMPY);
    info->reward_ctrl = negated(ctrl_cost);
    env->reward = info->reward_forward + info->reward_survive.value - ctrl_cost.value;
}

#define UPRIGHT_PARAMS                                                                             \
    FRAME_SKIP, NOISE_SCALE, HEALTH, PARAM(healthy_angle_range), PARAM(forward_reward_weight),     \
        PARAM(ctrl_cost_weight), FIXED(exclude_current_positions_from_observation)
#define INFO_V4 SHMVEC_RECORD(Info, INFO(x_position), INFO(x_velocity))
#define INFO_V5                                                                                    \
    SHMVEC_RECORD(Info, INFO(x_position), INFO(z_distance_from_origin), INFO(x_velocity),          \
                  INFO(reward_forward), INFO(reward_ctrl), INFO(reward_survive))

#endif
