/* Shares a kernel's batch between the workers and, where it may help, the caller. */
#ifndef SHMVEC_POOL_H
#define SHMVEC_POOL_H

#include "envs.h"

#include <shmvec/engine.h>

/* Binding: begin */

/* What the pool's calls return when it is not a summary. */
enum shmvec_status {
    SHMVEC_WAITING = -1, /* for workers; ask again */
    SHMVEC_WORKING = -2, /* on the caller's own share; ask again */
    SHMVEC_BAD_ACTION = -3,
};

/* Private to the caller. Python fills in the first group. */
typedef struct shmvec_pool {
    shmvec_envs envs;
    shmvec_field action_fields[SHMVEC_MAX_FIELDS];
    shmvec_handoff *handoff;
    shmvec_error *errors; /* one per worker, then the caller's */
    int32_t *cursor;      /* for jobs that are dealt out, in the arena; NULL for fixed shares */
    int32_t workers;
    bool caller_helps; /* the hand-off is then contested */
    bool steps_alone;  /* the workers are there only for frames and rollouts */
    int64_t slice_ns;  /* the longest that shmvec_step keeps Python from its signals */
    shmvec_job job;    /* the next job, but for its envs */

    shmvec_job own; /* what the caller has yet to run */
    int32_t taken;  /* the channel that `own` came from, or -1 */
    bool posted;
    uint64_t summary;
    int64_t finished_ns, checked_ns;
} shmvec_pool;

/* The first env of share `index`, when `count` envs are split into `shares`. */
int32_t shmvec_share(int32_t count, int32_t shares, int32_t index);

/* The rough time of one env's step: the kernel's own figure, or else a default. */
uint32_t shmvec_step_ns(const shmvec_kernel *kernel);

/* Returns the new worker's pid, or -1 with errno set. The worker unmaps `unneeded`, which is a list
 * of an address and a size in turn, and ends with a 0. */
int shmvec_spawn(const shmvec_pool *pool, int32_t channel, int lifeline, const uintptr_t *unneeded);

/* These run a kernel's function in a child, which then exits with 0. They return as shmvec_spawn.
 */
int shmvec_try_configure(const shmvec_kernel *kernel, shmvec_setup *setup, int lifeline);
int shmvec_try_open(const shmvec_kernel *kernel, shmvec_opening *opening, int lifeline);

/* Starts pool->job on all envs, or a drawing on its first `count` orders.
 * `blocking` promises that shmvec_finish follows at once. */
void shmvec_start(shmvec_pool *pool, bool blocking);
int64_t shmvec_finish(shmvec_pool *pool, int64_t timeout_ns);

/* A whole step of a kernel with one action field: loads the batch, starts, and tries to finish. */
int64_t shmvec_step(shmvec_pool *pool, const char *batch, int type, int32_t obs_slot,
                    int32_t outcome_slot);

/* The same for any kernel, with a batch for each action field, and pool->job as it stands. */
int64_t shmvec_step_again(shmvec_pool *pool, const char *const *batches, const int32_t *types);

/* Binding: end */

#endif
