/* The reset options of all classic-control envs but Pendulum: the range of the first state. */
#ifndef SHMVEC_RESET_BOUNDS_H
#define SHMVEC_RESET_BOUNDS_H

#include <shmvec/kernel.h>

typedef struct {
    double low, high;
} ResetBounds;

#define RESET_BOUNDS(default_low, default_high)                                                    \
    SHMVEC_RECORD(ResetBounds, SHMVEC_FIELD(ResetBounds, low, .value = default_low),               \
                  SHMVEC_FIELD(ResetBounds, high, .value = default_high))

static inline double draw_within_bounds(shmvec_env *env) {
    const ResetBounds *bounds = env->options;
    return shmvec_uniform(env->rng, bounds->low, bounds->high);
}

#endif
