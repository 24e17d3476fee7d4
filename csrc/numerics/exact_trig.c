/* Sine and cosine on bundles. exact.h explains the method.
 *
 * glibc documents 0.55 ulp for all results. A bound that follows the size of the result leaves far
 * fewer envs in doubt. Since 2.28 glibc reduces the angle
 * in twice the precision, and its last operation adds a correction to an exact leading term:
 *
 *   - A result v below 0.126 is a series. The correction, near v^3 / 6, suffers at most 5.3
 * relative errors of 2^-53, so it is off by less than 0.9 * 2^-53 * v^3.
 *   - Any other is a table entry, and the correction is at most 2^-8. It suffers at most four
 * errors of 2^-62. For the cosine of an angle below 1/4 it is four times smaller, and so are they.
 *
 * This holds with and without FMA. Earlier versions round correctly, which any bound covers. */
#include "exact.h"

LANES_INLINE void ask_libm(double function(double), lanes *result, const lanes *x, uint64_t envs) {
    while (envs) {
        size_t i = take_env(&envs);
        BUNDLE_AT(result, i) = function(BUNDLE_AT(x, i));
    }
}

#if EXACT_IN_LANES

/* Taylor's coefficients: of x^3, x^5, ... for the sine, and of x^4, x^6, ... for the cosine. */
static const double SIN_TERMS[] = {
    -1.0 / 6,        1.0 / 120,         -1.0 / 5040,           1.0 / 362880,
    -1.0 / 39916800, 1.0 / 6227020800., -1.0 / 1307674368000., 1.0 / 355687428096000.,
};
static const double COS_TERMS[] = {
    1.0 / 24,        -1.0 / 720,          1.0 / 40320,           -1.0 / 3628800,
    1.0 / 479001600, -1.0 / 87178291200., 1.0 / 20922789888000., -1.0 / 6402373705728000.,
};
#define SIXTH_LOW 0x1.5555555555555p-57 /* 1/6 less its nearest double */

#define HALF_PI_HIGH 0x1.921fb54442d18p+0
#define HALF_PI_LOW 0x1.1a62633145c07p-54
#define ROUNDER 0x1.8p52 /* adding it leaves the nearest integer in the low bits */
#define MAX_ANGLE 0x1p16
#define SMALL_ANGLE 0.25

LANES_INLINE lanes polynomial(lanes z, const double *terms, int count) {
    lanes sum = lanes_of(terms[count - 1]);
#pragma GCC unroll 8
    for (int k = count - 2; k >= 0; k--) {
        sum = lanes_fma(sum, z, lanes_of(terms[k]));
    }
    return sum;
}

/* The unevaluated sum of two doubles. */
typedef struct {
    lanes high, low;
} precise;

/* Sets `result` to the double nearest to x, and gives the lanes where `error` could change it. */
LANES_INLINE lane_mask round_or_doubt(lanes *result, precise x, lanes error) {
    *result = x.high + (x.low + error);
    return *result != x.high + (x.low - error);
}

/* An angle as a number of quarter turns, in the low bits of `quadrant`, and the rest. */
typedef struct {
    lane_mask quadrant;
    precise rest; /* within pi/4; off by less than 2^-88 for an angle below MAX_ANGLE */
} reduced;

LANES_INLINE reduced reduce(lanes x) {
    lanes shifted = lanes_fma(x, lanes_of(1 / HALF_PI_HIGH), lanes_of(ROUNDER));
    lanes turns = shifted - ROUNDER;
    lanes rough = lanes_fma(turns, lanes_of(-HALF_PI_HIGH), x); /* exact */
    lanes high = lanes_fma(turns, lanes_of(-HALF_PI_LOW), rough);
    lanes low = lanes_fma(turns, lanes_of(-HALF_PI_LOW), rough - high);
    return (reduced){(lane_mask)shifted, {high, low}};
}

/* Masks with their top bit set where the quadrant is odd, and where it is in the lower half. */
typedef uint64_t unsigned_lanes __attribute__((vector_size(sizeof(lanes))));

LANES_INLINE lane_mask is_odd(lane_mask quadrant) {
    return (quadrant & 1) == 1;
}

