/* Envs whose wrappers are a translated program, over a kernel that is their core. */
#ifndef SHMVEC_STACK_H
#define SHMVEC_STACK_H

#include "envs.h"

#include <shmvec/translated.h>

/* Binding: begin */

/* In a summary, the info's columns share this many bits, and the final info's as many more. */
#define SHMVEC_COLUMN_BITS 27

/* Where a batch of one type goes in the action structs. A size of 0 says that it has no place. */
typedef struct shmvec_usual_action {
    uint32_t form, offset, size;
} shmvec_usual_action;

/* Filled in before the fork and constant after it. */
typedef struct shmvec_stack {
    const shmvec_program *program;
    const char *tables;
    const shmvec_loop *const *loops;
    int32_t block_size;
    uint32_t step_ns;
    bool has_deadline;
    bool observes; /* the program makes the core's observations, and the kernel is to make none */

    /* In the arena, one per env. */
    char *state, *action, *result;
    uint16_t *left; /* enum shmvec_want; while it is not 0, the env is Python's to run */

    shmvec_usual_action usual_actions[16]; /* by enum shmvec_type */

    char *workspace; /* private to each process, of shmvec_workspace_size bytes */

    /* From the result struct to the rings. A final observation has columns of its own. */
    const shmvec_route *obs, *final_obs, *info, *final_info;
    int32_t obs_count, final_obs_count, info_count;
} shmvec_stack;

size_t shmvec_workspace_size(const shmvec_envs *envs);

/* Steps or resets one env's core alone, for wrappers that run in Python. */
void shmvec_run_core(const shmvec_envs *envs, const shmvec_job *job, shmvec_outcome *outcome,
                     uint8_t *reward_kind, shmvec_error *error);

/* Binding: end */

/* Stores a batch for a space with one leaf. Gives the action's form, or -1 if it has none. */
int shmvec_load_stack_actions(const shmvec_envs *envs, const char *batch, int type);

/* shmvec_run, for envs with a stack. The job's `action_kind` is the program's action form. */
uint64_t shmvec_run_stack(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error);

#endif
