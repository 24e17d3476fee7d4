/* The hand-off between the caller and its workers, for both backends.
 *
 * Each worker has a channel that holds at most one job. The caller posts a job only to an idle
 * channel, and whoever runs it marks it done. From the post to that mark, the job's envs and its
 * rows of the ring belong to the runner, or in a dealt job to whoever takes them; at all other
 * times they belong to the caller. All of the runtime's memory ordering is in handoff.c. */
#ifndef SHMVEC_HANDOFF_H
#define SHMVEC_HANDOFF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Binding: begin */

enum shmvec_op {
    SHMVEC_OP_STEP,
    SHMVEC_OP_RESET,
    SHMVEC_OP_ABORT,   /* in place of a step whose worker died: end the episodes as truncated */
    SHMVEC_OP_DRAW,    /* kernels: draw frames; the job's range is then of orders, not of envs */
    SHMVEC_OP_RESUME,  /* kernels: report as a reset does, on envs that a snapshot has restored */
    SHMVEC_OP_ROLL,    /* kernels: many steps, with the actions and results on a tape */
    SHMVEC_OP_MESSAGE, /* Python workers: only what the message asks */
    SHMVEC_OP_EXIT,    /* Python workers: close the envs and leave */
};

typedef struct shmvec_job {
    uint8_t op;          /* enum shmvec_op */
    uint8_t action_kind; /* kernels: enum shmvec_kind */
    bool selective;      /* only for the envs that are marked as selected */
    bool own_params;     /* kernels: each env has parameters of its own */
    uint16_t generation; /* Python workers: changes when the caller has dropped a reply */
    bool dealt; /* kernels: others have the same envs, and each takes those that are left */
    int32_t first, count;
    int32_t obs_slot, outcome_slot;
    uint64_t message_size; /* Python workers: bytes that wait in the mailbox */
} shmvec_job;

/* Lives in shared memory, which must be zeroed and aligned to a page. */
typedef struct shmvec_handoff shmvec_handoff;

size_t shmvec_handoff_size(int32_t channels);

/* A waiter spins for `spin_ns`, yields until it has done so `yields` times and `yield_ns` have
 * passed, then sleeps. With `contested`, the caller may claim a posted job for itself.
 * `origin` is the counters' first value. */
void shmvec_handoff_init(shmvec_handoff *handoff, int32_t channels, bool contested, int32_t spin_ns,
                         int32_t yields, int32_t yield_ns, uint32_t origin);

/* The caller's side. The job may be filled in while its channel is idle. */
shmvec_job *shmvec_job_of(shmvec_handoff *handoff, int32_t channel);
void shmvec_post(shmvec_handoff *handoff, int32_t channel);
/* Posts to every channel, changing only the op and the slots of each job. */
void shmvec_post_all(shmvec_handoff *handoff, uint8_t op, int32_t obs_slot, int32_t outcome_slot);
bool shmvec_busy(shmvec_handoff *handoff, int32_t channel);
uint32_t shmvec_jobs_done(shmvec_handoff *handoff, int32_t channel);
uint64_t shmvec_reply(shmvec_handoff *handoff, int32_t channel);

/* Both return -1 on a timeout or a signal.
 * The first returns the bitwise or of all channels' replies once all are idle.
 * The second returns a channel that is idle and marked in `wanted`. */
int64_t shmvec_await_all(shmvec_handoff *handoff, int64_t timeout_ns);
int32_t shmvec_await_any(shmvec_handoff *handoff, const uint8_t *wanted, int64_t timeout_ns);

/* After a worker's death: leaves its unfinished job, if any, for its successor to take. */
void shmvec_reopen(shmvec_handoff *handoff, int32_t channel);

/* The worker's side. Waits for a job and takes it; NULL if a signal handler ran first. */
const shmvec_job *shmvec_take(shmvec_handoff *handoff, int32_t channel);
/* The reply must be below 2^63. */
void shmvec_complete(shmvec_handoff *handoff, int32_t channel, uint64_t reply);

/* Binding: end */

/* With long jobs both sides yield five times as long before they sleep. Their shares end further
 * apart, and a side that sleeps is so late for its next turn that the other falls asleep too. */
void shmvec_expect_long_jobs(shmvec_handoff *handoff, bool long_jobs);

/* Posts to every channel, with the jobs as they stand. */
void shmvec_post_each(shmvec_handoff *handoff);

/* Takes the channel's job unless someone has. Only on a contested hand-off. */
bool shmvec_claim(shmvec_handoff *handoff, int32_t channel);

#endif
