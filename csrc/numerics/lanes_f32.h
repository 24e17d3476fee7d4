/* float32 in SIMD lanes. C's operators work on f32x, and each lane rounds as a scalar would, so a
 * result depends neither on the number of lanes nor on the neighbours. */
#ifndef SHMVEC_NUMERICS_LANES_F32_H
#define SHMVEC_NUMERICS_LANES_F32_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(WIDE_LANES)
#include <immintrin.h>
#define F32_LANES 16
#elif defined(__AVX2__)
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
#if F32_LANES == 8
    return _mm256_blendv_ps(no, yes, (f32x)mask);
#else
    return (f32x)((mask & (f32x_mask)yes) | (~mask & (f32x_mask)no));
#endif
}

/* a < b ? a : b */
static inline f32x f32x_min(f32x a, f32x b) {
#if defined(WIDE_LANES)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#elif defined(__SSE2__)
    return _mm_min_ps(a, b);
#else
    return f32x_select(a < b, a, b);
#endif
}

/* a > b ? a : b */
static inline f32x f32x_max(f32x a, f32x b) {
#if defined(WIDE_LANES)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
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
#if defined(WIDE_LANES)
    return _mm512_sqrt_ps(value);
#elif defined(__AVX2__)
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
#if defined(WIDE_LANES)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps((f32x)mask);
#elif defined(__SSE2__)
    return (unsigned)_mm_movemask_ps((f32x)mask);
#else
    mask &= (f32x_mask){1, 2, 4, 8};
    return (unsigned)(mask[0] | mask[1] | mask[2] | mask[3]);
#endif
}

#define F32_ALL_BITS ((1u << F32_LANES) - 1)

/* Between lanes and memory, where each lane has a row of its own. */

typedef struct f32x_rows {
    const void *of[F32_LANES];
} f32x_rows;

/* Four floats that are neighbours in each row. */
typedef struct f32x_quad {
    f32x a, b, c, d;
} f32x_quad;

/* From `offset` bytes into the rows. */
static inline __attribute__((always_inline)) f32x_quad f32x_gather(const f32x_rows *rows,
                                                                   size_t offset) {
#define ROW_(lane) ((const float *)((const char *)rows->of[lane] + offset))
#if defined(WIDE_LANES)
    f32x in[4];
    for (int i = 0; i < 4; i++) {
        in[i] = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu2_m128(ROW_(i + 4), ROW_(i))),
                                   _mm256_loadu2_m128(ROW_(i + 12), ROW_(i + 8)), 1);
    }
    f32x ab01 = _mm512_unpacklo_ps(in[0], in[1]), cd01 = _mm512_unpackhi_ps(in[0], in[1]);
    f32x ab23 = _mm512_unpacklo_ps(in[2], in[3]), cd23 = _mm512_unpackhi_ps(in[2], in[3]);
    return (f32x_quad){_mm512_shuffle_ps(ab01, ab23, 0x44), _mm512_shuffle_ps(ab01, ab23, 0xee),
                       _mm512_shuffle_ps(cd01, cd23, 0x44), _mm512_shuffle_ps(cd01, cd23, 0xee)};
#elif defined(__AVX2__)
    f32x in[4];
    for (int i = 0; i < 4; i++) {
        in[i] = _mm256_loadu2_m128(ROW_(i + 4), ROW_(i));
    }
    f32x ab01 = _mm256_unpacklo_ps(in[0], in[1]), cd01 = _mm256_unpackhi_ps(in[0], in[1]);
    f32x ab23 = _mm256_unpacklo_ps(in[2], in[3]), cd23 = _mm256_unpackhi_ps(in[2], in[3]);
    return (f32x_quad){_mm256_shuffle_ps(ab01, ab23, 0x44), _mm256_shuffle_ps(ab01, ab23, 0xee),
                       _mm256_shuffle_ps(cd01, cd23, 0x44), _mm256_shuffle_ps(cd01, cd23, 0xee)};
#else
    f32x in[4];
    for (int i = 0; i < 4; i++) {
        memcpy(&in[i], ROW_(i), sizeof in[i]);
    }
#define COLUMN_(k)                                                                                 \
    {                                                                                              \
        in[0][k], in[1][k], in[2][k], in[3][k]                                                     \
    }
    return (f32x_quad){COLUMN_(0), COLUMN_(1), COLUMN_(2), COLUMN_(3)};
#undef COLUMN_
#endif
#undef ROW_
}

#endif