LANES_INLINE lane_mask lower_half_sign(lane_mask quadrant) {
    return (lane_mask)((unsigned_lanes)quadrant << 62);
}

typedef struct {
    precise sine, cosine;
    lanes error;
} precise_pair;

/* For |x| <= pi/4. The terms down to x^4 are kept in twice the precision. Most of the error is the
 * rounding of the sine's x^5 term; the constant covers the reduction, and leaves a zero in doubt,
 * so that libm gives it its sign. */
LANES_INLINE precise_pair precise_sincos(precise x) {
    lanes r = x.high;
    lanes z = r * r, z_low = lanes_fma(r, r, -z);
    lanes cube = r * z, cube_low = lanes_fma(r, z_low, lanes_fma(r, z, -cube));
    lanes fourth = z * z, fourth_low = lanes_fma(z + z, z_low, lanes_fma(z, z, -fourth));

    /* Each `high` is one FMA, and the same FMA on the difference recovers what it dropped. */
    lanes sixth = lanes_of(SIN_TERMS[0]);
    lanes sine = lanes_fma(cube, sixth, r);
    lanes sine_low = lanes_fma(cube_low, sixth, lanes_fma(cube, sixth, r - sine));
    lanes sine_tail = lanes_fma(z, polynomial(z, SIN_TERMS + 1, 7), lanes_of(-SIXTH_LOW));

    lanes half = lanes_of(-0.5), twenty_fourth = lanes_of(COS_TERMS[0]);
    lanes parabola = lanes_fma(z, half, lanes_of(1));
    lanes cosine = lanes_fma(fourth, twenty_fourth, parabola);
    lanes cosine_low =
        lanes_fma(z_low, half, lanes_fma(z, half, 1 - parabola)) +
        lanes_fma(fourth_low, twenty_fourth, lanes_fma(fourth, twenty_fourth, parabola - cosine));
    lanes cosine_tail = lanes_fma(z, polynomial(z, COS_TERMS + 1, 7), lanes_of(SIXTH_LOW / 4));

    return (precise_pair){
        {sine, lanes_fma(cube, sine_tail, lanes_fma(x.low, cosine, sine_low))},
        {cosine, lanes_fma(fourth, cosine_tail, lanes_fma(x.low, -sine, cosine_low))},
        lanes_fma(lanes_abs(cube), lanes_of(0x1.4p-58), lanes_of(0x1p-84)),
    };
}

/* The sine of so many quarter turns plus the angle of `pair`. Gives the doubtful lanes. */
LANES_INLINE lane_mask sine_in_quadrant(lanes *result, precise_pair pair, lane_mask quadrant) {
    lane_mask odd = is_odd(quadrant);
    precise v = {lanes_select(odd, pair.cosine.high, pair.sine.high),
                 lanes_select(odd, pair.cosine.low, pair.sine.low)};
    /* One bound for both of glibc's methods: the cubic passes the table's just below 1/8. */
    lanes size = lanes_abs(v.high);
    lanes glibc_error = lanes_min(size * size * (size * 0x1.4p-51), lanes_of(0x1.2p-60));
    lane_mask doubt = round_or_doubt(result, v, glibc_error + pair.error);
    *result = lanes_flip(*result, lower_half_sign(quadrant));
    return doubt;
}

LANES_INLINE void sin_and_cos(lanes *sine, lanes *cosine, const lanes *x, size_t groups,
                              bool wants_sine, bool wants_cosine) {
    uint64_t sine_doubts = 0, cosine_doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        lane_mask huge = lanes_abs(x[g]) > MAX_ANGLE; /* NaN is doubtful by itself */
        reduced angle = reduce(x[g]);
        precise_pair pair = precise_sincos(angle.rest);
        if (wants_sine) {
            sine_doubts |= envs_where(huge | sine_in_quadrant(&sine[g], pair, angle.quadrant), g);
        }
        if (wants_cosine) {
            lane_mask next = (lane_mask)((unsigned_lanes)angle.quadrant + 1);
            cosine_doubts |= envs_where(huge | sine_in_quadrant(&cosine[g], pair, next), g);
        }
    }
    ask_libm(sin, sine, x, sine_doubts);
    ask_libm(cos, cosine, x, cosine_doubts);
}

