#include "tape.h"

#include "block.h"
#include "desk.h"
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

#if defined(__x86_64__)
#define WITH_PREFETCH_FOR_WRITING __attribute__((target("prfchw"))) /* older CPUs pass over it */
#else
#define WITH_PREFETCH_FOR_WRITING
#endif

enum { LINE = 64, MOST_ASKED_FOR = 4096 }; /* longer runs are left to the CPU's prefetcher */

/* Asks for a block's cells in the next step's row. */
WITH_PREFETCH_FOR_WRITING static void ask_for(const shmvec_envs *view, char *slot, size_t column,
                                              size_t size, const shmvec_job *block) {
    const size_t bytes = size * (size_t)block->count;
    char *cells = shmvec_cell(view, slot, column, size, (size_t)view->count + (size_t)block->first);
    for (size_t at = 0; bytes <= MOST_ASKED_FOR && at < bytes; at += LINE) {
        __builtin_prefetch(cells + at, 1);
    }
}

/* Another core has most likely read or written a tape's lines last, and a light kernel would wait
 * for them one by one. */
static void ask_for_next_row(const shmvec_envs *view, const shmvec_job *block) {
    const size_t size = view->kernel->action.size, bytes = size * (size_t)block->count;
    const char *actions = view->action + ((size_t)view->count + (size_t)block->first) * size;
    for (size_t at = 0; bytes <= MOST_ASKED_FOR && at < bytes; at += LINE) {
        __builtin_prefetch(actions + at);
    }
    ask_for(view, view->outcome_ring, view->truncated, 1, block);
    ask_for(view, view->outcome_ring, view->terminated, 1, block);
    ask_for(view, view->outcome_ring, view->reward, sizeof(double), block);
    for (uint32_t field = 0; !view->omits_obs && field < view->kernel->observation.count; field++) {
        const shmvec_route *route = &view->obs_routes[field];
        ask_for(view, view->obs_ring, route->values, route->size, block);
    }
}

static uint64_t roll_block(shmvec_envs *view, const shmvec_job *block, char *actions,
                           shmvec_error *error) {
    const int64_t begin = view->tape->begin, end = view->tape->end;
    uint64_t summary = 0;
    for (int64_t step = begin; step < end && !(summary & SHMVEC_SAW_FAILURE); step++) {
        view->earlier_rows = (size_t)step * (size_t)view->count;
        view->action = actions + view->earlier_rows * view->kernel->action.size;
        if (step + 1 < end) {
            ask_for_next_row(view, block);
        }
        if (view->autoreset == SHMVEC_SAME_STEP && !view->omits_obs) {
            clear_final_obs(view, block);
        }
        summary |= shmvec_run(view, block, error);
    }
    return summary;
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
    const bool wants_desk = tape->envs_may_move && job->count < envs->count;
    shmvec_desk desk;
    uint64_t summary = 0;
    for (; block.first < end && !(summary & SHMVEC_SAW_FAILURE); block.first += block.count) {
        block.count = end - block.first < longest ? end - block.first : longest;
        const bool at_desk = wants_desk && shmvec_take_to_desk(&desk, &view, &block);
        summary |= roll_block(&view, &block, (char *)(base + tape->actions), error);
        if (at_desk) {
            shmvec_put_back(&desk, &view, envs, &block, error);
        }
    }
    return summary;
}
