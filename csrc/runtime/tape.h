/* A rollout with given actions: each block of envs goes through many steps while it is in cache.
 *
 * Actions and results lie on a tape. Its results are laid out as a ring slot's, stretched by the
 * number of steps: each column begins that many times further in, and has its steps in a row. */
#ifndef SHMVEC_TAPE_H
#define SHMVEC_TAPE_H

#include "envs.h"

/* Binding: begin */

/* In the arena. The caller fills it in before each job. */
typedef struct shmvec_tape {
    /* A tape that workers share lies in the arena's file, past the arena. */
    char *arena;
    size_t file_size;
    uintptr_t callers_base; /* where the caller has that file; 0 for its private memory */

    size_t actions, obs, outcomes; /* from the base */
    bool omits_obs;
    bool envs_may_move; /* their structs hold no addresses, as a user's kernel's might */
    int64_t steps;
    int64_t begin, end; /* the steps of this job */
} shmvec_tape;

/* Binding: end */

/* shmvec_run, for SHMVEC_OP_ROLL. */
uint64_t shmvec_roll(const shmvec_envs *envs, const shmvec_job *job, bool in_worker,
                     shmvec_error *error);

#endif
