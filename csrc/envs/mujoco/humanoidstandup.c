/* HumanoidStandup: get up from the floor. */
#include "humanoid_view.h"

typedef struct {
    common_params common;
    double uph_cost_weight; /* an argument that Gymnasium never uses */
    double ctrl_cost_weight, impact_cost_weight, impact_cost_range[2];
    bool exclude_current_positions_from_observation;
    included_parts included;
} Params;

typedef struct {
    double x_position, y_position, z_distance_from_origin, reward_linup, reward_quadctrl;
    shmvec_number reward_impact;
} Info;

static void observe(simulation *sim, const void *params) {
    const Params *p = params;
    show_humanoid(sim, sim->version == 4 || p->exclude_current_positions_from_observation,
                  p->included);
}

static void locate(simulation *sim, shmvec_env *env) {
    Info *info = env->info;
    info->x_position = sim->qpos.at[0];
    info->y_position = sim->qpos.at[1];
    info->z_distance_from_origin = sim->qpos.at[2] - sim->init_qpos[2];
    report_tendons(sim, env);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    const double scale = sim->version == 5 ? p->common.reset_noise_scale : 0.01;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, scale);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, scale);
    settle(sim, env);
    locate(sim, env);
}

static shmvec_number impact_cost(const simulation *sim, const Params *p) {
    const double forces = numpy_sum_of_squares(sim->cfrc_ext);
    if (sim->version == 5) {
        return float64(clip(p->impact_cost_weight * forces, p->impact_cost_range));
    }
    const double cost = 0.5e-6 * forces;
    return cost > 10 ? (shmvec_number){10, SHMVEC_PY_INT} : float64(cost);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    advance(sim, env);
    find_contact_forces(sim);
    locate(sim, env);

    const double ctrl_weight = sim->version == 5 ? p->ctrl_cost_weight : 0.1;
    const double ctrl_cost = ctrl_weight * numpy_sum_of_squares(sim->ctrl);
    const shmvec_number impact = impact_cost(sim, p);
    info->reward_linup = sim->qpos.at[2] / sim->timestep.at[0];
    info->reward_quadctrl = -ctrl_cost;
    info->reward_impact = negated(impact);
    env->reward = info->reward_linup - ctrl_cost - impact.value + 1;
}

static const task TASK = {
    reset, step, observe, .reset_info = 5, .least_dofs = 6, .substep_ns = 150000};

#define REWARDS INFO(reward_linup), INFO(reward_quadctrl), INFO(reward_impact)

MUJOCO_KERNEL(humanoidstandup, 4, .params = SHMVEC_RECORD(Params, FRAME_SKIP), .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, REWARDS));
MUJOCO_KERNEL(humanoidstandup, 5,
              .params = SHMVEC_RECORD(Params, FRAME_SKIP, NOISE_SCALE, PARAM(uph_cost_weight),
                                      PARAM(ctrl_cost_weight), PARAM(impact_cost_weight),
                                      PARAM(impact_cost_range), INCLUDED,
                                      FIXED(exclude_current_positions_from_observation)),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(x_position), INFO(y_position),
                                    INFO(z_distance_from_origin), TENDONS, REWARDS));
