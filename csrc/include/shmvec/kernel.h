/* The contract between an env kernel and the runtime. This is the one header that a kernel needs.
 *
 * A kernel owns dynamics. The runtime owns seeding, time limits, autoreset and episode statistics.
 * Any process may step any env, so state is flat and free of pointers, and `reset` and `step` use
 * no allocation, no mutable global and no I/O. engine.h adds what a kernel on a library needs. */
#ifndef SHMVEC_KERNEL_H
#define SHMVEC_KERNEL_H

#include "draw.h"
#include "fields.h"
#include "normal.h"
#include "rng.h"

#include <stdarg.h>
#include <stdio.h>

/* A version only adds members at the ends of structs, so libraries of earlier ones still load. */
#define SHMVEC_HEADER_VERSION 2

/* The first failure of a call. Write it with shmvec_fail. */
typedef struct shmvec_error {
    const void *state; /* that of the env at fault, or NULL if none is */
    char text[248];
} shmvec_error;

/* One env, during one call. The untyped pointers lead to the kernel's own structs. `state`, `obs`
 * and `info` keep their contents between calls; they start as zeros and the fields' defaults. */
typedef struct shmvec_env {
    const void *params;
    const void *options; /* in reset: the caller's, or the defaults in an autoreset */
    const void *action;  /* in step: discrete values are in range, and none is NaN */
    void *state;
    void *obs;
    void *info;
    shmvec_rng *rng;

    /* Results, all zero on entry. */
    double reward;
    bool terminated;
    bool truncated;
    uint8_t reward_kind;   /* enum shmvec_kind: sets the precision of the episode's return */
    uint32_t omitted_info; /* bit i leaves the i-th info field out of this result */

    uint8_t action_kind; /* enum shmvec_kind: what the caller's Box actions were made of */
    bool rendering;      /* whether the env has a render mode */
    shmvec_error *error;
    void *scenery; /* NULL without a render mode */

    void *workspace; /* this process's copy of what `open` made */
    shmvec_error *warning;
} shmvec_env;

/* Consecutive envs, for a kernel that works on many at once. It has shmvec_env's members, as
 * arrays of `count` elements. Nothing past `count` may be touched. */
typedef struct shmvec_block {
    int32_t count;
    /* Envs to leave out, as 0 or 1. reset_block must not touch them. In step_block they are about
     * to be reset: it must not draw for them or fail on them, but it may overwrite their results
     * and whatever else a reset overwrites, which spares SIMD code the masking. */
    const uint8_t *skip;

    const void *params;
    size_t params_stride; /* bytes; 0 while all envs have the same parameters */
    const void *options;  /* one for all */
    const void *action;
    void *state;
    void *obs;
    void *info;
    shmvec_rng *rng;

    double *reward;      /* step_block writes every element of this... */
    uint8_t *terminated; /* ...and of this, as 0 or 1; the next three are zero on entry */
    uint8_t *truncated;
    uint8_t *reward_kind;
    uint32_t *omitted_info;

    uint8_t action_kind;
    bool rendering;
    shmvec_error *error;
    uint32_t action_size, state_size, obs_size, info_size;
    void *scenery;
    uint32_t scenery_size; /* 0 without a render mode */
    void *workspace;
    shmvec_error *warning;
} shmvec_block;

/* What `configure` may change. The spaces and the frame start as the kernel declared them. */
typedef struct shmvec_setup {
    void *params; /* the defaults, then the constructor's arguments */
    shmvec_field observation[SHMVEC_MAX_FIELDS];
    shmvec_field action[SHMVEC_MAX_FIELDS];
    shmvec_error *error;
    uint32_t frame_width, frame_height;
} shmvec_setup;

struct shmvec_opening;

typedef struct shmvec_kernel {
    uint32_t header_version; /* set by SHMVEC_KERNEL */
    /* Snapshots hold the bytes of the params, state, obs and info structs. Raise this when their
     * layout or meaning changes, so that an older snapshot is not misread. */
    uint32_t state_version;

    shmvec_record params;  /* constructor arguments and attributes, constant while stepping */
    shmvec_record options; /* reset options */
    shmvec_record state;   /* described members are attributes */
    /* A Discrete or MultiDiscrete observation is int64_t. A Box has its member's type. */
    shmvec_record observation;
    /* A discrete action is int32_t or int64_t. A Box action is float or double; its space is
     * float32 either way, and a double member receives float64 actions unrounded. */
    shmvec_record action;
    shmvec_record info;

    /* Optional; runs once, in the caller: checks arguments, derives parameters, sizes spaces. */
    void (*configure)(shmvec_setup *setup);

    /* Give `reset` or `reset_block`, and `step` or `step_block`. */
    void (*reset)(shmvec_env *env);
    void (*step)(shmvec_env *env);
    void (*reset_block)(const shmvec_block *block);
    void (*step_block)(const shmvec_block *block);

    uint32_t max_episode_steps; /* the default time limit; 0 for none */
    uint32_t step_ns;           /* rough cost of one env's step, for sharing out a batch */
    uint32_t block_size;        /* the most envs per block, up to SHMVEC_MAX_BLOCK; 0 for that */

    /* Optional: paints every pixel of the env's frame, for the render modes "rgb_array" and
     * "human". The env has been reset, and has no action or options. */
    void (*draw)(shmvec_env *env, shmvec_canvas *canvas);
    uint32_t frame_width, frame_height; /* pixels, up to SHMVEC_MAX_FRAME_SIDE */
    uint32_t render_fps;                /* 0 for 30 */
    /* The size of a struct for state that only the frames need. It starts as zeros, and takes no
     * memory unless the env has a render mode. */
    uint32_t scenery_size;

    /* Since version 2. Optional, for a kernel on an engine: see engine.h. */
    void (*open)(struct shmvec_opening *opening);
    void (*close)(void *workspace);
    /* Steps take microseconds and differ in cost, so each process takes more envs as it is free. */
    bool uneven;
} shmvec_kernel;

