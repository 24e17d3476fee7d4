/* float32 in SIMD lanes. C's operators work on f32x, and each lane rounds as a scalar would, so a
 * result depends neither on the number of lanes nor on the neighbours. */
#ifndef SHMVEC_NUMERICS_LANES_F32_H
#define SHMVEC_NUMERICS_LANES_F32_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#define F32_LANES 8
#elif defined(__SSE2__)
#include <emmintrin.h>
#define F32_LANES 4
#else
#define F32_LANES 4
#endif

typedef float f32x __attribute__((vector_size(4 * F32_LANES)));
/* What a comparison gives: all bits set in the lanes where it holds. */
typedef int32_t f32x_mask __attribute__((vector_size(4 * F32_LANES)));

static inline f32x f32x_all(float value) {
    return value - (f32x){0};
}

/* `value` where the mask is set, else zero. */
static inline f32x f32x_keep(f32x_mask mask, f32x value) {
    return (f32x)(mask & (f32x_mask)value);
}

static inline f32x f32x_select(f32x_mask mask, f32x yes, f32x no) {
#if defined(__AVX2__)
    return _mm256_blendv_ps(no, yes, (f32x)mask);
#else
    return (f32x)((mask & (f32x_mask)yes) | (~mask & (f32x_mask)no));
#endif
}

/* a < b ? a : b */
static inline f32x f32x_min(f32x a, f32x b) {
#if defined(__AVX2__)
    return _mm256_min_ps(a, b);
#elif defined(__SSE2__)
    return _mm_min_ps(a, b);
#else
    return f32x_select(a < b, a, b);
#endif
}

/* a > b ? a : b */
static inline f32x f32x_max(f32x a, f32x b) {
#if defined(__AVX2__)
    return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
    return _mm_max_ps(a, b);
#else
    return f32x_select(a > b, a, b);
#endif
}

static inline f32x f32x_clamp(f32x value, f32x low, f32x high) {
    return f32x_max(low, f32x_min(value, high));
}

static inline f32x f32x_abs(f32x value) {
    return (f32x)((f32x_mask)value & INT32_MAX);
}

static inline f32x f32x_sqrt(f32x value) {
#if defined(__AVX2__)
    return _mm256_sqrt_ps(value);
#else
    for (int lane = 0; lane < F32_LANES; lane++) {
        value[lane] = sqrtf(value[lane]);
    }
    return value;
#endif
}

/* Bit i tells whether lane i is set. */
static inline unsigned f32x_bits(f32x_mask mask) {
#if defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps((f32x)mask);
#elif defined(__SSE2__)
    return (unsigned)_mm_movemask_ps((f32x)mask);
#else
    mask &= (f32x_mask){1, 2, 4, 8};
    return (unsigned)(mask[0] | mask[1] | mask[2] | mask[3]);
#endif
}

#define F32_ALL_BITS ((1u << F32_LANES) - 1)

#endif
