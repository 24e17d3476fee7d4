/* A block of translated envs during a job, and how their results reach the ring. */
#ifndef SHMVEC_STACK_BATCH_H
#define SHMVEC_STACK_BATCH_H

#include "span.h"
#include "stack.h"

enum phase { STEPPING, RESETTING, RESETTING_AFTER_END };

/* The arrays that make up a core, for copying. */
enum { CORE_PARTS = 4 };
typedef struct core_copy {
    char *parts[CORE_PARTS];
} core_copy;

/* The envs that the workspace's calls point to. Most often the next batch has the same. */
typedef struct placement {
    size_t first, params_stride;
    int32_t count;
} placement;

typedef struct batch {
    span of; /* its block is the core's */
    const shmvec_stack *stack;
    placement *placed;
    shmvec_call *calls;
    char *frames, *scratch, *journals, *saved;
    core_copy before, aside;
    bool cores_saved; /* that waits until one is wanted */
    shmvec_rng *rngs; /* as they were before the wrappers drew from them */
    uint8_t phase[SHMVEC_MAX_BLOCK];
    uint16_t turn[SHMVEC_MAX_BLOCK];
} batch;

/* A call of memcpy costs more than a small copy. */
static inline void copy(void *to, const void *from, size_t size) {
#define COPY_ENDS(width)                                                                           \
    memcpy(to, from, width),                                                                       \
        memcpy((char *)to + size - width, (const char *)from + size - width, width)
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        COPY_ENDS(16);
    } else if (size >= 8) {
        COPY_ENDS(8);
    } else if (size >= 4) {
        COPY_ENDS(4);
    } else if (size >= 2) {
        COPY_ENDS(2);
    } else if (size) {
        COPY_ENDS(1);
    }
#undef COPY_ENDS
}

static inline void copy_rows(char *to, size_t to_stride, const char *from, size_t from_stride,
                             size_t size, int32_t count) {
    for (size_t i = 0; i < (size_t)count; i++) {
        copy(to + i * to_stride, from + i * from_stride, size);
    }
}

static inline shmvec_outcome *result_of(const batch *all, int32_t i) {
    return (void *)(all->stack->result + (all->of.first + i) * all->stack->program->result_size);
}

static inline char *cell(const batch *all, char *slot, const shmvec_route *column, int32_t i) {
    return slot + column->values + (all->of.first + i) * column->size;
}

static inline void clear_info(batch *all, const shmvec_route *columns, int32_t first,
                              int32_t count) {
    for (const shmvec_route *each = columns; each < columns + all->stack->info_count; each++) {
        memset(OUTCOME(&all->of, uint8_t, each->mask) + first, 0, (size_t)count);
        memset(cell(all, all->of.outcome_slot, each, first), 0, (size_t)count * each->size);
    }
}

static inline void clear_outcomes(batch *all, int32_t first, int32_t count) {
    const shmvec_envs *envs = all->of.envs;
    memset(OUTCOME(&all->of, double, envs->reward) + first, 0, count * sizeof(double));
    memset(OUTCOME(&all->of, uint8_t, envs->terminated) + first, 0, (size_t)count);
    memset(OUTCOME(&all->of, uint8_t, envs->truncated) + first, 0, (size_t)count);
    clear_info(all, all->stack->info, first, count);
    if (envs->autoreset == SHMVEC_SAME_STEP) {
        clear_info(all, all->stack->final_info, first, count);
    }
    for (int32_t mask = 0; mask < envs->end_mask_count; mask++) {
        memset(OUTCOME(&all->of, uint8_t, envs->end_masks[mask]) + first, 0, (size_t)count);
    }
}

static inline void publish_info(batch *all, const shmvec_route *columns, int32_t i, int first_bit) {
    const shmvec_outcome *result = result_of(all, i);
    for (int word = 0; word * 64 < all->stack->info_count; word++) {
        for (uint64_t bits = result->present[word]; bits; bits &= bits - 1) {
            const int index = word * 64 + __builtin_ctzll(bits);
            const shmvec_route *column = &columns[index];
            OUTCOME(&all->of, uint8_t, column->mask)[i] = 1;
            copy(cell(all, all->of.outcome_slot, column, i), (const char *)result + column->offset,
                 column->size);
            all->of.summary |= (uint64_t)SHMVEC_SAW_INFO
                               << (first_bit + index % SHMVEC_COLUMN_BITS);
        }
    }
}

static inline void publish_values(batch *all, char *slot, const shmvec_route *columns,
                                  int32_t count, int32_t i) {
    for (const shmvec_route *each = columns; each < columns + count; each++) {
        memcpy(cell(all, slot, each, i), (char *)result_of(all, i) + each->offset, each->size);
    }
}

static inline void publish_end(batch *all, int32_t i) {
    const shmvec_envs *envs = all->of.envs;
    const shmvec_stack *stack = all->stack;
    for (int32_t mask = 0; mask < envs->end_mask_count; mask++) {
        OUTCOME(&all->of, uint8_t, envs->end_masks[mask])[i] = 1;
    }
    publish_values(all, all->of.outcome_slot, stack->final_obs, stack->final_obs_count, i);
    publish_info(all, stack->final_info, i, SHMVEC_COLUMN_BITS);
    all->of.summary |= SHMVEC_SAW_END;
}

#endif
