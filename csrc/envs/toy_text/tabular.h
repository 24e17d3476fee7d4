/* What the envs that Gymnasium defines by a transition table have in common.
 *
 * Each of their resets and steps draws one number, even where there is only one outcome. It picks
 * the first outcome whose running sum of probabilities exceeds the draw, or outcome 0 if none does.
 */
#ifndef SHMVEC_TOY_TEXT_TABULAR_H
#define SHMVEC_TOY_TEXT_TABULAR_H

#include <shmvec/kernel.h>

enum { NO_ACTION = -1 };

typedef struct {
    int32_t s;
    int32_t lastaction; /* NO_ACTION after a reset */
} Position;

typedef struct {
    int32_t value;
} Action;

typedef struct {
    int64_t value;
} Obs;

static inline shmvec_number python_int(double value) {
    return (shmvec_number){value, SHMVEC_PY_INT};
}

static inline shmvec_number python_float(double value) {
    return (shmvec_number){value, SHMVEC_PY_FLOAT};
}

/* Without branches, which would be mispredicted. */
static inline int pick_of_three(double draw, double first, double second, double third) {
    int past_first = !(first > draw), past_second = !(first + second > draw);
    int within_third = first + second + third > draw;
    return past_first * (1 - past_second + 2 * (past_second & within_third));
}

/* One of `count` equally likely outcomes, or -1 if rounding leaves their sum short of the draw. */
static inline int pick_evenly(double draw, int count) {
    /* Rounding moves the boundaries by far less than this margin, so only near one does it tell. */
    const double margin = 1.0 / 64;
    int nearest = (int)(draw * count);
    if (fabs(draw * count - nearest - 0.5) < 0.5 - margin) {
        return nearest;
    }
    double share = 1.0 / count, sum = 0;
    for (int i = 0; i < count; i++) {
        sum += share;
        if (sum > draw) {
            return i;
        }
    }
    return -1;
}

static inline int clamp(int value, int low, int high) {
    value = value < low ? low : value;
    return value > high ? high : value;
}

/* The caller may set `s`, and the kernels index tables with it. */
static inline bool state_exists(shmvec_env *env, int s, int count) {
    if (s < 0 || s >= count) {
        shmvec_fail(env, "s is %d, but the states are 0 to %d", s, count - 1);
        return false;
    }
    return true;
}

#endif
