/* libm's functions on bundles, with libm's very bits.
 *
 * glibc's results are not always the nearest double, but they come from a value whose error has a
 * known bound. So each lane computes the true result to some 60 bits. If everything within both
 * errors of it rounds to one double, that double is glibc's. The few other envs are doubtful, and a
 * second pass calls libm for them. With another libm, or without FMA, every env is doubtful.
 *
 * Each function fills the first `groups` groups of its outputs. Except in bundle_unwind, those must
 * not overlap its input.
 */
#ifndef SHMVEC_NUMERICS_EXACT_H
#define SHMVEC_NUMERICS_EXACT_H

#include "bundles.h"
#include "promotion.h"

#include <math.h>

#if LANES_HAVE_FMA && defined(__GLIBC__)
#define EXACT_IN_LANES 1
#else
#define EXACT_IN_LANES 0
#endif

void bundle_sin(lanes *sine, const lanes *x, size_t groups);
void bundle_cos(lanes *cosine, const lanes *x, size_t groups);
void bundle_sincos(lanes *sine, lanes *cosine, const lanes *x, size_t groups);

/* The same as bundle_sincos, and quicker if nearly all angles are within 1/4 of zero. */
void bundle_sincos_small(lanes *sine, lanes *cosine, const lanes *x, size_t groups);

/* Values within ROUGH_ERROR of libm's that round to the same float32 as libm's do. */
void bundle_sincos_rough(lanes *sine, lanes *cosine, const lanes *x, size_t groups);
#define ROUGH_ERROR 0x1p-40

/* x**2 in Python: pow(x, 2), which is not always x * x. */
void bundle_square(lanes *square, const lanes *x, size_t groups);

/* The same for numbers of any type: an np.float32 goes through powf. */
void bundle_square_numbers(numbers *square, const numbers *x, size_t groups);

/* x % divisor in Python, for a divisor above zero. */
void bundle_modulo(lanes *rest, const lanes *x, double divisor, size_t groups);

/* Brings angles into [-pi, pi], in place, as unwind_angle in angles.h does. */
void bundle_unwind(lanes *angle, size_t groups);

/* The two passes of bundle_cos, bundle_sincos and bundle_square, apart. Each draft gives its
 * doubtful envs, for ask_libm. A kernel that does other work in between spares the processor a wait
 * for that set. */

typedef struct {
    uint64_t sine, cosine;
} sincos_doubts;

uint64_t draft_cos(lanes *cosine, const lanes *x, size_t groups);
sincos_doubts draft_sincos(lanes *sine, lanes *cosine, const lanes *x, size_t groups);
uint64_t draft_square(lanes *square, const lanes *x, size_t groups);

LANES_INLINE void ask_libm(double function(double), lanes *result, const lanes *x, uint64_t envs) {
    while (envs) {
        size_t i = take_env(&envs);
        BUNDLE_AT(result, i) = function(BUNDLE_AT(x, i));
    }
}

static inline double pow_2(double x) {
    return pow(x, 2);
}

/* For exact.h's own files: the set of all envs of some groups. */
LANES_INLINE uint64_t all_envs(size_t groups) {
    return groups == BUNDLE_GROUPS ? UINT64_MAX : ((uint64_t)1 << groups * LANE_COUNT) - 1;
}

#endif
