/* Humanoid: walk forward on two legs. */
#include "health.h"
#include "humanoid_view.h"

typedef struct {
    common_params common;
    health_params health;
    double forward_reward_weight, ctrl_cost_weight, contact_cost_weight, contact_cost_range[2];
    bool exclude_current_positions_from_observation;
    included_parts included;
} Params;

typedef struct {
    double x_position, y_position, distance_from_origin, x_velocity, y_velocity;
    double reward_forward, reward_ctrl, reward_contact;
    shmvec_number reward_survive;
} Info;

static void observe(simulation *sim, const void *params) {
    const Params *p = params;
    show_humanoid(sim, p->exclude_current_positions_from_observation, p->included);
}

static void locate(simulation *sim, shmvec_env *env, const double *position) {
    Info *info = env->info;
    info->x_position = position[0];
    info->y_position = position[1];
    info->distance_from_origin = norm(sim, position, 2);
    report_tendons(sim, env);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, p->common.reset_noise_scale);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, p->common.reset_noise_scale);
    settle(sim, env);
    locate(sim, env, sim->qpos.at);
}

/* np.einsum adds the bodies in order, and np.sum in pairs. */
static void find_centre_of_mass(const simulation *sim, double centre[2]) {
    const double mass = numpy_sum(sim->body_mass);
    for (size_t axis = 0; axis < 2; axis++) {
        double moment = 0;
        for (size_t body = 0; body < sim->body_mass.count; body++) {
            moment += sim->body_mass.at[body] * sim->xipos.at[3 * body + axis];
        }
        centre[axis] = moment / mass;
    }
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    double before[2], after[2];
    find_centre_of_mass(sim, before);
    advance(sim, env);
    find_contact_forces(sim);
    find_centre_of_mass(sim, after);
    locate(sim, env, sim->version == 5 ? sim->qpos.at : after);
    info->x_velocity = (after[0] - before[0]) / sim->dt;
    info->y_velocity = (after[1] - before[1]) / sim->dt;

    double costs = p->ctrl_cost_weight * numpy_sum_of_squares(sim->ctrl);
    info->reward_ctrl = -costs;
    if (sim->version == 5) {
        const double forces = numpy_sum_of_squares(sim->cfrc_ext);
        const double contact = clip(p->contact_cost_weight * forces, p->contact_cost_range);
        info->reward_contact = -contact;
        costs += contact;
    }
    const bool is_healthy = is_inside(sim->qpos.at[2], p->health.z_range);
    info->reward_forward = p->forward_reward_weight * info->x_velocity;
    info->reward_survive = judge(sim, env, &p->health, is_healthy, true);
    env->reward = info->reward_forward + info->reward_survive.value - costs;
}

static const task TASK = {
    reset, step, observe, .reset_info = 5, .least_dofs = 6, .substep_ns = 90000};

#define BOTH                                                                                       \
    FRAME_SKIP, NOISE_SCALE, HEALTH, PARAM(forward_reward_weight), PARAM(ctrl_cost_weight),        \
        FIXED(exclude_current_positions_from_observation)

MUJOCO_KERNEL(humanoid, 4, .params = SHMVEC_RECORD(Params, BOTH), .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO_AS(reward_linvel, reward_forward),
                                    INFO_AS(reward_quadctrl, reward_ctrl),
                                    INFO_AS(reward_alive, reward_survive), INFO(x_position),
                                    INFO(y_position), INFO(distance_from_origin), INFO(x_velocity),
                                    INFO(y_velocity), INFO_AS(forward_reward, reward_forward)));
MUJOCO_KERNEL(humanoid, 5,
              .params = SHMVEC_RECORD(Params, BOTH, INCLUDED, PARAM(contact_cost_weight),
                                      PARAM(contact_cost_range)),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(x_position), INFO(y_position), TENDONS,
                                    INFO(distance_from_origin), INFO(x_velocity), INFO(y_velocity),
                                    INFO(reward_survive), INFO(reward_forward), INFO(reward_ctrl),
                                    INFO(reward_contact)));
