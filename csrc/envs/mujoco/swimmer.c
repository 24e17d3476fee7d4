/* Swimmer: wriggle forward through a viscous fluid. */
#include "simulation.h"

typedef struct {
    common_params common;
    double forward_reward_weight;
    shmvec_number ctrl_cost_weight;
    bool exclude_current_positions_from_observation;
} Params;

typedef struct {
    double x_position, y_position, distance_from_origin, x_velocity, y_velocity, reward_forward;
    shmvec_number reward_ctrl;
} Info;

static void observe(simulation *sim, const void *params) {
    const Params *p = params;
    show(sim, from(sim->qpos, 2 * p->exclude_current_positions_from_observation));
    show(sim, sim->qvel);
}

static void locate(const simulation *sim, Info *info) {
    info->x_position = sim->qpos.at[0];
    info->y_position = sim->qpos.at[1];
    info->distance_from_origin = norm(sim, sim->qpos.at, 2);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, p->common.reset_noise_scale);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, p->common.reset_noise_scale);
    settle(sim, env);
    locate(sim, env->info);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    const double x = sim->qpos.at[0], y = sim->qpos.at[1];
    advance(sim, env);
    locate(sim, info);
    info->x_velocity = (info->x_position - x) / sim->dt;
    info->y_velocity = (info->y_position - y) / sim->dt;

    const shmvec_number ctrl_cost = weighted(p->ctrl_cost_weight, effort(sim, env));
    info->reward_forward = p->forward_reward_weight * info->x_velocity;
    info->reward_ctrl = negated(ctrl_cost);
    env->reward = info->reward_forward - ctrl_cost.value;
}

static const task TASK = {
    reset, step, observe, .reset_info = 3, .least_dofs = 2, .substep_ns = 12000};

#define PARAMS                                                                                     \
    SHMVEC_RECORD(Params, FRAME_SKIP, NOISE_SCALE, PARAM(forward_reward_weight),                   \
                  PARAM(ctrl_cost_weight), FIXED(exclude_current_positions_from_observation))
#define MOTION                                                                                     \
    INFO(x_position), INFO(y_position), INFO(distance_from_origin), INFO(x_velocity),              \
        INFO(y_velocity)

MUJOCO_KERNEL(swimmer, 4, .params = PARAMS, .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO_AS(reward_fwd, reward_forward), INFO(reward_ctrl),
                                    MOTION, INFO_AS(forward_reward, reward_forward)));
MUJOCO_KERNEL(swimmer, 5, .params = PARAMS, .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, MOTION, INFO(reward_forward), INFO(reward_ctrl)));
