/* HalfCheetah: run forward, in a plane. */
#include "simulation.h"

typedef struct {
    common_params common;
    double forward_reward_weight;
    shmvec_number ctrl_cost_weight;
    bool exclude_current_positions_from_observation;
} Params;

typedef struct {
    double x_position, x_velocity, reward_forward;
    shmvec_number reward_ctrl;
} Info;

static void observe(simulation *sim, const void *params) {
    const Params *p = params;
    show(sim, from(sim->qpos, p->exclude_current_positions_from_observation));
    show(sim, sim->qvel);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, p->common.reset_noise_scale);
    scatter_normally(sim->qvel, sim->init_qvel, env->rng, p->common.reset_noise_scale);
    settle(sim, env);
    ((Info *)env->info)->x_position = sim->qpos.at[0];
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    const double before = sim->qpos.at[0];
    advance(sim, env);
    info->x_position = sim->qpos.at[0];
    info->x_velocity = (info->x_position - before) / sim->dt;

    const shmvec_number ctrl_cost = weighted(p->ctrl_cost_weight, effort(sim, env));
    info->reward_forward = p->forward_reward_weight * info->x_velocity;
    info->reward_ctrl = negated(ctrl_cost);
    env->reward = info->reward_forward - ctrl_cost.value;
}

static const task TASK = {
    reset, step, observe, .reset_info = 1, .least_dofs = 1, .substep_ns = 12000};

#define PARAMS                                                                                     \
    SHMVEC_RECORD(Params, FRAME_SKIP, NOISE_SCALE, PARAM(forward_reward_weight),                   \
                  PARAM(ctrl_cost_weight), FIXED(exclude_current_positions_from_observation))

MUJOCO_KERNEL(half_cheetah, 4, .params = PARAMS, .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(x_position), INFO(x_velocity),
                                    INFO_AS(reward_run, reward_forward), INFO(reward_ctrl)));
MUJOCO_KERNEL(half_cheetah, 5, .params = PARAMS, .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(x_position), INFO(x_velocity), INFO(reward_forward),
                                    INFO(reward_ctrl)));
