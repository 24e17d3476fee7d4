/* Walker2d: two legs. */
#define HEALTH_BY_NUMPY true
#include "upright.h"

static bool is_healthy(const simulation *sim, const Params *p) {
    return stands(sim, p);
}

static const task TASK = {upright_reset,   upright_step,    upright_observe,
                          .reset_info = 2, .least_dofs = 3, .substep_ns = 30000};

#define PARAMS SHMVEC_RECORD(Params, UPRIGHT_PARAMS)

MUJOCO_KERNEL(walker2d, 4, .params = PARAMS, .state = PLAIN_STATE, .info = INFO_V4);
MUJOCO_KERNEL(walker2d, 5, .params = PARAMS, .state = PLAIN_STATE, .info = INFO_V5);
