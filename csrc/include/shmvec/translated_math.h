/* Python's and NumPy's arithmetic, for translated code. It is compiled with -fwrapv.
 *
 * Where Python would raise or warn, or give what C cannot hold, these raise the flag FE_INVALID and
 * go on with some value. The runtime sees the flag and hands the call to Python. */
#ifndef SHMVEC_TRANSLATED_MATH_H
#define SHMVEC_TRANSLATED_MATH_H

#include "translated.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define SHMVEC_AT(type, base, offset) ((type *)((base) + (offset)))

__attribute__((cold, noinline, unused)) static int shmvec_doubt(void) {
    feraiseexcept(FE_INVALID);
    return 0;
}

#define SHMVEC_IF(sound, value) (__builtin_expect(!!(sound), 1) ? (value) : shmvec_doubt())

/* Integers */

#define SHMVEC_CHECKED(operation, type, a, b)                                                      \
    ({                                                                                             \
        type result_;                                                                              \
        __builtin_##operation##_overflow(a, b, &result_) ? (type)shmvec_doubt() : result_;         \
    })

static inline int64_t shmvec_wrap(int64_t position, int64_t room) {
    return position < room ? position : position - room;
}

/* A bound of a slice, counted from the front and then clipped. */
static inline int64_t shmvec_bound(int64_t given, int64_t length, int64_t least, int64_t most) {
    const int64_t at = given < 0 ? given + length : given;
    return at < least ? least : at > most ? most : at;
}

/* len(range(start, stop, step)) */
static inline int64_t shmvec_count(int64_t start, int64_t stop, int64_t step) {
    const int64_t gap = step > 0 ? SHMVEC_CHECKED(sub, int64_t, stop, start)
                                 : SHMVEC_CHECKED(sub, int64_t, start, stop);
    return gap > 0 ? (gap - 1) / (step > 0 ? step : -step) + 1 : 0;
}

static inline double shmvec_exact(int64_t whole) {
    return SHMVEC_IF(whole >= -(1ll << 53) && whole <= 1ll << 53, (double)whole);
}

