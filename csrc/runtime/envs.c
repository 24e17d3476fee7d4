/* Episodes: time limits and the three autoreset modes, around a kernel's dynamics. */
#include "agents.h"
#include "block.h"
#include "frames.h"
#include "span.h"
#include "stack.h"
#include "wide.h"

static void reset_listed(span *of, const int32_t *positions, int32_t count) {
    if (count == 0) {
        return;
    }
    const shmvec_envs *envs = of->envs;
    agents_before_reset(of, positions, count);
    if (envs->kernel->reset_block) {
        /* A reset's reward and flags go nowhere: under same-step autoreset the step's stand. */
        double reward[SHMVEC_MAX_BLOCK];
        uint8_t skip[SHMVEC_MAX_BLOCK], unused[SHMVEC_MAX_BLOCK];
        shmvec_block block = of->block;
        block.skip = memset(skip, 1, (size_t)block.count);
        block.reward = reward;
        block.terminated = block.truncated = block.reward_kind = unused;
        for (const int32_t *i = positions; i < positions + count; i++) {
            skip[*i] = 0;
            block.omitted_info[*i] = 0;
        }
        envs->kernel->reset_block(&block);
    } else {
        for (const int32_t *i = positions; i < positions + count; i++) {
            shmvec_env env = shmvec_env_at(&of->block, *i);
            envs->kernel->reset(&env);
            of->block.omitted_info[*i] = env.omitted_info;
        }
    }
    for (const int32_t *i = positions; i < positions + count; i++) {
        envs->elapsed[of->first + *i] = 0;
    }
    agents_after_reset(of, positions, count);
    shmvec_start_episodes(of, positions, count);
}

ALSO_WIDE static void apply_time_limits(span *of) {
    const int32_t count = of->block.count;
    uint32_t *restrict elapsed = of->envs->elapsed + of->first;
    const uint32_t *restrict limit = of->envs->time_limit + of->first;
    uint8_t *restrict truncated = of->block.truncated;
    for (int32_t i = 0; i < count; i++) {
        truncated[i] |= elapsed[i] >= limit[i] - 1; /* no limit wraps to the largest count */
        elapsed[i] += elapsed[i] < UINT32_MAX - 1;
    }
}

static void either(uint8_t *restrict out, const uint8_t *a, const uint8_t *b, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = a[i] | b[i];
    }
}

static void step_span(span *of) {
    const shmvec_envs *envs = of->envs;
    shmvec_block *block = &of->block;
    const size_t count = (size_t)block->count;
    uint8_t *marks = envs->ended + of->first;
    int32_t positions[SHMVEC_MAX_BLOCK];

    block->skip = envs->autoreset == SHMVEC_NEXT_STEP ? marks : NONE_MARKED;
    memset(block->truncated, 0, count);
    memset(block->reward_kind, 0, count);
    if (envs->kernel->info.count > 0) {
        memset(block->omitted_info, 0, count * sizeof *block->omitted_info);
    }
    agents_before_step(of);
    if (envs->kernel->step_block) {
        envs->kernel->step_block(block);
    } else {
        shmvec_each(block, envs->kernel->step);
    }
    apply_time_limits(of);
    agents_after_step(of);

    int32_t skipped = 0;
    if (envs->autoreset == SHMVEC_NEXT_STEP) {
        skipped = list_marked(marks, block->count, positions);
        for (const int32_t *i = positions; i < positions + skipped; i++) {
            block->reward[*i] = 0;
            block->terminated[*i] = block->truncated[*i] = 0;
        }
    }
    shmvec_count_rewards(of);
    reset_listed(of, positions, skipped);

    uint8_t ended_here[SHMVEC_MAX_BLOCK];
    uint8_t *ended = envs->autoreset == SHMVEC_NEXT_STEP ? marks : ended_here;
    either(ended, block->terminated, block->truncated, block->count);
    if (envs->autoreset == SHMVEC_DISABLED) {
        for (size_t i = 0; i < count; i++) {
            of->summary |= (marks[i] & block->terminated[i]) * SHMVEC_SAW_STEP_AFTER_END;
            marks[i] |= block->terminated[i];
        }
    }
    if (envs->end_mask_count > 0) {
        int32_t ends = list_marked(ended, block->count, positions);
        shmvec_publish_ends(of, ended, positions, ends);
        shmvec_finish_episodes(of, positions, ends);
        if (envs->autoreset == SHMVEC_SAME_STEP) {
            reset_listed(of, positions, ends);
        }
    }
    shmvec_publish_obs(of);
    shmvec_publish_info(of);
}

