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

#if EXACT_IN_LANES

/* Taylor's coefficients: of x^3, x^5, ... for the sine, and of x^2, x^4, ... for the cosine. */
static const double SIN_TERMS[] = {
    -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800.,
};
static const double COS_TERMS[] = {
    -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800, 1.0 / 479001600,
};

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

/* An angle is a whole number of ticks plus a rest r, which is at most half a tick. With the sine S
 * and the cosine C of those ticks from a table, its sine is S cos r + C sin r. */

enum { TICKS = 256, QUARTER_TURN = TICKS / 4 };
#define TICK_HIGH (2 * PI / TICKS)
#define TICK_LOW (0x1.1a62633145c07p-52 / TICKS)

/* Each in two parts. They run on past a full turn, since a cosine is a later sine. */
static _Alignas(16) double tick_sines[TICKS + QUARTER_TURN + 1][2];

static precise product(precise a, precise b) {
    lanes high = a.high * b.high;
    return (precise){high, lanes_fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high)};
}

/* 1 - x / divisor, for a quotient below 1. */
static precise one_less(precise x, double divisor) {
    lanes quotient = x.high / divisor, high = 1 - quotient;
    lanes dropped = (lanes_fma(quotient, lanes_of(-divisor), x.high) + x.low) / divisor;
    return (precise){high, ((1 - high) - quotient) - dropped};
}

/* Taylor's series in twice the precision, for the first quarter turn. The rest are its mirrors. */
__attribute__((constructor)) static void fill_table(void) {
    for (int tick = 0; tick <= QUARTER_TURN; tick++) {
        precise x = product((precise){lanes_of(tick), {0}},
                            (precise){lanes_of(TICK_HIGH), lanes_of(TICK_LOW)});
        precise square = product(x, x), series = {lanes_of(1), {0}};
        for (int power = 33; power > 1; power -= 2) {
            series = one_less(product(square, series), power * (power - 1));
        }
        precise sine = product(x, series);
        double high = sine.high[0] + sine.low[0], low = (sine.high[0] - high) + sine.low[0];
        const int places[] = {tick, TICKS / 2 - tick, TICKS + tick, TICKS / 2 + tick, TICKS - tick};
        for (int i = 0; i < 5; i++) {
            tick_sines[places[i]][0] = i < 3 ? high : -high;
            tick_sines[places[i]][1] = i < 3 ? low : -low;
        }
    }
}

typedef struct {
    lane_mask ticks; /* in the low bits */
    lanes rest;      /* r, rounded; NaN for an angle beyond MAX_ANGLE, which makes it doubtful */
    lanes sine_tail, cosine_tail; /* sin r - rest, and cos r - 1 */
} reduced;

/* A pass of its own: in a longer one, the processor could not overlap the groups. */
static void reduce(reduced *angles, const lanes *x, size_t groups) {
    for (size_t g = 0; g < groups; g++) {
        lanes shifted = lanes_fma(x[g], lanes_of(1 / TICK_HIGH), lanes_of(ROUNDER));
        lanes ticks = shifted - ROUNDER;
        lanes rough = lanes_fma(ticks, lanes_of(-TICK_HIGH), x[g]); /* exact */
        lanes r = lanes_fma(ticks, lanes_of(-TICK_LOW), rough), z = r * r;
        lanes low = lanes_fma(ticks, lanes_of(-TICK_LOW), rough - r); /* off by less than 2^-88 */
        angles[g] = (reduced){
            .ticks = (lane_mask)shifted,
            .rest = (lanes)((lane_mask)r | (lanes_abs(x[g]) > MAX_ANGLE)),
            .sine_tail = lanes_fma(r * z, polynomial(z, SIN_TERMS, 3), low),
            .cosine_tail = z * polynomial(z, COS_TERMS, 3),
        };
    }
}

/* The sine of the angle's ticks and some more. */
LANES_INLINE precise look_up(const reduced *angle, int more) {
    precise sine;
#define ROW_(k) tick_sines[(angle->ticks[k] & (TICKS - 1)) + more]
    lanes_gather_pair((const double *[])EACH_LANE(ROW_), &sine.high, &sine.low);
#undef ROW_
    return sine;
}

/* Sets `result` to s cos r + c sin r, and gives the doubtful lanes.
 *
 * The terms that suffer rounding or are left out are off by less than 2^-63.5 |s| + 2^-65 |r|, and
 * the result v is at least half of |s| and about |r|. So our error is below 2^-62 |v|. The constant
 * covers the reduction, and leaves a zero in doubt, so that libm gives it its sign. */
