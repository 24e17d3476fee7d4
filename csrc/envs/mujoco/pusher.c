/* Pusher: push a cylinder to a goal with an arm. Gymnasium refuses v4 on MuJoCo 3 and later. */
#include "simulation.h"

typedef struct {
    common_params common;
    double reward_near_weight, reward_dist_weight;
    shmvec_number reward_control_weight;
} Params;

typedef struct {
    common_state common;
    double cylinder_pos[2];
    int64_t goal_pos[2];
} State;

typedef struct {
    double reward_dist, reward_near;
    shmvec_number reward_ctrl;
} Info;

enum { TIPS, OBJECT, GOAL, ARM_JOINTS = 7 };

static void observe(simulation *sim, const void *params) {
    (void)params;
    show(sim, up_to(sim->qpos, ARM_JOINTS));
    show(sim, up_to(sim->qvel, ARM_JOINTS));
    for (int body = TIPS; body <= GOAL; body++) {
        show(sim, (array){(double *)sim->bodies[body], 3});
    }
}

static void reset(simulation *sim, shmvec_env *env) {
    State *state = env->state;
    double *cylinder = state->cylinder_pos;
    state->goal_pos[0] = state->goal_pos[1] = 0;
    do {
        cylinder[0] = shmvec_uniform(env->rng, -0.3, 0);
        cylinder[1] = shmvec_uniform(env->rng, -0.2, 0.2);
    } while (norm(sim, cylinder, 2) <= 0.17);
    /* Gymnasium too writes the cylinder's place and the goal's into `init_qpos` itself. */
    const double places[4] = {cylinder[0], cylinder[1], 0, 0};
    memcpy(sim->init_qpos + sim->qpos.count - 4, places, sizeof places);
    memcpy(sim->qpos.at, sim->init_qpos, sim->qpos.count * sizeof(double));
    scatter_uniformly(sim->qvel, sim->init_qvel, env->rng, 0.005);
    memset(sim->qvel.at + sim->qvel.count - 4, 0, sizeof places);
    settle(sim, env);
}

static void step(simulation *sim, shmvec_env *env) {
    const Params *p = env->params;
    Info *info = env->info;
    advance(sim, env);
    const double *object = sim->bodies[OBJECT];
    info->reward_near = -distance(sim, object, sim->bodies[TIPS]) * p->reward_near_weight;
    info->reward_dist = -distance(sim, object, sim->bodies[GOAL]) * p->reward_dist_weight;
    info->reward_ctrl = weighted(p->reward_control_weight, negated(effort(sim, env)));
    env->reward = info->reward_dist + info->reward_ctrl.value + info->reward_near;
}

static const task TASK = {reset,
                          step,
                          observe,
                          .least_dofs = ARM_JOINTS,
                          .bodies = {"body tips_arm", "body object", "body goal"},
                          .substep_ns = 9000};

MUJOCO_KERNEL(pusher, 5,
              .params = SHMVEC_RECORD(Params, FRAME_SKIP, PARAM(reward_near_weight),
                                      PARAM(reward_dist_weight), PARAM(reward_control_weight)),
              .state = SHMVEC_RECORD(State, COMMON_STATE, SHMVEC_FIELD(State, cylinder_pos),
                                     SHMVEC_FIELD(State, goal_pos)),
              .info = SHMVEC_RECORD(Info, INFO(reward_dist), INFO(reward_ctrl), INFO(reward_near)));
