/* Hopper: one leg, whose every joint must also stay within a range. */
#define HEALTH_BY_NUMPY false
#include "upright.h"

static bool all_inside(array values, const double range[2]) {
    bool inside = true;
    for (size_t i = 0; i < values.count; i++) {
        inside &= is_inside(values.at[i], range);
    }
    return inside;
}

static bool is_healthy(const simulation *sim, const Params *p) {
    return stands(sim, p) && all_inside(from(sim->qpos, 2), p->healthy_state_range) &&
           all_inside(sim->qvel, p->healthy_state_range);
}

static const task TASK = {upright_reset,   upright_step,    upright_observe,
                          .reset_info = 2, .least_dofs = 3, .substep_ns = 20000};

#define PARAMS SHMVEC_RECORD(Params, UPRIGHT_PARAMS, PARAM(healthy_state_range))

MUJOCO_KERNEL(hopper, 4, .params = PARAMS, .state = PLAIN_STATE, .info = INFO_V4);
MUJOCO_KERNEL(hopper, 5, .params = PARAMS, .state = PLAIN_STATE, .info = INFO_V5);
