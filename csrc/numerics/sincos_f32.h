/* sinf and cosf in lanes, with libm's bits.
 *
 * glibc evaluates two polynomials in double precision and rounds once. The same polynomials are
 * evaluated here. Below F32_SINCOS_RANGE every float gives glibc's result, with or without fused
 * multiply-adds on either side: tests/long/verify_sincos_f32.py tries them all. Other angles, and
 * all angles under a libm that rounds differently, go to libm. */
#ifndef SHMVEC_NUMERICS_SINCOS_F32_H
#define SHMVEC_NUMERICS_SINCOS_F32_H

#include "lanes_f32.h"

#define F32_SINCOS_RANGE 16.0f

typedef struct f32x_sincos {
    f32x sin, cos;
} f32x_sincos;

/* F32_SINCOS_RANGE, or 0 if libm is not the one imitated here. Set when the library loads. */
extern float f32_sincos_trusted_range;

f32x_sincos f32x_sincos_by_libm(f32x angle);

/* Half of the lanes, widened. */
typedef double f32x_wide_ __attribute__((vector_size(4 * F32_LANES)));

static inline f32x_wide_ f32x_multiply_add_(f32x_wide_ a, f32x_wide_ b, f32x_wide_ c) {
#if defined(WIDE_LANES)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
    return _mm256_fmadd_pd(a, b, c);
#else
    return a * b + c;
#endif
}

static inline f32x_wide_ f32x_widen_(f32x value, int half) {
#if defined(WIDE_LANES)
    return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(value, 1) : _mm512_castps512_ps256(value));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(value, 1) : _mm256_castps256_ps128(value));
#elif defined(__SSE2__)
    return _mm_cvtps_pd(half ? (f32x)_mm_movehl_ps(value, value) : value);
#else
    return (f32x_wide_){value[2 * half], value[2 * half + 1]};
#endif
}

static inline f32x f32x_narrow_(const f32x_wide_ halves[2]) {
#if defined(WIDE_LANES)
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(halves[0])),
                              _mm512_cvtpd_ps(halves[1]), 1);
#elif defined(__AVX2__)
    return _mm256_set_m128(_mm256_cvtpd_ps(halves[1]), _mm256_cvtpd_ps(halves[0]));
#elif defined(__SSE2__)
    return _mm_movelh_ps(_mm_cvtpd_ps(halves[0]), _mm_cvtpd_ps(halves[1]));
#else
    return (f32x){(float)halves[0][0], (float)halves[0][1], (float)halves[1][0],
                  (float)halves[1][1]};
#endif
}

/* For x within an eighth of a turn. */
static inline void f32x_polynomials_(f32x_wide_ x, f32x_wide_ *sine, f32x_wide_ *cosine) {
    const f32x_wide_ zero = {0};
    f32x_wide_ x2 = x * x, x4 = x2 * x2;
    f32x_wide_ s =
        f32x_multiply_add_(x2, zero - 0x1.994eb3774cf24p-13, zero + 0x1.1107605230bc4p-7);
    s = f32x_multiply_add_(x2, s, zero - 0x1.555545995a603p-3);
    *sine = f32x_multiply_add_(x2 * x, s, x);
    f32x_wide_ c =
        f32x_multiply_add_(x2, zero + 0x1.99343027bf8c3p-16, zero - 0x1.6c087e89a359dp-10);
    c = f32x_multiply_add_(x2, c, zero + 0x1.55553e1068f19p-5);
    *cosine =
        f32x_multiply_add_(x4, c, f32x_multiply_add_(x2, zero - 0x1.ffffffd0c621cp-2, zero + 1));
}

static inline __attribute__((always_inline)) f32x_sincos f32x_sincos_in_range(f32x angle) {
    f32x_wide_ sine[2], cosine[2];
    if (f32x_bits(f32x_abs(angle) < 0.78f) == F32_ALL_BITS) {
        f32x_polynomials_(f32x_widen_(angle, 0), &sine[0], &cosine[0]);
        f32x_polynomials_(f32x_widen_(angle, 1), &sine[1], &cosine[1]);
        return (f32x_sincos){f32x_narrow_(sine), f32x_narrow_(cosine)};
    }

    /* Adding 1.5 * 2^23 rounds to a whole number of quarter turns, and leaves it in the low bits.
     */
    f32x shifted = angle * 0x1.45f306p-1f + 0x1.8p23f;
    f32x quarters = shifted - 0x1.8p23f;
    for (int half = 0; half < 2; half++) {
        f32x_wide_ rest =
            f32x_multiply_add_(f32x_widen_(quarters, half), (f32x_wide_){0} - 0x1.921fb54442d18p0,
                               f32x_widen_(angle, half));
        f32x_polynomials_(rest, &sine[half], &cosine[half]);
    }
    typedef uint32_t bits __attribute__((vector_size(4 * F32_LANES)));
    bits quadrant = (bits)shifted;
    f32x_mask odd = (f32x_mask)(quadrant << 31) >> 31;
    f32x s = f32x_narrow_(sine), c = f32x_narrow_(cosine);
    return (f32x_sincos){(f32x)((bits)f32x_select(odd, c, s) ^ (quadrant >> 1 << 31)),
                         (f32x)((bits)f32x_select(odd, s, c) ^ ((quadrant + 1) >> 1 << 31))};
}

/* The sine of -0 comes out as +0. */
static inline __attribute__((always_inline)) f32x_sincos f32x_sincos_of(f32x angle) {
    if (__builtin_expect(f32x_bits(f32x_abs(angle) < f32_sincos_trusted_range) != F32_ALL_BITS,
                         0)) {
        return f32x_sincos_by_libm(angle);
    }
    return f32x_sincos_in_range(angle);
}

#endif
