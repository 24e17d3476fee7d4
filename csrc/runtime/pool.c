#include "pool.h"

#include "actions.h"
#include "frames.h"
#include "os.h"
#include "stack.h"
#include "tape.h"

#include <stdlib.h>

/* Waking a sleeper costs the caller about 10 µs and brings help some 50 µs later. */
enum { WORTH_A_WAKE_NS = 100000, STILL_AWAKE_NS = 100000 };

int32_t shmvec_share(int32_t count, int32_t shares, int32_t index) {
    if (index == shares) {
        return count;
    }
    /* Round to whole SIMD lanes and cache lines, as far as that keeps the shares even. */
    int32_t grain = 1;
    while (grain < 64 && 16 * grain <= count / shares) {
        grain *= 2;
    }
    return (int32_t)((int64_t)count * index / shares) / grain * grain;
}

uint32_t shmvec_step_ns(const shmvec_kernel *kernel) {
    return kernel->step_ns ? kernel->step_ns : 1000;
}

static void clear_error(shmvec_error *error) {
    if (error->text[0]) { /* reading first keeps the cache line shared */
        error->text[0] = '\0';
    }
}

int shmvec_try_configure(const shmvec_kernel *kernel, shmvec_setup *setup, int lifeline) {
    int pid = shmvec_fork_bare(lifeline);
    if (pid == 0) {
        kernel->configure(setup);
        _Exit(0);
    }
    return pid;
}

int shmvec_try_open(const shmvec_kernel *kernel, shmvec_opening *opening, int lifeline) {
    int pid = shmvec_fork_bare(lifeline);
    if (pid == 0) {
        kernel->open(opening);
        _Exit(0);
    }
    return pid;
}

/* Takes the next of a dealt job's envs: few enough that the runners end together, and about a
 * millisecond's worth at most. The cursor orders no memory, since the hand-off does. */