void bundle_sincos_small(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    uint64_t sine_doubts = 0, cosine_doubts = 0;
    for (size_t g = groups; g-- > 0;) { /* backwards, to shift the doubts into place */
        lanes angle = x[g], r = lanes_abs(angle), z = r * r, cube = r * z;
        lane_mask large = r > SMALL_ANGLE;

        /* In units of 2^-53 * r^3, our error is below 0.75, and that of glibc's series 0.9. Beyond
         * 1/8, the series' share is topped up to the table's error. */
        lanes table_error = lanes_where(r > 0.125, lanes_of(0x1p-60 - 0.9 * 0x1p-62));
        lanes error = lanes_fma(cube, lanes_of(1.65 * 0x1p-53), table_error);
        lanes series = polynomial(z, SIN_TERMS, 6);
        lanes size = r + lanes_fma(cube, series, error);
        lane_mask doubt = size != r + lanes_fma(cube, series, -error);
        sine[g] = lanes_flip(size, (lane_mask)angle);
        sine_doubts = sine_doubts << LANE_COUNT | lanes_bits(doubt | large);

        /* Our error is below 2^-62, like glibc's. */
        lanes half = r * -0.5, parabola = lanes_fma(half, r, lanes_of(1));
        lanes low = lanes_fma(z * z, polynomial(z, COS_TERMS, 5), lanes_fma(half, r, 1 - parabola));
        doubt = round_or_doubt(&cosine[g], (precise){parabola, low}, lanes_of(0x1p-61));
        cosine_doubts = cosine_doubts << LANE_COUNT | lanes_bits(doubt | large);
    }
    if ((size_t)__builtin_popcountll(cosine_doubts) > groups) { /* the angles are not small */
        bundle_sincos(sine, cosine, x, groups);
        return;
    }
    ask_libm(sin, sine, x, sine_doubts);
    ask_libm(cos, cosine, x, cosine_doubts);
}

/* The lanes where an error of ROUGH_ERROR could change the nearest float32. */
LANES_INLINE lane_mask near_float32_tie(lanes x) {
    return lanes_round_float32(x + ROUGH_ERROR) != lanes_round_float32(x - ROUGH_ERROR);
}

void bundle_sincos_rough(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    uint64_t sine_doubts = 0, cosine_doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        reduced angle = reduce(x[g]);
        lanes r = angle.rest.high, z = r * r;
        /* The first terms left out are below 2^-45 and 2^-41. */
        lanes s = lanes_fma(r * z, polynomial(z, SIN_TERMS, 6), r);
        lanes c = lanes_fma(z * z, polynomial(z, COS_TERMS, 5), 1 - 0.5 * z);

        lane_mask odd = is_odd(angle.quadrant), sign = lower_half_sign(angle.quadrant);
        sine[g] = lanes_flip(lanes_select(odd, c, s), sign);
        cosine[g] = lanes_flip(lanes_select(odd, s, c), sign ^ odd);

        lane_mask huge = lanes_abs(x[g]) > MAX_ANGLE;
        sine_doubts |= envs_where(huge | near_float32_tie(sine[g]), g);
        cosine_doubts |= envs_where(huge | near_float32_tie(cosine[g]), g);
    }
    ask_libm(sin, sine, x, sine_doubts);
    ask_libm(cos, cosine, x, cosine_doubts);
}

#else

LANES_INLINE void sin_and_cos(lanes *sine, lanes *cosine, const lanes *x, size_t groups,
                              bool wants_sine, bool wants_cosine) {
    ask_libm(sin, sine, x, wants_sine ? all_envs(groups) : 0);
    ask_libm(cos, cosine, x, wants_cosine ? all_envs(groups) : 0);
}

void bundle_sincos_small(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    bundle_sincos(sine, cosine, x, groups);
}

void bundle_sincos_rough(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    bundle_sincos(sine, cosine, x, groups);
}

#endif

void bundle_sin(lanes *sine, const lanes *x, size_t groups) {
    sin_and_cos(sine, NULL, x, groups, true, false);
}

void bundle_cos(lanes *cosine, const lanes *x, size_t groups) {
    sin_and_cos(NULL, cosine, x, groups, false, true);
}

void bundle_sincos(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    sin_and_cos(sine, cosine, x, groups, true, true);
}