LANES_INLINE lane_mask turn_or_doubt(lanes *result, precise s, precise c, const reduced *angle) {
    lanes r = angle->rest, high = lanes_fma(c.high, r, s.high);
    lanes dropped = lanes_fma(c.high, r, s.high - high); /* the difference is exact */
    lanes low = lanes_fma(c.high, angle->sine_tail, lanes_fma(c.low, r, s.low)) + dropped;
    low = lanes_fma(s.high, angle->cosine_tail, low);

    lanes size = lanes_abs(high);
    lanes glibc_error = lanes_select(size > 0.125, lanes_of(0x1.2p-60),
                                     lanes_fma(high * high, size * 0x1p-52, lanes_of(0x1p-84)));
    return round_or_doubt(result, (precise){high, low},
                          lanes_fma(size, lanes_of(0x1p-62), glibc_error));
}

LANES_INLINE sincos_doubts draft(lanes *sine, lanes *cosine, const lanes *x, size_t groups,
                                 bool wants_sine, bool wants_cosine) {
    reduced angles[BUNDLE_GROUPS];
    reduce(angles, x, groups);
    sincos_doubts doubts = {0, 0};
    for (size_t g = 0; g < groups; g++) {
        precise s = look_up(&angles[g], 0), c = look_up(&angles[g], QUARTER_TURN);
        if (wants_sine) {
            doubts.sine |= envs_where(turn_or_doubt(&sine[g], s, c, &angles[g]), g);
        }
        if (wants_cosine) {
            precise minus_s = {-s.high, -s.low};
            doubts.cosine |= envs_where(turn_or_doubt(&cosine[g], c, minus_s, &angles[g]), g);
        }
    }
    return doubts;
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
        lanes low =
            lanes_fma(z * z, polynomial(z, COS_TERMS + 1, 5), lanes_fma(half, r, 1 - parabola));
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

/* The lanes where a relative error of ROUGH_ERROR could change the nearest float32, which drops the
 * low 29 bits. Also those that are NaN, or so small that the reduction's error could exceed that.
 */
LANES_INLINE lane_mask near_float32_tie(lanes x) {
    const int64_t tie = 1 << 28, margin = (int64_t)(ROUGH_ERROR * 0x1p53);
    lane_mask dropped = (lane_mask)x & (2 * tie - 1);
    return ((dropped > tie - margin) & (dropped < tie + margin)) | ~(lanes_abs(x) > 0x1p-30);
}

void bundle_sincos_rough(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    reduced angles[BUNDLE_GROUPS];
    reduce(angles, x, groups);
    uint64_t sine_doubts = 0, cosine_doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        const reduced *angle = &angles[g];
        lanes s = look_up(angle, 0).high, c = look_up(angle, QUARTER_TURN).high;
        lanes sin_r = angle->rest + angle->sine_tail, cos_r = 1 + angle->cosine_tail;
        sine[g] = lanes_fma(s, cos_r, c * sin_r);
        cosine[g] = lanes_fma(c, cos_r, -s * sin_r);
        sine_doubts |= envs_where(near_float32_tie(sine[g]), g);
        cosine_doubts |= envs_where(near_float32_tie(cosine[g]), g);
    }
    ask_libm(sin, sine, x, sine_doubts);
    ask_libm(cos, cosine, x, cosine_doubts);
}

#else

LANES_INLINE sincos_doubts draft(lanes *sine, lanes *cosine, const lanes *x, size_t groups,
                                 bool wants_sine, bool wants_cosine) {
    (void)sine, (void)cosine, (void)x;
    return (sincos_doubts){wants_sine ? all_envs(groups) : 0, wants_cosine ? all_envs(groups) : 0};
}

void bundle_sincos_small(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    bundle_sincos(sine, cosine, x, groups);
}

void bundle_sincos_rough(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    bundle_sincos(sine, cosine, x, groups);
}

#endif

uint64_t draft_cos(lanes *cosine, const lanes *x, size_t groups) {
    return draft(NULL, cosine, x, groups, false, true).cosine;
}

sincos_doubts draft_sincos(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    return draft(sine, cosine, x, groups, true, true);
}

void bundle_sin(lanes *sine, const lanes *x, size_t groups) {
    ask_libm(sin, sine, x, draft(sine, NULL, x, groups, true, false).sine);
}

void bundle_cos(lanes *cosine, const lanes *x, size_t groups) {
    ask_libm(cos, cosine, x, draft_cos(cosine, x, groups));
}

void bundle_sincos(lanes *sine, lanes *cosine, const lanes *x, size_t groups) {
    sincos_doubts doubts = draft_sincos(sine, cosine, x, groups);
    ask_libm(sin, sine, x, doubts.sine);
    ask_libm(cos, cosine, x, doubts.cosine);
}