/* `least` is that of the operands' type: dividing it by -1 overflows. */
static inline int64_t shmvec_floor_divide(int64_t a, int64_t b, int64_t least) {
    return SHMVEC_IF(b != 0 && (a != least || b != -1), a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

static inline int64_t shmvec_modulo(int64_t a, int64_t b) {
    const int64_t rest = b == -1 ? 0 : SHMVEC_IF(b != 0, a % b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline int64_t shmvec_power(int64_t base, int64_t exponent, bool wraps) {
    int64_t result = SHMVEC_IF(exponent >= 0, 1);
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) {
            result = wraps ? result * base : SHMVEC_CHECKED(mul, int64_t, result, base);
        }
        if (exponent > 1) {
            base = wraps ? base * base : SHMVEC_CHECKED(mul, int64_t, base, base);
        }
    }
    return result;
}

static inline int64_t shmvec_shift_left(int64_t a, int64_t count) {
    return SHMVEC_IF(count >= 0 && count < 63, SHMVEC_CHECKED(mul, int64_t, a, 1ll << count));
}

static inline int64_t shmvec_shift_right(int64_t a, int64_t count) {
    return SHMVEC_IF(count >= 0, a >> (count < 63 ? count : 63));
}

/* A number that is about to be cut to an integer, and must lie strictly between these. */
static inline double shmvec_between(double real, double below, double above) {
    return SHMVEC_IF(real > below && real < above, real);
}

static inline int64_t shmvec_within(int64_t whole, int64_t least, int64_t most) {
    return SHMVEC_IF(whole >= least && whole <= most, whole);
}

#define SHMVEC_PICK(a, order, b)                                                                   \
    ({                                                                                             \
        const __auto_type a_ = (a);                                                                \
        const __auto_type b_ = (b);                                                                \
        a_ order b_ ? a_ : b_;                                                                     \
    })

/* Python's floats */

static inline double shmvec_divide(double a, double b) {
    return SHMVEC_IF(b != 0, a / b);
}

static inline double shmvec_float_modulo(double a, double b) {
    const double rest = isless(fabs(a), fabs(b)) ? a : SHMVEC_IF(b != 0, fmod(a, b));
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* NumPy's is the same, but it also works out the quotient, and may warn if that overflows. */
static inline double shmvec_remainder(double a, double b) {
    return SHMVEC_IF(fabs(a) < 0x1p500 && fabs(b) > 0x1p-500, shmvec_float_modulo(a, b));
}

/* pow(x, 2) is x * x unless the true square is close to a tie. The bounds are those of
 * numerics/exact_arithmetic.c. */
static inline double shmvec_pow(double x, double y) {
#ifdef __GLIBC__
    if (y == 2 && (x == 0 || (isgreater(fabs(x), 0x1p-32) && isless(fabs(x), 0x1p32)))) {
        const double stretched = x * (0x1p27 + 1), head = stretched - (stretched - x); /* Dekker */
        const double tail = x - head, high = x * x;
        const double low = ((head * head - high) + 2 * head * tail) + tail * tail;
        if (high + low * (1 + 0x1p-5) == high) {
            return high;
        }
    }
#endif
    return pow(x, y);
}

static inline float shmvec_powf(float x, float y) {
#ifdef __GLIBC__
    if (y == 2 && (x == 0 || (isgreater(fabsf(x), 0x1p-32f) && isless(fabsf(x), 0x1p32f)))) {
        const double exact = (double)x * x;
        if ((float)(exact * (1 + 0x1p-31)) == (float)(exact * (1 - 0x1p-31))) {
            return (float)exact;
        }
    }
#endif
    return powf(x, y);
}

/* The quotient is of what is left without the remainder, so it is all but whole. */
static inline double shmvec_float_floor_divide(double a, double b) {
    const double rest = SHMVEC_IF(b != 0, fmod(a, b));
    const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    const double below = floor(quotient);
    return quotient == 0 ? copysign(0, a / b) : quotient - below > 0.5 ? below + 1 : below;
}

/* Where libm gives no finite number, Python has rules of its own. */
static inline double shmvec_finite(double result) {
    return SHMVEC_IF(isfinite(result), result);
}

/* round(real, digits), for 0 to 22 digits: the nearest double to the correctly rounded decimal. */
static inline double shmvec_round(double real, int digits) {
    double scale = 1;
    for (int i = 0; i < digits; i++) {
        scale *= 10;
    }
    if (!(fabs(real) < 0x1p51 / scale)) {
        return SHMVEC_IF(fabs(real) >= 0x1p52, real);
    }
    /* Only a product that was rounded onto a half can lie on the wrong side of it. */
    const double scaled = real * scale, lost = fma(real, scale, -scaled);
    const bool is_half = scaled - floor(scaled) == 0.5;
    const double whole = !is_half || lost == 0 ? rint(scaled) : scaled + copysign(0.5, lost);
    return copysign(whole / scale, real);
}

/* From Python 3.12 on, `sum` keeps what each addition of floats loses. */
static inline double shmvec_lost_in_sum(double total, double term) {
    const double sum = total + term;
    return fabs(total) >= fabs(term) ? (total - sum) + term : (term - sum) + total;
}

static inline double shmvec_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)(now.tv_sec * 1000000000ll + now.tv_nsec) / 1e9;
}

/* NumPy's floats. A NaN wins in `max` and `min`, and between 0 and -0 the second operand does.
 * A sum runs in eight strands over pieces of up to 128 elements, which it gets by halving. */
#define SHMVEC_DEFINE_REAL_(real)                                                                  \
    static inline real shmvec_max_##real(real a, real b) {                                         \
        return isgreater(a, b) || isnan(a) ? a : b;                                                \
    }                                                                                              \
    static inline real shmvec_min_##real(real a, real b) {                                         \
        return isless(a, b) || isnan(a) ? a : b;                                                   \
    }                                                                                              \
    static inline real shmvec_untied_##real(real a, real b) {                                      \
        return SHMVEC_IF(a != b || !signbit(a) == !signbit(b), a);                                 \
    }                                                                                              \
    static inline real shmvec_sign_##real(real a) {                                                \
        return isnan(a) ? a : (real)(isgreater(a, 0) - isless(a, 0));                              \
    }                                                                                              \
    __attribute__((unused)) static real shmvec_sum_##real(const real *terms, int64_t count,        \
                                                          int64_t stride) {                        \
        if (count > 128) {                                                                         \
            const int64_t half = count / 16 * 8;                                                   \
            return shmvec_sum_##real(terms, half, stride) +                                        \
                   shmvec_sum_##real(terms + half * stride, count - half, stride);                 \
        }                                                                                          \
        real s[8] = {0};                                                                           \
        int64_t at = 0;                                                                            \
        for (; at + 8 <= count; at += 8) {                                                         \
            for (int strand = 0; strand < 8; strand++) {                                           \
                s[strand] += terms[(at + strand) * stride];                                        \
            }                                                                                      \
        }                                                                                          \
        real total = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));            \
        for (; at < count; at++) {                                                                 \
            total += terms[at * stride];                                                           \
        }                                                                                          \
        return total;                                                                              \
    }

SHMVEC_DEFINE_REAL_(float)
SHMVEC_DEFINE_REAL_(double)

/* Some of NumPy's loops clear the flags, and with them any doubt so far. */
__attribute__((unused)) static void shmvec_run_loop(const shmvec_loop *loop, void *const *operands,
                                                    const intptr_t *counts,
                                                    const intptr_t *strides) {
    const bool doubted = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    if (loop->run(loop->context, (char *const *)operands, counts, strides, loop->extra) ||
        doubted) {
        shmvec_doubt();
    }
}

#endif
