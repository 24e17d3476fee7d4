/* The contract between translated Python and the runtime. Unlike kernel.h it is private: the C is
 * generated afresh by the shmvec that runs it.
 *
 * A program is two coroutines, `step` and `reset`, over one env's wrappers. Each returns to the
 * runtime when it needs the core, which is the kernel beneath them, so that the runtime can serve a
 * whole block at once. A call may also leave for Python; the runtime then undoes all that it did.
 */
#ifndef SHMVEC_TRANSLATED_H
#define SHMVEC_TRANSLATED_H

#include "kernel.h"

#include <string.h>

#define SHMVEC_MAX_COLUMNS 256 /* pairs of an info key and a type */
#define SHMVEC_JOURNAL_BYTES 65536

/* What a coroutine returns. From SHMVEC_LEAVES on, the number says why the env left for Python. */
enum shmvec_want {
    SHMVEC_FINISHED,
    SHMVEC_WANTS_STEP,
    SHMVEC_WANTS_RESET,
    SHMVEC_LEAVES,
    SHMVEC_LEAVES_WARNED, /* the arithmetic raised a flag that NumPy warns of */
    SHMVEC_LEAVES_ABORTED,
    SHMVEC_LEAVES_AT, /* and up: at the program's exit with that number, less this */
};

/* One of NumPy's inner loops, as `ufunc._get_strided_loop` describes it. */
typedef struct shmvec_loop {
    int (*run)(void *context, char *const *data, const intptr_t *count, const intptr_t *strides,
               void *extra);
    void *context, *extra;
} shmvec_loop;

/* The start of a program's result struct. */
typedef struct shmvec_outcome {
    double reward;
    uint8_t terminated, truncated;
    bool is_pythons;     /* the caller made this result, and keeps its info */
    uint64_t present[4]; /* a bit for each column of the info */
} shmvec_outcome;

/* One env, during one call. */
typedef struct shmvec_call {
    char *state;
    void *frame;   /* the variables that outlive a return to the runtime */
    void *scratch; /* large arrays that do not */
    const void *action;
    shmvec_outcome *result;
    const char *tables; /* large constants */
    const shmvec_loop *const *loops;
    shmvec_rng *rng;
    int32_t resume;      /* where to go on; 0 at first */
    uint8_t action_form; /* which of the types that the program allows its action has */
    bool has_deadline;   /* the process is ended if it takes too long */

    const char *core_params, *core_state, *core_obs, *core_info;
    char *core_action;
    uint8_t action_kind; /* set with `core_action`; the next five are the answer */
    uint8_t terminated, truncated, reward_kind;
    uint32_t omitted_info;
    double reward;

    /* The first `small_size` bytes of the state are always saved. The journal saves the others, a
     * write at a time until it is full, and then all at once. */
    uint32_t small_size, state_size, journal_used;
    bool saved_whole;
    char *journal, *saved;
} shmvec_call;

typedef struct shmvec_program {
    int32_t (*step)(shmvec_call *call);
    int32_t (*reset)(shmvec_call *call);
    uint32_t state_size, small_size, frame_size, scratch_size, action_size, result_size;
} shmvec_program;

/* Must come before a write that may be to the state. An entry is the bytes, then where and how
 * many they were. */
static inline void shmvec_remember(shmvec_call *call, const void *at, size_t size) {
    const uintptr_t offset = (uintptr_t)at - (uintptr_t)call->state;
    if (offset < call->small_size || offset >= call->state_size || call->saved_whole) {
        return;
    }
    const uint32_t place[2] = {(uint32_t)offset, (uint32_t)size};
    if (call->journal_used + size + sizeof place > SHMVEC_JOURNAL_BYTES) {
        memcpy(call->saved + call->small_size, call->state + call->small_size,
               call->state_size - call->small_size);
        call->saved_whole = true;
        return;
    }
    memcpy(call->journal + call->journal_used, at, size);
    memcpy(call->journal + call->journal_used + size, place, sizeof place);
    call->journal_used += (uint32_t)(size + sizeof place);
}

#endif