static bool deal(const shmvec_pool *pool, shmvec_job *part) {
    const int64_t most = 1 + 1000000 / (1 + (int64_t)pool->envs.kernel->step_ns);
    int32_t first = __atomic_load_n(pool->cursor, __ATOMIC_RELAXED), count;
    do {
        const int32_t left = pool->envs.count - first;
        if (left == 0) {
            return false;
        }
        count = 1 + left / (2 * (pool->workers + 1) + 1);
        count = count < most ? count : (int32_t)most;
    } while (!__atomic_compare_exchange_n(pool->cursor, &first, first + count, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    part->first = first;
    part->count = count;
    return true;
}

static uint64_t run(const shmvec_pool *pool, const shmvec_job *job, shmvec_error *error) {
    const bool in_worker = error != &pool->errors[pool->workers];
    const uint64_t summary = job->op == SHMVEC_OP_ROLL
                                 ? shmvec_roll(&pool->envs, job, in_worker, error)
                                 : shmvec_run(&pool->envs, job, error);
    return summary | (pool->envs.warning->text[0] ? SHMVEC_SAW_WARNING : 0);
}

static uint64_t run_dealt(const shmvec_pool *pool, shmvec_job part, shmvec_error *error) {
    uint64_t summary = 0;
    while (deal(pool, &part)) {
        summary |= run(pool, &part, error);
    }
    return summary;
}

int shmvec_spawn(const shmvec_pool *pool, int32_t channel, int lifeline,
                 const uintptr_t *unneeded) {
    int pid = shmvec_fork_bare(lifeline);
    if (pid != 0) {
        return pid;
    }
    for (; unneeded[0]; unneeded += 2) {
        shmvec_unmap(unneeded[0], unneeded[1]);
    }
    shmvec_error *error = &pool->errors[channel];
    for (;;) {
        const shmvec_job *job = shmvec_take(pool->handoff, channel);
        if (job) {
            clear_error(error);
            shmvec_complete(pool->handoff, channel,
                            job->dealt ? run_dealt(pool, *job, error) : run(pool, job, error));
        }
    }
}

static bool is_drawing(const shmvec_pool *pool) {
    return pool->job.op == SHMVEC_OP_DRAW;
}

static int32_t job_size(const shmvec_pool *pool) {
    return is_drawing(pool) ? pool->job.count : pool->envs.count;
}

static int64_t step_ns(const shmvec_pool *pool) {
    if (is_drawing(pool)) {
        return SHMVEC_DRAW_NS;
    }
    if (pool->envs.stack) {
        return pool->envs.stack->step_ns;
    }
    return shmvec_step_ns(pool->envs.kernel);
}

/* After a pause the workers are asleep, and a light batch is done before they could join in. */
static bool quicker_alone(const shmvec_pool *pool) {
    const shmvec_tape *tape = pool->envs.tape;
    const int64_t steps = pool->job.op == SHMVEC_OP_ROLL ? tape->end - tape->begin : 1;
    if (pool->steps_alone && !is_drawing(pool)) {
        return job_size(pool) * step_ns(pool) * (steps - 1) < WORTH_A_WAKE_NS;
    }
    return job_size(pool) * step_ns(pool) * steps < WORTH_A_WAKE_NS &&
           shmvec_now_ns() - pool->finished_ns > STILL_AWAKE_NS;
}

void shmvec_start(shmvec_pool *pool, bool blocking) {
    const int32_t count = job_size(pool);
    const bool joins = pool->workers == 0 || (pool->caller_helps && blocking);
    pool->posted = pool->workers > 0 && !(joins && quicker_alone(pool));
    pool->summary = 0;
    pool->taken = -1;
    pool->own = pool->job;
    pool->own.first = 0;
    pool->own.count = count;
    clear_error(&pool->errors[pool->workers]);
    if (!pool->posted) {
        return;
    }
    shmvec_expect_long_jobs(pool->handoff, pool->job.op == SHMVEC_OP_ROLL);
    if (pool->cursor && !is_drawing(pool)) {
        *pool->cursor = 0;
        pool->own.dealt = true;
        for (int32_t channel = 0; channel < pool->workers; channel++) {
            *shmvec_job_of(pool->handoff, channel) = pool->own;
        }
        pool->own.count = joins ? count : 0;
        shmvec_post_each(pool->handoff);
        return;
    }
    const int32_t shares = pool->workers + joins;
    int32_t first = pool->own.count = shmvec_share(count, shares, joins);
    for (int32_t channel = 0; channel < pool->workers; channel++) {
        shmvec_job job = pool->job;
        job.first = first;
        first = shmvec_share(count, shares, channel + joins + 1);
        job.count = first - job.first;
        *shmvec_job_of(pool->handoff, channel) = job;
    }
    shmvec_post_each(pool->handoff);
}

/* Runs about a millisecond of the caller's own share. A rollout's job is short as a whole. */
static void work(shmvec_pool *pool) {
    shmvec_job part = pool->own;
    if (part.dealt) {
        if (deal(pool, &part)) {
            pool->summary |= run(pool, &part, &pool->errors[pool->workers]);
        } else {
            pool->own.count = 0;
        }
        return;
    }
    if (part.op != SHMVEC_OP_ROLL && part.count * step_ns(pool) > 1000000) {
        int32_t block = pool->envs.kernel->block_size ? (int32_t)pool->envs.kernel->block_size : 16;
        int32_t most = (int32_t)(1000000 / step_ns(pool) / block + 1) * block;
        part.count = most < part.count ? most : part.count;
    }
    pool->summary |= run(pool, &part, &pool->errors[pool->workers]);
    pool->own.first += part.count;
    pool->own.count -= part.count;
}

/* Takes over a share whose worker has not begun: it is asleep, crowded out, or dead. */
static bool take_over(shmvec_pool *pool) {
    if (pool->taken >= 0) {
        shmvec_complete(pool->handoff, pool->taken, 0);
        pool->taken = -1;
    }
    for (int32_t channel = pool->workers - 1; channel >= 0; channel--) {
        if (shmvec_claim(pool->handoff, channel)) {
            pool->own = *shmvec_job_of(pool->handoff, channel);
            pool->taken = channel;
            pool->summary |= SHMVEC_SAW_SUSPECT_WORKER;
            return true;
        }
    }
    return false;
}

int64_t shmvec_finish(shmvec_pool *pool, int64_t timeout_ns) {
    int64_t start = 0;
    do {
        while (pool->own.count > 0) {
            work(pool);
            if (pool->own.count > 0) {
                int64_t now = shmvec_now_ns();
                start = start ? start : now;
                if (now - start >= timeout_ns) {
                    return SHMVEC_WORKING;
                }
            }
        }
    } while (pool->posted && pool->caller_helps && take_over(pool));

    if (pool->posted) {
        int64_t replies = shmvec_await_all(pool->handoff, timeout_ns);
        if (replies < 0) {
            return SHMVEC_WAITING;
        }
        pool->summary |= (uint64_t)replies;
    }
    if (pool->workers > 0 && pool->caller_helps) {
        /* A caller that does the work itself would never notice a dead worker. */
        pool->finished_ns = shmvec_now_ns();
        if (!pool->posted && pool->finished_ns - pool->checked_ns > pool->slice_ns) {
            pool->checked_ns = pool->finished_ns;
            pool->summary |= SHMVEC_SAW_SUSPECT_WORKER;
        }
    }
    return (int64_t)pool->summary;
}

int64_t shmvec_step(shmvec_pool *pool, const char *batch, int type, int32_t obs_slot,
                    int32_t outcome_slot) {
    const shmvec_envs *envs = &pool->envs;
    int kind = type == SHMVEC_FLOAT32 ? SHMVEC_NP_FLOAT32 : SHMVEC_NP_FLOAT64;
    if (envs->stack
            ? (kind = shmvec_load_stack_actions(envs, batch, type)) < 0
            : shmvec_load_actions(envs, pool->action_fields, batch, type, NULL, envs->count) >= 0) {
        return SHMVEC_BAD_ACTION;
    }
    pool->job.op = SHMVEC_OP_STEP;
    pool->job.action_kind = (uint8_t)kind;
    pool->job.selective = false;
    pool->job.obs_slot = obs_slot;
    pool->job.outcome_slot = outcome_slot;
    shmvec_start(pool, true);
    return shmvec_finish(pool, pool->slice_ns);
}

int64_t shmvec_step_again(shmvec_pool *pool, const char *const *batches, const int32_t *types) {
    const shmvec_envs *envs = &pool->envs;
    for (uint32_t at = 0; at < envs->kernel->action.count; at++) {
        const shmvec_field *field = &pool->action_fields[at];
        if (shmvec_load_actions(envs, field, batches[at], types[at], NULL, envs->count) >= 0) {
            return SHMVEC_BAD_ACTION;
        }
    }
    shmvec_start(pool, true);
    return shmvec_finish(pool, pool->slice_ns);
}
