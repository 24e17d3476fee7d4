#include "tape.h"

#include "block.h"
#include "os.h"

#include <string.h>

/* A worker has no descriptors, and was forked before the file grew. It has one thread and one
 * arena, so it can keep its view of the file here. Returns 0 if there is no room for that. */
static uintptr_t workers_base(const shmvec_tape *tape) {
    static uintptr_t base;
    static size_t size;
    if (size < tape->file_size) {
        if (base) {
            shmvec_unmap(base, size);
        }
        base = shmvec_map_again((uintptr_t)tape->arena, tape->file_size);
        size = base ? tape->file_size : 0;
    }
    return base;
}

/* A step writes a final observation only where an episode ends. */
static void clear_final_obs(const shmvec_envs *view, const shmvec_job *block) {
    for (uint32_t field = 0; field < view->kernel->observation.count; field++) {
        const shmvec_route *route = &view->final_obs_routes[field];
        memset(shmvec_cell(view, view->outcome_ring, route->values, route->size, block->first), 0,
               (size_t)block->count * route->size);
    }
}

uint64_t shmvec_roll(const shmvec_envs *envs, const shmvec_job *job, bool in_worker,
                     shmvec_error *error) {
    const shmvec_tape *tape = envs->tape;
    const shmvec_kernel *kernel = envs->kernel;
    const uintptr_t base = in_worker ? workers_base(tape) : tape->callers_base;
    if (in_worker && !base) {
        shmvec_report_(error, envs->state + (size_t)job->first * kernel->state.size,
                       "its worker has no address space for the rollout");
        return SHMVEC_SAW_FAILURE;
    }
    shmvec_envs view = *envs;
    view.obs_ring = (char *)(base + tape->obs);
    view.outcome_ring = (char *)(base + tape->outcomes);
    view.omits_obs = tape->omits_obs;
    view.other_steps = (size_t)tape->steps - 1;

    shmvec_job block = *job;
    block.op = SHMVEC_OP_STEP;
    block.obs_slot = block.outcome_slot = 0;
    const int32_t longest = kernel->block_size ? (int32_t)kernel->block_size : SHMVEC_MAX_BLOCK;
    const int32_t end = job->first + job->count;
    uint64_t summary = 0;
    for (; block.first < end; block.first += block.count) {
        block.count = end - block.first < longest ? end - block.first : longest;
        for (int64_t step = tape->begin; step < tape->end; step++) {
            view.earlier_rows = (size_t)step * (size_t)envs->count;
            view.action = (char *)(base + tape->actions) + view.earlier_rows * kernel->action.size;
            if (envs->autoreset == SHMVEC_SAME_STEP && !tape->omits_obs) {
                clear_final_obs(&view, &block);
            }
            summary |= shmvec_run(&view, &block, error);
            if (summary & SHMVEC_SAW_FAILURE) {
                return summary;
            }
        }
    }
    return summary;
}
