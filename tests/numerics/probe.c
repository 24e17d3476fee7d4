/* Runs the functions of csrc/numerics over arrays, beside libm's, and counts their calls to libm.
 */
#include "numerics/angles.h"
#include "numerics/exact.h"

const int exact_in_lanes = EXACT_IN_LANES;
long libm_calls;

/* The linker's --wrap sends every call of these here. */
#define COUNTED(type, name, parameters, arguments)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        libm_calls++;                                                                              \
        return __real_##name arguments;                                                            \
    }
COUNTED(double, sin, (double x), (x))
COUNTED(double, cos, (double x), (x))
COUNTED(double, pow, (double x, double y), (x, y))
COUNTED(float, powf, (float x, float y), (x, y))

static void square_float32(lanes *square, const lanes *x, size_t groups) {
    numbers in[BUNDLE_GROUPS] = {0}, out[BUNDLE_GROUPS];
    for (size_t g = 0; g < groups; g++) {
        in[g] = numbers_of(x[g], SHMVEC_NP_FLOAT32);
    }
    bundle_square_numbers(out, in, groups);
    for (size_t g = 0; g < groups; g++) {
        square[g] = out[g].value;
    }
}

/* `count` is a multiple of LANE_COUNT. */
#define IN_BUNDLES(name, call)                                                                     \
    void probe_##name(double *results, const double *inputs, size_t count) {                       \
        for (size_t i = 0; i < count; i += BUNDLE_ENVS) {                                          \
            size_t envs = count - i < BUNDLE_ENVS ? count - i : BUNDLE_ENVS;                       \
            size_t groups = envs / LANE_COUNT;                                                     \
            bundle x, y, other __attribute__((unused));                                            \
            memcpy(x, inputs + i, envs * sizeof(double));                                          \
            call;                                                                                  \
            memcpy(results + i, y, envs * sizeof(double));                                         \
        }                                                                                          \
    }
IN_BUNDLES(sin, bundle_sin(y, x, groups))
IN_BUNDLES(cos, bundle_cos(y, x, groups))
IN_BUNDLES(pair_sin, bundle_sincos(y, other, x, groups))
IN_BUNDLES(pair_cos, bundle_sincos(other, y, x, groups))
IN_BUNDLES(small_sin, bundle_sincos_small(y, other, x, groups))
IN_BUNDLES(small_cos, bundle_sincos_small(other, y, x, groups))
IN_BUNDLES(rough_sin, bundle_sincos_rough(y, other, x, groups))
IN_BUNDLES(rough_cos, bundle_sincos_rough(other, y, x, groups))
IN_BUNDLES(square, bundle_square(y, x, groups))
IN_BUNDLES(square_float32, square_float32(y, x, groups))
IN_BUNDLES(modulo_turn, bundle_modulo(y, x, 2 * PI, groups))

#define ONE_BY_ONE(name, expression)                                                               \
    void probe_##name(double *results, const double *inputs, size_t count) {                       \
        for (size_t i = 0; i < count; i++) {                                                       \
            double x = inputs[i];                                                                  \
            results[i] = expression;                                                               \
        }                                                                                          \
    }
ONE_BY_ONE(libm_sin, __real_sin(x))
ONE_BY_ONE(libm_cos, __real_cos(x))
ONE_BY_ONE(libm_square, __real_pow(x, 2))
ONE_BY_ONE(libm_square_float32, __real_powf((float)x, 2))
ONE_BY_ONE(numpy_sinf, numpy_sinf((float)x))
ONE_BY_ONE(numpy_cosf, numpy_cosf((float)x))
ONE_BY_ONE(unwind_angle, unwind_angle(x))
