/* Python's ** 2 and % on bundles, and the wrapping of angles. exact.h explains the method. */
#include "exact.h"

#include "angles.h"

#if EXACT_IN_LANES

/* The errors of pow and powf grow with the logarithm of the result, so the bounds need a range. */
LANES_INLINE lane_mask is_extreme(lanes square, lanes x) {
    return ((square < 0x1p-64) & (x != 0)) | (square > 0x1p64);
}

/* In that range glibc documents 0.513 ulp for pow. Stretching what x * x dropped by 1/32 makes the
 * sum round elsewhere if the true square is within 0.015 ulp of a tie. */
LANES_INLINE lane_mask square_or_doubt(lanes *square, lanes x) {
    lanes high = x * x, low = lanes_fma(x, x, -high);
    *square = high;
    return (lanes_fma(low, lanes_of(1 + 0x1p-5), high) != high) | is_extreme(high, x);
}

/* The square of a float32 is an exact double. powf's relative error before it rounds is below
 * POWF_ERROR, which tests/long/verify_lane_maths.py confirms for every float32. */
#define POWF_ERROR 0x1p-31

LANES_INLINE lane_mask float32_square_or_doubt(lanes *square, lanes x) {
    lanes exact = x * x;
    *square = lanes_round_float32(exact * (1 + POWF_ERROR));
    return (*square != lanes_round_float32(exact * (1 - POWF_ERROR))) | is_extreme(exact, x);
}

/* Python adds the divisor to a negative fmod, which rounds once, as the FMA does. A quotient that
 * is off by one leaves the rest out of range. */
LANES_INLINE lane_mask modulo_or_doubt(lanes *rest, lanes x, double divisor) {
    const double rounder = 0x1.8p52; /* adding it rounds to an integer */
    lanes quotient = (lanes_fma(x, lanes_of(1 / divisor), lanes_of(-0.5)) + rounder) - rounder;
    *rest = lanes_fma(quotient, lanes_of(-divisor), x);
    return ~((*rest > 0) & (*rest < divisor) & (lanes_abs(quotient) < 0x1p50));
}

#else

LANES_INLINE lane_mask doubt_all(lanes *result, lanes x) {
    *result = x;
    return ALL_LANES;
}

#define square_or_doubt doubt_all
#define float32_square_or_doubt doubt_all
#define modulo_or_doubt(rest, x, divisor) doubt_all(rest, x)

#endif

uint64_t draft_square(lanes *square, const lanes *x, size_t groups) {
    uint64_t doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        doubts |= envs_where(square_or_doubt(&square[g], x[g]), g);
    }
    return doubts;
}

void bundle_square(lanes *square, const lanes *x, size_t groups) {
    ask_libm(pow_2, square, x, draft_square(square, x, groups));
}

void bundle_square_numbers(numbers *square, const numbers *x, size_t groups) {
    uint64_t doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        lanes wide, narrow;
        lane_mask float32 = x[g].float32;
        lane_mask doubt = (square_or_doubt(&wide, x[g].value) & ~float32) |
                          (float32_square_or_doubt(&narrow, x[g].value) & float32);
        square[g] = (numbers){lanes_select(float32, narrow, wide), float32, x[g].float64};
        doubts |= envs_where(doubt, g);
    }
    while (doubts) {
        size_t i = take_env(&doubts), g = i / LANE_COUNT, k = i % LANE_COUNT;
        double value = x[g].value[k];
        square[g].value[k] = x[g].float32[k] ? powf((float)value, 2) : pow(value, 2);
    }
}

void bundle_modulo(lanes *rest, const lanes *x, double divisor, size_t groups) {
    uint64_t doubts = 0;
    for (size_t g = 0; g < groups; g++) {
        doubts |= envs_where(modulo_or_doubt(&rest[g], x[g], divisor), g);
    }
    while (doubts) {
        size_t i = take_env(&doubts);
        double signed_rest = fmod(BUNDLE_AT(x, i), divisor);
        BUNDLE_AT(rest, i) = signed_rest < 0 ? signed_rest + divisor : fabs(signed_rest);
    }
}

/* One turn is nearly always enough. */
void bundle_unwind(lanes *angle, size_t groups) {
    uint64_t beyond = 0;
    for (size_t g = 0; g < groups; g++) {
        lanes x = angle[g];
        angle[g] = lanes_select(x > PI, x - 2 * PI, lanes_select(x < -PI, x + 2 * PI, x));
        beyond |= envs_where(lanes_abs(angle[g]) > PI, g);
    }
    while (beyond) {
        size_t i = take_env(&beyond);
        BUNDLE_AT(angle, i) = unwind_angle(BUNDLE_AT(angle, i));
    }
}
