/* A private copy of what a block's envs rewrite in every step, for the length of a rollout's job.
 *
 * Where two processes' envs meet in an array, each core's prefetcher runs on into the other's
 * cache lines. They then change hands twice in every step, which slows a light kernel. */
#ifndef SHMVEC_DESK_H
#define SHMVEC_DESK_H

#include "envs.h"

#include <stdalign.h>

typedef struct shmvec_desk {
    alignas(64) char room[24 << 10];
    shmvec_error warning;
} shmvec_desk;

/* Copies the block's envs and points `view` at the copies. Returns false, and does nothing, if they
 * do not fit or the kernel has a workspace, which may know an env by its address. */
bool shmvec_take_to_desk(shmvec_desk *desk, shmvec_envs *view, const shmvec_job *block);

/* The reverse. An error or a warning then names its env's place in the arena. */
void shmvec_put_back(shmvec_desk *desk, shmvec_envs *view, const shmvec_envs *envs,
                     const shmvec_job *block, shmvec_error *error);

#endif