#define SHMVEC_MAX_BLOCK 256

#ifndef SHMVEC_KERNEL_SYMBOL
#define SHMVEC_KERNEL_SYMBOL shmvec_export
#endif

/* Ends a kernel's file: SHMVEC_KERNEL(.state = ..., .reset = reset, .step = step); */
#define SHMVEC_KERNEL(...)                                                                         \
    __attribute__((visibility("default"))) const shmvec_kernel SHMVEC_KERNEL_SYMBOL = {            \
        .header_version = SHMVEC_HEADER_VERSION, __VA_ARGS__}

__attribute__((format(printf, 3, 4), cold)) static inline void
shmvec_report_(shmvec_error *error, const void *state, const char *format, ...) {
    if (error->text[0] == '\0') {
        va_list arguments;
        va_start(arguments, format);
        if (vsnprintf(error->text, sizeof error->text, format, arguments) <= 0) {
            snprintf(error->text, sizeof error->text, "no reason given");
        }
        va_end(arguments);
        error->state = state;
    }
}

/* Makes the caller's `reset` or `step` raise, with a printf-style message. Return after it. */
#define shmvec_fail(env, ...) shmvec_report_((env)->error, (env)->state, __VA_ARGS__)

/* Has the caller issue a warning, and goes on. A vector env gives only its first. */
#define shmvec_warn(env, ...)                                                                      \
    do {                                                                                           \
        if ((env)->warning && !(env)->warning->state &&                                            \
            __sync_bool_compare_and_swap(&(env)->warning->state, NULL, (env)->state)) {            \
            shmvec_report_((env)->warning, (env)->state, __VA_ARGS__);                             \
        }                                                                                          \
    } while (0)

/* Makes the constructor raise ValueError, from `open` or `configure`. */
#define shmvec_refuse(setup, ...) shmvec_report_((setup)->error, NULL, __VA_ARGS__)

static inline void shmvec_set_shape_(shmvec_setup *setup, shmvec_field *field,
                                     const int64_t *lengths, size_t rank) {
    static const uint8_t widths[SHMVEC_NUMBER] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    uint64_t size = field->is_array && field->type < SHMVEC_NUMBER ? widths[field->type] : 0;
    for (size_t axis = 0; axis < rank && size <= field->size; axis++) {
        size *= lengths[axis] > 0 && lengths[axis] <= INT32_MAX ? (uint64_t)lengths[axis] : 0;
    }
    if (size == 0 || size > field->size || rank > SHMVEC_MAX_RANK) {
        shmvec_refuse(setup, "The array `%s` has no room for that shape.", field->member);
        return;
    }
    field->size = (uint32_t)size;
    for (size_t axis = 0; axis < SHMVEC_MAX_RANK; axis++) {
        field->shape[axis] = axis < rank ? (uint32_t)lengths[axis] : 0;
    }
}

/* In `configure`, makes a space of the first elements of an array that has room for the largest:
 * shmvec_set_shape(setup, &setup->observation[0], params->rows, params->columns) */
#define shmvec_set_shape(setup, field, ...)                                                        \
    shmvec_set_shape_(setup, field, (const int64_t[]){__VA_ARGS__},                                \
                      sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* The i-th env of a block. */
static inline shmvec_env shmvec_env_at(const shmvec_block *block, int32_t i) {
    return (shmvec_env){
        .params = (const char *)block->params + (size_t)i * block->params_stride,
        .options = block->options,
        .action = (const char *)block->action + (size_t)i * block->action_size,
        .state = (char *)block->state + (size_t)i * block->state_size,
        .obs = (char *)block->obs + (size_t)i * block->obs_size,
        .info = (char *)block->info + (size_t)i * block->info_size,
        .rng = block->rng + i,
        .action_kind = block->action_kind,
        .rendering = block->rendering,
        .error = block->error,
        .scenery = block->scenery ? (char *)block->scenery + (size_t)i * block->scenery_size : NULL,
        .workspace = block->workspace,
        .warning = block->warning,
    };
}

/* Hands the results of an env from shmvec_env_at back to its block. */
static inline void shmvec_store_results(const shmvec_block *block, int32_t i,
                                        const shmvec_env *env) {
    block->reward[i] = env->reward;
    block->terminated[i] = env->terminated;
    block->truncated[i] = env->truncated;
    block->reward_kind[i] = env->reward_kind;
    block->omitted_info[i] = env->omitted_info;
}

/* Runs a one-env function over a block. Called from step_block, it lets the compiler inline. */
static inline void shmvec_each(const shmvec_block *block, void (*function)(shmvec_env *)) {
    for (int32_t i = 0; i < block->count; i++) {
        if (!block->skip[i]) {
            shmvec_env env = shmvec_env_at(block, i);
            function(&env);
            shmvec_store_results(block, i, &env);
        }
    }
}

#endif
