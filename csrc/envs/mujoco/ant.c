/* Ant: walk forward on four legs. */
#include "health.h"

typedef struct {
    common_params common;
    health_params health;
    double forward_reward_weight, contact_cost_weight, contact_force_range[2];
    shmvec_number ctrl_cost_weight;
    uint32_t main_body_id;
    bool exclude_current_positions_from_observation;
    bool shows_forces;
} Params;

typedef struct {
    double x_position, y_position, distance_from_origin, x_velocity, y_velocity;
    double reward_forward, reward_contact;
    shmvec_number reward_ctrl, reward_survive;
} Info;

static void observe(simulation *sim, const void *params) {
    const Params *p = params;
    show(sim, from(sim->qpos, 2 * p->exclude_current_positions_from_observation));
    show(sim, sim->qvel);
    if (p->shows_forces) { /* v5 leaves out the world's */
        show_clipped(sim, from(sim->cfrc_ext, sim->version == 5 ? 6 : 0), p->contact_force_range);
    }
}

static void locate(const simulation *sim, Info *info, const double *position) {
    info->x_position = position[0];
    info->y_position = position[1];
    info->distance_from_origin = norm(sim, position, 2);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, p->common.reset_noise_scale);
    scatter_normally(sim->qvel, sim->init_qvel, env->rng, p->common.reset_noise_scale);
    settle(sim, env);
    locate(sim, env->info, sim->qpos.at);
}

static bool is_healthy(const simulation *sim, const double z_range[2]) {
    const double z = sim->qpos.at[2];
    return are_finite(sim->qpos) && are_finite(sim->qvel) && z_range[0] <= z && z <= z_range[1];
}

static double contact_cost(simulation *sim, const Params *p) {
    find_contact_forces(sim);
    for (size_t i = 0; i < sim->cfrc_ext.count; i++) { /* in place: only clipped ones are read */
        sim->cfrc_ext.at[i] = clip(sim->cfrc_ext.at[i], p->contact_force_range);
    }
    return p->contact_cost_weight * numpy_sum_of_squares(sim->cfrc_ext);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    const bool v5 = sim->version == 5;
    Info *info = env->info;
    const double *body = sim->xpos.at + 3 * p->main_body_id;
    const double x = body[0], y = body[1];
    advance(sim, env);
    locate(sim, info, v5 ? sim->qpos.at : body);
    info->x_velocity = (body[0] - x) / sim->dt;
    info->y_velocity = (body[1] - y) / sim->dt;

    const shmvec_number ctrl_cost = weighted(p->ctrl_cost_weight, effort(sim, env));
    double costs = ctrl_cost.value;
    info->reward_forward = v5 ? info->x_velocity * p->forward_reward_weight : info->x_velocity;
    info->reward_survive = judge(sim, env, &p->health, is_healthy(sim, p->health.z_range), true);
    info->reward_ctrl = negated(ctrl_cost);
    if (v5 || p->shows_forces) {
        const double contact = contact_cost(sim, p);
        costs += contact;
        info->reward_contact = -contact;
        if (!v5) { /* which reports it under the wrong key */
            info->reward_ctrl = float64(-contact);
        }
    }
    env->reward = info->reward_forward + info->reward_survive.value - costs;
}

static const task TASK = {
    reset, step, observe, .reset_info = 3, .least_dofs = 3, .substep_ns = 60000};

#define BOTH(shows_forces_name)                                                                    \
    FRAME_SKIP, NOISE_SCALE, HEALTH, PARAM(ctrl_cost_weight), PARAM(contact_cost_weight),          \
        PARAM(contact_force_range), FIXED(exclude_current_positions_from_observation),             \
        SHMVEC_FIELD(Params, main_body_id, .flags = SHMVEC_HIDDEN),                                \
        SHMVEC_FIELD(Params, shows_forces, .name = shows_forces_name, .flags = SHMVEC_READ_ONLY)
#define MOTION                                                                                     \
    INFO(x_position), INFO(y_position), INFO(distance_from_origin), INFO(x_velocity),              \
        INFO(y_velocity)

MUJOCO_KERNEL(ant, 4, .params = SHMVEC_RECORD(Params, BOTH("_use_contact_forces")),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(reward_forward), INFO(reward_ctrl),
                                    INFO(reward_survive), MOTION,
                                    INFO_AS(forward_reward, reward_forward)));
MUJOCO_KERNEL(ant, 5,
              .params = SHMVEC_RECORD(Params, BOTH("_include_cfrc_ext_in_observation"),
                                      PARAM(forward_reward_weight)),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, MOTION, INFO(reward_forward), INFO(reward_ctrl),
                                    INFO(reward_contact), INFO(reward_survive)));
