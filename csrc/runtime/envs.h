/* A kernel's envs: where their data lie in the arena, and running a job on some of them. */
#ifndef SHMVEC_ENVS_H
#define SHMVEC_ENVS_H

#include "../raster/rules.h"
#include "handoff.h"
#include "statistics.h"

#include <shmvec/agents.h>

/* Binding: begin */

enum shmvec_autoreset { SHMVEC_NEXT_STEP, SHMVEC_SAME_STEP, SHMVEC_DISABLED };

/* What a job reports, as bits. The bits from SHMVEC_SAW_INFO up are the info fields present. */
enum shmvec_summary {
    SHMVEC_SAW_FAILURE = 1,
    SHMVEC_SAW_END = 2,           /* only where an episode's end adds to the info */
    SHMVEC_SAW_NARROW_NUMBER = 4, /* a shmvec_number that is not a float64 to NumPy */
    SHMVEC_SAW_STEP_AFTER_END = 8,
    SHMVEC_SAW_SUSPECT_WORKER = 16, /* from the pool: time to check that the workers live */
    SHMVEC_SAW_LEAVER = 32,         /* an env with a stack is left for Python to run */
    SHMVEC_SAW_WARNING = 64,
    SHMVEC_SAW_INFO = 256,
};

/* The way from one member of a per-env struct to its column in a ring slot. */
typedef struct shmvec_route {
    uint32_t offset, size; /* in the struct */
    bool is_number;
    size_t values, mask, kinds; /* offsets in the slot; the last two for info only */
} shmvec_route;

typedef struct shmvec_order {
    int32_t env, cell;
} shmvec_order;

/* Where frames go. All zeros unless the kernel draws in the envs' render mode. */
typedef struct shmvec_frames {
    const shmvec_order *orders; /* those of the present job */
    uint8_t *cells;
    size_t cell_size;
    int32_t width, height;
    uint32_t older_rules; /* bits of enum shmvec_older_rules */
} shmvec_frames;

/* Filled in before the fork and constant after it. The pointers lead into the arena. */
typedef struct shmvec_envs {
    const shmvec_kernel *kernel;
    int32_t count;
    uint8_t autoreset; /* enum shmvec_autoreset */
    bool rendering;
    uint32_t agent_count, agents_offset; /* of their records in the obs struct; 0 for no agents */
    void *workspace;                     /* the kernel's own, and not in the arena */
    shmvec_error *warning; /* one; the caller empties its text, and it is never written again */

    /* One element per env, unless said otherwise. */
    char *shared_params; /* one */
    char *own_params;
    char *default_options, *options; /* one each */
    char *action, *state, *obs, *info;
    shmvec_rng *rng;
    uint32_t *elapsed, *time_limit; /* a limit of 0 is none */
    uint8_t *ended;                 /* awaits its next-step reset, or with none, has terminated */
    uint32_t *omitted_info;
    uint8_t *selected;
    shmvec_recorder recorder;

    char *obs_ring, *outcome_ring;
    size_t obs_slot_size, outcome_slot_size;
    shmvec_route obs_routes[SHMVEC_MAX_FIELDS];

    /* In a slot of the outcome ring. */
    size_t reward, terminated, truncated;
    shmvec_route info_routes[SHMVEC_MAX_FIELDS];
    shmvec_route final_obs_routes[SHMVEC_MAX_FIELDS], final_info_routes[SHMVEC_MAX_FIELDS];
    size_t end_masks[6]; /* copies of one mask, so that no two keys of the info share an array */
    int32_t end_mask_count;

    /* In the view that a rollout makes, the rings are a tape. Otherwise these three are zero. */
    size_t other_steps, earlier_rows;
    bool omits_obs;
    struct shmvec_tape *tape; /* one */

    char *scenery; /* one per env; NULL without a render mode */
    shmvec_frames frames;

    const struct shmvec_stack *stack; /* NULL unless translated wrappers lie over the kernel */
} shmvec_envs;

/* Does what the job's op says to its envs. Returns bits of enum shmvec_summary. */
uint64_t shmvec_run(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error);

/* Binding: end */

#endif
