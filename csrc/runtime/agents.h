/* Keeps the records of a kernel's agents, and ends an env's episode when none of them is left. */
#ifndef SHMVEC_RUNTIME_AGENTS_H
#define SHMVEC_RUNTIME_AGENTS_H

#include "span.h"

/* Each function does nothing for envs that have no agents. */

static inline shmvec_agent *agents_of(const span *of, int32_t position) {
    char *obs = (char *)of->block.obs + (size_t)position * of->block.obs_size;
    return (shmvec_agent *)(obs + of->envs->agents_offset);
}

static inline void agents_before_reset(span *of, const int32_t *positions, int32_t count) {
    for (int32_t i = 0; of->envs->agent_count && i < count; i++) {
        shmvec_seat_agents_(agents_of(of, positions[i]), of->envs->agent_count, true);
    }
}

static inline void agents_after_reset(span *of, const int32_t *positions, int32_t count) {
    for (int32_t i = 0; of->envs->agent_count && i < count; i++) {
        shmvec_settle_agents_(agents_of(of, positions[i]), of->envs->agent_count, false, false);
    }
}

static inline void agents_before_step(span *of) {
    for (int32_t i = 0; of->envs->agent_count && i < of->block.count; i++) {
        shmvec_seat_agents_(agents_of(of, i), of->envs->agent_count, false);
    }
}

/* As shmvec/agents/joint.py has it, the env itself only ever terminates, and has no reward. */
static inline void agents_after_step(span *of) {
    const shmvec_block *block = &of->block;
    for (int32_t i = 0; of->envs->agent_count && i < block->count; i++) {
        block->terminated[i] = !shmvec_settle_agents_(agents_of(of, i), of->envs->agent_count,
                                                      block->terminated[i], block->truncated[i]);
        block->truncated[i] = 0;
        block->reward[i] = 0;
    }
}

#endif
