/* InvertedDoublePendulum: balance two poles, one on the other, on a cart. */
#include "simulation.h"

typedef struct {
    common_params common;
    shmvec_number healthy_reward;
} Params;

typedef struct {
    shmvec_number reward_survive;
    double distance_penalty, velocity_penalty;
} Info;

static void observe(simulation *sim, const void *params) {
    (void)params;
    const double limits[2] = {-10, 10};
    const array forces = sim->qfrc_constraint;
    show(sim, up_to(sim->qpos, 1));
    show_each(sim, sin, from(sim->qpos, 1));
    show_each(sim, cos, from(sim->qpos, 1));
    show_clipped(sim, sim->qvel, limits);
    show_clipped(sim, sim->version == 5 ? up_to(forces, 1) : forces, limits);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    const double scale = sim->version == 5 ? p->common.reset_noise_scale : 0.1;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, scale);
    scatter_normally(sim->qvel, sim->init_qvel, env->rng, scale);
    settle(sim, env);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    advance(sim, env);
    const double *tip = sim->site_xpos.at, *spin = sim->qvel.at;
    env->terminated = tip[2] <= 1;

    /* NumPy's ** calls pow, which now and then differs from a product. */
    const double distance_cost = 0.01 * pow(tip[0], 2) + pow(tip[2] - 2, 2);
    const double velocity_cost = 1e-3 * pow(spin[1], 2) + 5e-3 * pow(spin[2], 2);
    double bonus = 10;
    if (sim->version == 5) {
        Info *info = env->info;
        *info =
            (Info){only_if(!env->terminated, p->healthy_reward), -distance_cost, -velocity_cost};
        bonus = info->reward_survive.value;
    }
    env->reward = bonus - distance_cost - velocity_cost;
}

static const task TASK = {
    reset, step, observe, .least_dofs = 3, .least_sites = 1, .substep_ns = 7000};

MUJOCO_KERNEL(inverted_double_pendulum, 4, .params = SHMVEC_RECORD(Params, FRAME_SKIP),
              .state = PLAIN_STATE);
MUJOCO_KERNEL(inverted_double_pendulum, 5,
              .params = SHMVEC_RECORD(Params, FRAME_SKIP, NOISE_SCALE, PARAM(healthy_reward)),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, INFO(reward_survive), INFO(distance_penalty),
                                    INFO(velocity_penalty)));