/* Gives all of the span's envs a reward of zero and these flags, and lists them. */
static void fill_outcomes(span *of, bool truncated, int32_t *positions) {
    for (int32_t i = 0; i < of->block.count; i++) {
        of->block.reward[i] = 0;
        of->block.terminated[i] = 0;
        of->block.truncated[i] = truncated;
        positions[i] = i;
    }
}

/* The info of envs that have none to give in this job. Their record keeps its last one. */
static void publish_no_info(span *of) {
    uint32_t all[SHMVEC_MAX_BLOCK], *own = of->block.omitted_info;
    of->block.omitted_info = memset(all, 0xff, sizeof all);
    shmvec_publish_info(of);
    of->block.omitted_info = own;
}

static void reset_span(span *of, bool selected, bool restored) {
    int32_t positions[SHMVEC_MAX_BLOCK];
    fill_outcomes(of, false, positions);
    shmvec_publish_ends(of, NONE_MARKED, positions, 0);
    shmvec_finish_episodes(of, positions, 0);
    if (selected && !restored) {
        of->block.options = of->envs->options;
        reset_listed(of, positions, of->block.count);
        memset(of->envs->ended + of->first, 0, (size_t)of->block.count);
    }
    if (selected) {
        shmvec_publish_info(of);
    } else {
        publish_no_info(of);
    }
    shmvec_publish_obs(of);
}

/* The dead worker may have left any state half written, so every mode resets at once; only
 * same-step autoreset shows it. The caller has cleared the state and drawn new seeds. */
static void abort_span(span *of) {
    const shmvec_envs *envs = of->envs;
    const int32_t count = of->block.count;
    int32_t positions[SHMVEC_MAX_BLOCK];
    fill_outcomes(of, true, positions);
    memset(of->block.omitted_info, 0xff, (size_t)count * sizeof *of->block.omitted_info);
    shmvec_publish_ends(of, of->block.truncated, positions, count);
    shmvec_finish_episodes(of, positions, count);
    shmvec_publish_obs(of);
    reset_listed(of, positions, count);
    memset(envs->ended + of->first, envs->autoreset == SHMVEC_NEXT_STEP, (size_t)count);
    if (envs->autoreset == SHMVEC_SAME_STEP) {
        shmvec_publish_obs(of);
        shmvec_publish_info(of);
    } else {
        shmvec_recall_obs(of);
        publish_no_info(of);
    }
}

uint64_t shmvec_run(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error) {
    if (job->op == SHMVEC_OP_DRAW) {
        return shmvec_draw_frames(envs, job, error);
    }
    if (envs->stack) {
        return shmvec_run_stack(envs, job, error);
    }
    const int32_t longest =
        envs->kernel->block_size ? (int32_t)envs->kernel->block_size : SHMVEC_MAX_BLOCK;
    const int32_t end = job->first + job->count;
    const bool begins = job->op == SHMVEC_OP_RESET || job->op == SHMVEC_OP_RESUME;
    uint8_t reward_kind[SHMVEC_MAX_BLOCK];
    span part = {
        .envs = envs,
        .obs_slot = envs->obs_ring + job->obs_slot * envs->obs_slot_size,
        .outcome_slot = envs->outcome_ring + job->outcome_slot * envs->outcome_slot_size,
    };
    for (int32_t first = job->first, count; first < end; first += count) {
        count = end - first < longest ? end - first : longest;
        const bool selected = select_alike(envs, job, first, &count);
        if (!selected && !begins) {
            continue;
        }
        part.first = (size_t)first;
        part.block = shmvec_block_at(envs, job, part.first, count, error);
        part.block.reward_kind = reward_kind;
        if (job->op == SHMVEC_OP_STEP) {
            step_span(&part);
        } else if (begins) {
            reset_span(&part, selected, job->op == SHMVEC_OP_RESUME);
        } else {
            abort_span(&part);
        }
    }
    return part.summary | (error->text[0] ? SHMVEC_SAW_FAILURE : 0);
}
