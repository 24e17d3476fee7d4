/* Runs a block of translated coroutines, serves what they ask of the core, and autoresets.
 *
 * An env's part in a job is a transaction. If it leaves for Python, its wrappers, core and
 * generator are put back as they were, and the caller redoes that part. */
#include "stack.h"

#include "block.h"
#include "stack_batch.h"

#include <fenv.h>

/* Testing the flags is on the path of every env, and the library's call costs more than a step. */
#ifdef __x86_64__
#include <xmmintrin.h>
enum { WARNINGS = _MM_EXCEPT_INVALID | _MM_EXCEPT_DIV_ZERO | _MM_EXCEPT_OVERFLOW };

static bool take_warnings(void) {
    const unsigned status = _mm_getcsr();
    if (status & WARNINGS) {
        feclearexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); /* NumPy sets the x87's too */
    }
    return status & WARNINGS;
}
#else
enum { WARNINGS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static bool take_warnings(void) {
    return fetestexcept(WARNINGS) && (feclearexcept(WARNINGS), true);
}
#endif

static size_t part_size(const shmvec_envs *envs, int part) {
    const shmvec_kernel *kernel = envs->kernel;
    const size_t obs_size = envs->stack->observes ? 0 : kernel->observation.size;
    return (size_t[]){kernel->state.size, obs_size, kernel->info.size, sizeof(shmvec_rng)}[part];
}

static core_copy core_of(const shmvec_block *block) {
    return (core_copy){{block->state, block->obs, block->info, (char *)block->rng}};
}

static void copy_cores(const batch *all, core_copy to, core_copy from, int32_t first,
                       int32_t count) {
    for (int part = 0; part < CORE_PARTS; part++) {
        const size_t size = part_size(all->of.envs, part);
        memcpy(to.parts[part] + first * size, from.parts[part] + first * size, count * size);
    }
}

/* Divides the workspace up, and gives its size. */
static size_t lay_out(batch *all, const shmvec_envs *envs) {
    const shmvec_stack *stack = envs->stack;
    const size_t count = (size_t)stack->block_size;
    size_t used = 0;
#define TAKE(pointer, size)                                                                        \
    (pointer) = (void *)((uintptr_t)stack->workspace + used), used += ((size) + 63) / 64 * 64
    TAKE(all->placed, sizeof(placement));
    TAKE(all->calls, count * sizeof(shmvec_call));
    TAKE(all->rngs, count * sizeof(shmvec_rng));
    TAKE(all->frames, count * stack->program->frame_size);
    TAKE(all->scratch, (size_t)stack->program->scratch_size);
    TAKE(all->saved, count * stack->program->state_size);
    for (int part = 0; part < CORE_PARTS; part++) {
        TAKE(all->before.parts[part], count * part_size(envs, part));
        TAKE(all->aside.parts[part], count * part_size(envs, part));
    }
    TAKE(all->journals, count * (SHMVEC_JOURNAL_BYTES + 64)); /* apart in the cache's sets too */
#undef TAKE
    return used;
}

size_t shmvec_workspace_size(const shmvec_envs *envs) {
    batch all;
    return lay_out(&all, envs);
}

int shmvec_load_stack_actions(const shmvec_envs *envs, const char *batch, int type) {
    const shmvec_stack *stack = envs->stack;
    const shmvec_usual_action usual = stack->usual_actions[type];
    copy_rows(stack->action + usual.offset, stack->program->action_size, batch, usual.size,
              usual.size, envs->count);
    return usual.size ? (int)usual.form : -1;
}

static void place(batch *all, int32_t i) {
    const shmvec_stack *stack = all->stack;
    const shmvec_program *program = stack->program;
    const shmvec_block *core = &all->of.block;
    const size_t env = all->of.first + i, at = (size_t)i;
    shmvec_call *call = &all->calls[i];
    call->state = stack->state + env * program->state_size;
    call->frame = all->frames + at * program->frame_size;
    call->scratch = all->scratch;
    call->action = stack->action + env * program->action_size;
    call->result = result_of(all, i);
    call->tables = stack->tables;
    call->loops = stack->loops;
    call->has_deadline = stack->has_deadline;
    call->rng = core->rng + at;
    call->core_params = (const char *)core->params + at * core->params_stride;
    call->core_state = (char *)core->state + at * core->state_size;
    call->core_obs = (char *)core->obs + at * core->obs_size;
    call->core_info = (char *)core->info + at * core->info_size;
    call->core_action = (char *)core->action + at * core->action_size;
    call->small_size = program->small_size;
    call->state_size = program->state_size;
    call->journal = all->journals + at * (SHMVEC_JOURNAL_BYTES + 64);
    call->saved = all->saved + at * program->state_size;
}

static void begin(batch *all, int32_t i, uint8_t action_form) {
    shmvec_call *call = &all->calls[i];
    call->resume = 0;
    call->action_form = action_form;
    call->journal_used = 0;
    call->saved_whole = false;
    copy(call->saved, call->state, call->small_size);
}

static void undo(batch *all, int32_t i) {
    const shmvec_call *call = &all->calls[i];
    memcpy(call->state, call->saved, call->saved_whole ? call->state_size : call->small_size);
    for (const char *end = call->journal + call->journal_used; end > call->journal;) {
        uint32_t place[2];
        memcpy(place, end - sizeof place, sizeof place);
        end -= sizeof place + place[1];
        memcpy(call->state + place[0], end, place[1]);
    }
    if (all->cores_saved) {
        copy_cores(all, core_of(&all->of.block), all->before, i, 1);
    }
    *call->rng = all->rngs[i];
}

/* Coroutines */

static void leave(batch *all, int32_t i, uint16_t why) {
    all->stack->left[all->of.first + i] = why;
    all->of.summary |= SHMVEC_SAW_LEAVER;
}

static int32_t resume(const batch *all, int32_t i) {
    const shmvec_program *program = all->stack->program;
    return (all->phase[i] == STEPPING ? program->step : program->reset)(&all->calls[i]);
}

static int32_t resume_watched(const batch *all, int32_t i) {
    const int32_t turn = resume(all, i);
    return take_warnings() && turn < SHMVEC_LEAVES ? SHMVEC_LEAVES_WARNED : turn;
}

/* Acts on what a coroutine has returned. Gives what the env now needs of the core, if anything. */
static uint16_t conclude(batch *all, int32_t i, int32_t turn) {
    const shmvec_envs *envs = all->of.envs;
    shmvec_call *call = &all->calls[i];
    if (turn >= SHMVEC_LEAVES) {
        undo(all, i);
        clear_outcomes(all, i, 1);
        leave(all, i, (uint16_t)turn);
        return SHMVEC_FINISHED;
    }
    if (turn != SHMVEC_FINISHED) {
        return (uint16_t)turn;
    }
    bool ended = false;
    call->result->is_pythons = false;
    if (all->phase[i] == STEPPING) {
        const shmvec_outcome *result = call->result;
        OUTCOME(&all->of, double, envs->reward)[i] = result->reward;
        OUTCOME(&all->of, uint8_t, envs->terminated)[i] = result->terminated;
        OUTCOME(&all->of, uint8_t, envs->truncated)[i] = result->truncated;
        ended = result->terminated | result->truncated;
    }
    if (ended && envs->autoreset == SHMVEC_SAME_STEP) {
        publish_end(all, i);
        all->phase[i] = RESETTING_AFTER_END;
        call->resume = 0;
        return conclude(all, i, resume_watched(all, i));
    }
    envs->ended[all->of.first + i] = ended && envs->autoreset == SHMVEC_NEXT_STEP;
    publish_info(all, all->stack->info, i, 0);
    return SHMVEC_FINISHED;
}

/* The core */

typedef struct answers {
    double reward[SHMVEC_MAX_BLOCK];
    uint8_t terminated[SHMVEC_MAX_BLOCK], truncated[SHMVEC_MAX_BLOCK], kind[SHMVEC_MAX_BLOCK];
    uint32_t omitted_info[SHMVEC_MAX_BLOCK];
} answers;

static void run_core(const shmvec_kernel *kernel, shmvec_block block, bool steps, answers *out) {
    const size_t count = (size_t)block.count;
    block.reward = out->reward;
    block.terminated = out->terminated;
    block.truncated = memset(out->truncated, 0, count);
    block.reward_kind = memset(out->kind, 0, count);
    block.omitted_info = memset(out->omitted_info, 0, count * sizeof(uint32_t));
    void (*whole)(const shmvec_block *) = steps ? kernel->step_block : kernel->reset_block;
    if (whole) {
        whole(&block);
    } else {
        shmvec_each(&block, steps ? kernel->step : kernel->reset);
    }
}

/* Serves the env at `first`, and those after it that want the same. */
static void serve(batch *all, int32_t first, bool *served) {
    const shmvec_kernel *kernel = all->of.envs->kernel;
    const uint16_t want = all->turn[first];
    const bool steps = want == SHMVEC_WANTS_STEP;
    uint8_t skip[SHMVEC_MAX_BLOCK];
    shmvec_block block = all->of.block;
    block.skip = skip;
    block.action_kind = steps ? all->calls[first].action_kind : 0;
    for (int32_t i = 0; i < block.count; i++) {
        skip[i] = all->turn[i] != want || (steps && all->calls[i].action_kind != block.action_kind);
    }

    /* A step may overwrite the envs that it skips, and these are not all about to be reset. */
    int32_t skipped[SHMVEC_MAX_BLOCK];
    const int32_t spared =
        steps && kernel->step_block ? list_marked(skip, block.count, skipped) : 0;
    for (const int32_t *i = skipped; i < skipped + spared; i++) {
        copy_cores(all, all->aside, core_of(&block), *i, 1);
    }
    answers out;
    shmvec_block given = block;
    if (all->stack->observes) {
        given.obs = NULL;
        given.obs_size = 0;
    }
    run_core(kernel, given, steps, &out);
    for (const int32_t *i = skipped; i < skipped + spared; i++) {
        copy_cores(all, core_of(&block), all->aside, *i, 1);
    }

    for (int32_t i = first; i < block.count; i++) {
        shmvec_call *call = &all->calls[i];
        if (!skip[i]) {
            served[i] = true;
            call->omitted_info = out.omitted_info[i];
        }
        if (!skip[i] && steps) {
            call->reward = out.reward[i];
            call->reward_kind = out.kind[i];
            call->terminated = out.terminated[i];
            call->truncated = out.truncated[i];
        }
    }
}

static void run_to_the_end(batch *all) {
    const int32_t count = all->of.block.count;
    copy_cores(all, all->before, core_of(&all->of.block), 0, count);
    all->cores_saved = true;
    for (bool waiting = true; waiting;) {
        bool served[SHMVEC_MAX_BLOCK] = {0};
        for (int32_t i = 0; i < count; i++) {
            if (all->turn[i] != SHMVEC_FINISHED && !served[i]) {
                serve(all, i, served);
            }
        }
        take_warnings(); /* the core's own are not the wrappers' */
        waiting = false;
        for (int32_t i = 0; i < count; i++) {
            if (served[i]) {
                all->turn[i] = conclude(all, i, resume_watched(all, i));
                waiting |= all->turn[i] != SHMVEC_FINISHED;
            }
        }
    }
}

/* Most steps end at once, and no episode with them. Those envs are published a column at a time,
 * and the others are left in the list. Gives their number. */
static int32_t conclude_usual(batch *all, int32_t *listed, int32_t count) {
    const shmvec_envs *envs = all->of.envs;
    const char *results = (const char *)result_of(all, 0);
    const size_t stride = all->stack->program->result_size;
    double *const rewards = OUTCOME(&all->of, double, envs->reward);
    int32_t usual[SHMVEC_MAX_BLOCK], usuals = 0, others = 0;
    for (int32_t at = 0; at < count; at++) {
        const int32_t i = listed[at];
        shmvec_outcome *result = (shmvec_outcome *)(results + i * stride);
        if (all->turn[i] != SHMVEC_FINISHED || all->phase[i] != STEPPING ||
            (result->terminated | result->truncated)) {
            listed[others++] = i;
        } else {
            usual[usuals++] = i;
            rewards[i] = result->reward;
            result->is_pythons = false;
        }
    }
    for (int32_t index = 0; index < all->stack->info_count; index++) {
        const shmvec_route column = all->stack->info[index];
        uint8_t *const mask = OUTCOME(&all->of, uint8_t, column.mask);
        char *const cells = cell(all, all->of.outcome_slot, &column, 0);
        uint64_t saw = 0;
        for (const int32_t *i = usual; i < usual + usuals; i++) {
            const char *result = results + *i * stride;
            if (((const shmvec_outcome *)result)->present[index / 64] >> index % 64 & 1) {
                mask[*i] = 1;
                copy(cells + *i * (size_t)column.size, result + column.offset, column.size);
                saw = SHMVEC_SAW_INFO;
            }
        }
        all->of.summary |= saw << index % SHMVEC_COLUMN_BITS;
    }
    return others;
}

static void run_batch(batch *all, const shmvec_job *job) {
    const shmvec_envs *envs = all->of.envs;
    const int32_t count = all->of.block.count;
    const placement wanted = {all->of.first, all->of.block.params_stride, count};
    if (wanted.first != all->placed->first || wanted.count != all->placed->count ||
        wanted.params_stride != all->placed->params_stride) {
        for (int32_t i = 0; i < count; i++) {
            place(all, i);
        }
        *all->placed = wanted;
    }
    memcpy(all->rngs, all->of.block.rng, (size_t)count * sizeof(shmvec_rng));
    all->cores_saved = false;
    int32_t begun[SHMVEC_MAX_BLOCK], running = 0;
    take_warnings();
    for (int32_t i = 0; i < count; i++) {
        const size_t env = all->of.first + i;
        all->turn[i] = SHMVEC_FINISHED;
        if (job->op == SHMVEC_OP_ABORT) {
            leave(all, i, SHMVEC_LEAVES_ABORTED);
        } else if (all->stack->left[env]) {
            all->of.summary |= SHMVEC_SAW_LEAVER;
        } else {
            const bool asked = job->op == SHMVEC_OP_RESET;
            all->phase[i] = asked || envs->ended[env] ? RESETTING : STEPPING;
            begin(all, i, job->action_kind);
            all->turn[i] = (uint16_t)resume(all, i);
            begun[running++] = i;
        }
    }
    /* Reading the flags waits for all arithmetic so far, so they are read once. If one is raised,
     * the envs run again to show whose it is. */
    for (int32_t at = take_warnings() ? 0 : running; at < running; at++) {
        undo(all, begun[at]);
        begin(all, begun[at], job->action_kind);
        all->turn[begun[at]] = (uint16_t)resume_watched(all, begun[at]);
    }
    bool waiting = false;
    running = conclude_usual(all, begun, running);
    for (const int32_t *i = begun; i < begun + running; i++) {
        all->turn[*i] = conclude(all, *i, all->turn[*i]);
        waiting |= all->turn[*i] != SHMVEC_FINISHED;
    }
    if (waiting) {
        run_to_the_end(all);
    }
}

uint64_t shmvec_run_stack(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error) {
    const shmvec_stack *stack = envs->stack;
    const int32_t end = job->first + job->count;
    batch all; /* too large to clear in each step */
    all.stack = stack;
    all.of = (span){.envs = envs};
    all.of.obs_slot = envs->obs_ring + job->obs_slot * envs->obs_slot_size;
    all.of.outcome_slot = envs->outcome_ring + job->outcome_slot * envs->outcome_slot_size;
    lay_out(&all, envs);
    for (int32_t first = job->first, count; first < end; first += count) {
        count = end - first < stack->block_size ? end - first : stack->block_size;
        const bool selected = select_alike(envs, job, first, &count);
        if (!selected && job->op != SHMVEC_OP_RESET && job->op != SHMVEC_OP_RESUME) {
            continue;
        }
        all.of.first = (size_t)first;
        all.of.block = shmvec_block_at(envs, job, all.of.first, count, error);
        clear_outcomes(&all, 0, count);
        if (selected && job->op != SHMVEC_OP_RESUME) {
            run_batch(&all, job);
        }
        for (const shmvec_route *each = stack->obs; each < stack->obs + stack->obs_count; each++) {
            copy_rows(cell(&all, all.of.obs_slot, each, 0), each->size,
                      (char *)result_of(&all, 0) + each->offset, stack->program->result_size,
                      each->size, count);
        }
    }
    return all.of.summary | (error->text[0] ? SHMVEC_SAW_FAILURE : 0);
}

void shmvec_run_core(const shmvec_envs *envs, const shmvec_job *job, shmvec_outcome *outcome,
                     uint8_t *reward_kind, shmvec_error *error) {
    const bool steps = job->op == SHMVEC_OP_STEP;
    shmvec_block block = shmvec_block_at(envs, job, (size_t)job->first, 1, error);
    block.options = envs->options;
    answers out;
    run_core(envs->kernel, block, steps, &out);
    envs->omitted_info[job->first] = out.omitted_info[0];
    if (steps) {
        *outcome = (shmvec_outcome){.reward = out.reward[0],
                                    .terminated = out.terminated[0],
                                    .truncated = out.truncated[0]};
        *reward_kind = out.kind[0];
    }
}
