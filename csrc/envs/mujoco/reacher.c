/* Reacher: bring the tip of a two-jointed arm to a target. */
#include "simulation.h"

typedef struct {
    common_params common;
    double reward_dist_weight;
    shmvec_number reward_control_weight;
} Params;

typedef struct {
    common_state common;
    double goal[2];
} State;

typedef struct {
    double reward_dist;
    shmvec_number reward_ctrl;
} Info;

enum { FINGERTIP, TARGET };

static void observe(simulation *sim, const void *params) {
    (void)params;
    show_each(sim, cos, up_to(sim->qpos, 2));
    show_each(sim, sin, up_to(sim->qpos, 2));
    show(sim, from(sim->qpos, 2));
    show(sim, up_to(sim->qvel, 2));
    for (int axis = 0; axis < (sim->version == 5 ? 2 : 3); axis++) {
        show_one(sim, sim->bodies[FINGERTIP][axis] - sim->bodies[TARGET][axis]);
    }
}

static void reset(simulation *sim, shmvec_env *env) {
    double *goal = ((State *)env->state)->goal;
    scatter_uniformly(sim->qpos, sim->init_qpos, env->rng, 0.1);
    do {
        goal[0] = shmvec_uniform(env->rng, -0.2, 0.2);
        goal[1] = shmvec_uniform(env->rng, -0.2, 0.2);
    } while (norm(sim, goal, 2) >= 0.2);
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, 0.005);
    memcpy(sim->qpos.at + sim->qpos.count - 2, goal, 2 * sizeof(double));
    memset(sim->qvel.at + sim->qvel.count - 2, 0, 2 * sizeof(double));
    settle(sim, env);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    const double before = distance(sim, sim->bodies[FINGERTIP], sim->bodies[TARGET]);
    advance(sim, env);
    if (sim->version == 5) {
        const double after = distance(sim, sim->bodies[FINGERTIP], sim->bodies[TARGET]);
        info->reward_dist = -after * p->reward_dist_weight;
        info->reward_ctrl = weighted(p->reward_control_weight, negated(effort(sim, env)));
    } else {
        *info = (Info){-before, negated(effort(sim, env))};
    }
    env->reward = info->reward_dist + info->reward_ctrl.value;
}

static const task TASK = {reset,
                          step,
                          observe,
                          .least_dofs = 2,
                          .bodies = {"body fingertip", "body target"},
                          .substep_ns = 9000};

#define STATE SHMVEC_RECORD(State, COMMON_STATE, SHMVEC_FIELD(State, goal))
#define REWARDS SHMVEC_RECORD(Info, INFO(reward_dist), INFO(reward_ctrl))

MUJOCO_KERNEL(reacher, 4, .params = SHMVEC_RECORD(Params, FRAME_SKIP), .state = STATE,
              .info = REWARDS);
MUJOCO_KERNEL(reacher, 5,
              .params = SHMVEC_RECORD(Params, FRAME_SKIP, PARAM(reward_dist_weight),
                                      PARAM(reward_control_weight)),
              .state = STATE, .info = REWARDS);
