/* The job that draws frames. */
#ifndef SHMVEC_FRAMES_H
#define SHMVEC_FRAMES_H

#include "envs.h"

enum { SHMVEC_DRAW_NS = 80000 }; /* rough cost of one frame, for sharing out a job */

/* The job's range is one of `envs->frames.orders`, in which no env may come twice.
 * Returns bits of enum shmvec_summary. */
uint64_t shmvec_draw_frames(const shmvec_envs *envs, const shmvec_job *job, shmvec_error *error);

#endif
