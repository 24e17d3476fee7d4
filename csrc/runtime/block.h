/* How a kernel is shown some of the envs, to step them or to draw them. */
#ifndef SHMVEC_BLOCK_H
#define SHMVEC_BLOCK_H

#include "envs.h"

static const uint8_t NONE_MARKED[SHMVEC_MAX_BLOCK];

/* An env's place in a column of a slot, whose rows have `size` bytes. */
static inline char *shmvec_cell(const shmvec_envs *envs, char *slot, size_t column, size_t size,
                                size_t env) {
    return slot + column * (1 + envs->other_steps) + (envs->earlier_rows + env) * size;
}

/* The kernel's view of `count` envs from `first` on, all but its `reward_kind`. */
static inline shmvec_block shmvec_block_at(const shmvec_envs *envs, const shmvec_job *job,
                                           size_t first, int32_t count, shmvec_error *error) {
    const shmvec_kernel *kernel = envs->kernel;
    char *outcomes = envs->outcome_ring + job->outcome_slot * envs->outcome_slot_size;
    size_t params_stride = job->own_params ? kernel->params.size : 0;
    return (shmvec_block){
        .count = count,
        .skip = NONE_MARKED,
        .params = job->own_params ? envs->own_params + first * params_stride : envs->shared_params,
        .params_stride = params_stride,
        .options = envs->default_options,
        .action = envs->action + first * kernel->action.size,
        .state = envs->state + first * kernel->state.size,
        .obs = envs->obs + first * kernel->observation.size,
        .info = envs->info + first * kernel->info.size,
        .rng = envs->rng + first,
        .reward = (double *)shmvec_cell(envs, outcomes, envs->reward, sizeof(double), first),
        .terminated = (uint8_t *)shmvec_cell(envs, outcomes, envs->terminated, 1, first),
        .truncated = (uint8_t *)shmvec_cell(envs, outcomes, envs->truncated, 1, first),
        .omitted_info = envs->omitted_info + first,
        .action_kind = job->action_kind,
        .rendering = envs->rendering,
        .error = error,
        .action_size = kernel->action.size,
        .state_size = kernel->state.size,
        .obs_size = kernel->observation.size,
        .info_size = kernel->info.size,
        .scenery = envs->scenery ? envs->scenery + first * kernel->scenery_size : NULL,
        .scenery_size = envs->scenery ? kernel->scenery_size : 0,
        .workspace = envs->workspace,
        .warning = envs->warning,
    };
}

#endif
