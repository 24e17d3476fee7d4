/* InvertedPendulum: balance a pole on a cart. */
#include "simulation.h"

typedef common_params Params;

typedef struct {
    int64_t reward_survive;
} Info;

static void observe(simulation *sim, const void *params) {
    (void)params;
    show(sim, sim->qpos);
    show(sim, sim->qvel);
}

static void reset(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    const double scale = sim->version == 5 ? p->reset_noise_scale : 0.01;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, scale);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, scale);
    settle(sim, env);
}

static void step(simulation *sim, shmvec_env *env) {
    advance(sim, env);
    env->terminated =
        !are_finite(sim->qpos) || !are_finite(sim->qvel) || fabs(sim->qpos.at[1]) > 0.2;
    if (sim->version == 5) {
        env->reward = ((Info *)env->info)->reward_survive = !env->terminated;
        env->reward_kind = SHMVEC_PY_INT;
    } else {
        env->reward = 1;
        env->reward_kind = SHMVEC_PY_FLOAT;
    }
}

static const task TASK = {reset, step, observe, .least_dofs = 2, .substep_ns = 6000};

MUJOCO_KERNEL(inverted_pendulum, 4, .params = SHMVEC_RECORD(Params, FRAME_SKIP),
              .state = PLAIN_STATE);
MUJOCO_KERNEL(inverted_pendulum, 5, .params = SHMVEC_RECORD(Params, FRAME_SKIP, NOISE_SCALE),
              .state = PLAIN_STATE,
              .info = SHMVEC_RECORD(Info, SHMVEC_FIELD(Info, reward_survive)));
