/* What the MuJoCo envs ask of NumPy, one env at a time, in NumPy's order and precision. */
#ifndef SHMVEC_MUJOCO_ARITHMETIC_H
#define SHMVEC_MUJOCO_ARITHMETIC_H

#include <shmvec/kernel.h>

#include <math.h>

typedef struct {
    double *at;
    size_t count;
} array;

/* values[first:] and values[:count] */
static inline array from(array values, size_t first) {
    return (array){values.at + first, values.count - first};
}

static inline array up_to(array values, size_t count) {
    return (array){values.at, count};
}

/* A NaN passes. */
static inline double clip(double x, const double range[2]) {
    x = x < range[0] ? range[0] : x;
    return x > range[1] ? range[1] : x;
}

static inline bool is_inside(double x, const double range[2]) {
    return range[0] < x && x < range[1];
}

static inline bool are_finite(array values) {
    bool finite = true;
    for (size_t i = 0; i < values.count; i++) {
        finite &= isfinite(values.at[i]) != 0;
    }
    return finite;
}

/* np.sum(x) and np.sum(np.square(x)) */
double numpy_sum(array values);
double numpy_sum_of_squares(array values);
float numpy_sum_of_squares_f32(array values);

static inline shmvec_number float64(double value) {
    return (shmvec_number){value, SHMVEC_NP_FLOAT64};
}

/* A Python number, or an np.float64, times a NumPy scalar. */
static inline shmvec_number weighted(shmvec_number weight, shmvec_number x) {
    if (x.kind == SHMVEC_NP_FLOAT32 && weight.kind != SHMVEC_NP_FLOAT64) {
        return (shmvec_number){(float)weight.value * (float)x.value, SHMVEC_NP_FLOAT32};
    }
    return float64(weight.value * x.value);
}

static inline shmvec_number negated(shmvec_number x) {
    return (shmvec_number){-x.value, x.kind};
}

/* condition * x, where an int stays an int, which has no negative zero. */
static inline shmvec_number only_if(bool condition, shmvec_number x) {
    const double product = condition * x.value;
    return (shmvec_number){x.kind == SHMVEC_PY_INT ? product + 0.0 : product, x.kind};
}

#endif
