/* Exposes the public header's draws, each as a loop that fills an array. */
#include <shmvec/kernel.h>

#define EXPORT(name, type, draw)                                                                   \
    __attribute__((visibility("default"))) void name(shmvec_rng *rng, const type *arguments,       \
                                                     const double *weights, type *out, int n) {    \
        (void)arguments, (void)weights;                                                            \
        for (int i = 0; i < n; i++) {                                                              \
            out[i] = draw;                                                                         \
        }                                                                                          \
    }

EXPORT(draw_random, double, shmvec_random(rng))
EXPORT(draw_uniform, double, shmvec_uniform(rng, arguments[0], arguments[1]))
EXPORT(draw_standard_normal, double, shmvec_standard_normal(rng))
EXPORT(draw_normal, double, shmvec_normal(rng, arguments[0], arguments[1]))
EXPORT(draw_integers, int64_t, shmvec_integers(rng, arguments[0], arguments[1]))
EXPORT(draw_choice, int64_t, shmvec_choice(rng, arguments[0]))
EXPORT(draw_weighted_choice, int64_t, shmvec_weighted_choice(rng, arguments[0], weights))

__attribute__((visibility("default"))) void draw_order(shmvec_rng *rng, int64_t *out, int count,
                                                       int size) {
    if (size < 0) {
        shmvec_permutation(rng, count, out);
    } else {
        shmvec_choose_distinct(rng, count, size, out);
    }
}
