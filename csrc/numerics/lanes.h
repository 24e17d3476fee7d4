/* `lanes`: one double from each of several envs, with C's operators. All that depends on the
 * instruction set is in this file, and every operation gives a lane the bits that a scalar gets.
 * WIDE_LANES, here and in lanes_f32.h, asks for AVX-512's 512 bits. */
#ifndef SHMVEC_NUMERICS_LANES_H
#define SHMVEC_NUMERICS_LANES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(WIDE_LANES)
#include <immintrin.h>
#define LANE_COUNT 8
#define EACH_LANE(value)                                                                           \
    {value(0), value(1), value(2), value(3), value(4), value(5), value(6), value(7)}
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANE_COUNT 4
#define EACH_LANE(value) {value(0), value(1), value(2), value(3)}
#else
#define LANE_COUNT 2
#define EACH_LANE(value) {value(0), value(1)}
#endif

#define LANES_INLINE static inline __attribute__((always_inline))

typedef double lanes __attribute__((vector_size(8 * LANE_COUNT)));
typedef float narrow_lanes __attribute__((vector_size(4 * LANE_COUNT)));
/* What a comparison gives: all bits set in the lanes where it holds. */
typedef int64_t lane_mask __attribute__((vector_size(8 * LANE_COUNT)));

#define ALL_LANES (~(lane_mask){0})
#define NO_LANES ((lane_mask){0})

#define PI 0x1.921fb54442d18p+1

LANES_INLINE lanes lanes_of(double value) {
    return value - (lanes){0}; /* unlike a sum, this keeps the sign of a zero */
}

LANES_INLINE lanes lanes_select(lane_mask mask, lanes yes, lanes no) {
#if LANE_COUNT == 4
    return _mm256_blendv_pd(no, yes, (lanes)mask);
#else
    return (lanes)((mask & (lane_mask)yes) | (~mask & (lane_mask)no));
#endif
}

/* `value` where the mask is set, and 0 elsewhere. */
LANES_INLINE lanes lanes_where(lane_mask mask, lanes value) {
    return (lanes)(mask & (lane_mask)value);
}

/* 0 where the mask is set, and `value` elsewhere. */
LANES_INLINE lanes lanes_unless(lane_mask mask, lanes value) {
    return lanes_where(~mask, value);
}

/* Bit k tells whether lane k is set. */
LANES_INLINE uint64_t lanes_bits(lane_mask mask) {
#if defined(WIDE_LANES)
    return _mm512_movepi64_mask((__m512i)mask);
#elif defined(__AVX2__)
    return (unsigned)_mm256_movemask_pd((lanes)mask);
#else
    return (uint64_t)((mask[0] & 1) | (mask[1] & 2));
#endif
}

LANES_INLINE lanes lanes_abs(lanes x) {
    return (lanes)((lane_mask)x & INT64_MAX);
}

LANES_INLINE lanes lanes_sqrt(lanes x) {
#if defined(WIDE_LANES)
    return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
    return _mm256_sqrt_pd(x);
#else
    return (lanes){__builtin_sqrt(x[0]), __builtin_sqrt(x[1])};
#endif
}

/* Negates x in the lanes where the top bit of `sign` is set. */
LANES_INLINE lanes lanes_flip(lanes x, lane_mask sign) {
    return (lanes)((lane_mask)x ^ (sign & INT64_MIN));
}

/* Python's max(x, bound) and min(x, bound): x stays on a tie, or if either is NaN. */
LANES_INLINE lanes lanes_max(lanes x, lanes bound) {
#if defined(WIDE_LANES)
    return _mm512_max_pd(bound, x);
#elif defined(__AVX2__)
    return _mm256_max_pd(bound, x);
#else
    return lanes_select(bound > x, bound, x);
#endif
}

LANES_INLINE lanes lanes_min(lanes x, lanes bound) {
#if defined(WIDE_LANES)
    return _mm512_min_pd(bound, x);
#elif defined(__AVX2__)
    return _mm256_min_pd(bound, x);
#else
    return lanes_select(bound < x, bound, x);
#endif
}

/* numpy.clip: a NaN bound gives NaN. */
LANES_INLINE lanes lanes_clip(lanes x, lanes low, lanes high) {
    lane_mask undefined = (low != low) | (high != high);
    return (lanes)((lane_mask)lanes_min(lanes_max(x, low), high) | undefined);
}

LANES_INLINE narrow_lanes lanes_narrow(lanes x) {
    return __builtin_convertvector(x, narrow_lanes);
}

/* The nearest float32, as a double. */
LANES_INLINE lanes lanes_round_float32(lanes x) {
#if defined(WIDE_LANES)
    return _mm512_cvtps_pd(_mm512_cvtpd_ps(x));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm256_cvtpd_ps(x));
#else
    return __builtin_convertvector(lanes_narrow(x), lanes);
#endif
}

/* a * b + c with one rounding, on processors that have the instruction. */
#if defined(WIDE_LANES)
#define LANES_HAVE_FMA 1
LANES_INLINE lanes lanes_fma(lanes a, lanes b, lanes c) {
    return _mm512_fmadd_pd(a, b, c);
}
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES_HAVE_FMA 1
LANES_INLINE lanes lanes_fma(lanes a, lanes b, lanes c) {
    return _mm256_fmadd_pd(a, b, c);
}
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES_HAVE_FMA 1
LANES_INLINE lanes lanes_fma(lanes a, lanes b, lanes c) {
    return (lanes)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}
#else
#define LANES_HAVE_FMA 0
#endif

/* Between lanes and memory. `first` belongs to lane 0, and the others follow `stride` bytes apart.
 */

#define LANE_AT_(type, k) (*(type *)((char *)first + (size_t)(k) * stride))

LANES_INLINE lanes lanes_load(const double *first, size_t stride) {
#define VALUE_(k) LANE_AT_(const double, k)
    return (lanes)EACH_LANE(VALUE_);
#undef VALUE_
}

LANES_INLINE lane_mask lanes_load_flags(const bool *first, size_t stride) {
#define VALUE_(k) -(int64_t)LANE_AT_(const bool, k)
    return (lane_mask)EACH_LANE(VALUE_);
#undef VALUE_
}

LANES_INLINE void lanes_store_bools(bool *first, size_t stride, lane_mask mask) {
    bool known = __builtin_constant_p(mask[0]); /* the compiler cannot fold lanes_bits */
    for (int k = 0; k < LANE_COUNT; k++) {
        LANE_AT_(bool, k) = known ? mask[k] != 0 : lanes_bits(mask) >> k & 1;
    }
}

/* Where a char array, at least as long as `text`, equals it. */
LANES_INLINE lane_mask lanes_match_text(const char *first, size_t stride, const char *text) {
#define VALUE_(k) -(int64_t)(memcmp(&LANE_AT_(const char, k), text, strlen(text) + 1) == 0)
    return (lane_mask)EACH_LANE(VALUE_);
#undef VALUE_
}

/* Consecutive integers. */
LANES_INLINE lanes lanes_load_int32(const int32_t *first) {
#if defined(WIDE_LANES)
    return _mm512_cvtepi32_pd(_mm256_loadu_si256((const __m256i *)first));
#elif defined(__AVX2__)
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)first));
#else
    return (lanes){first[0], first[1]};
#endif
}

/* Two neighbouring doubles from each lane's own address. */
LANES_INLINE void lanes_gather_pair(const double *const at[LANE_COUNT], lanes *a, lanes *b) {
#if defined(WIDE_LANES)
    lanes even = _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu2_m128d(at[2], at[0])),
                                    _mm256_loadu2_m128d(at[6], at[4]), 1);
    lanes odd = _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu2_m128d(at[3], at[1])),
                                   _mm256_loadu2_m128d(at[7], at[5]), 1);
    *a = _mm512_unpacklo_pd(even, odd);
    *b = _mm512_unpackhi_pd(even, odd);
#elif defined(__AVX2__)
    lanes even = _mm256_loadu2_m128d(at[2], at[0]), odd = _mm256_loadu2_m128d(at[3], at[1]);
    *a = _mm256_unpacklo_pd(even, odd);
    *b = _mm256_unpackhi_pd(even, odd);
#else
    *a = (lanes){at[0][0], at[1][0]};
    *b = (lanes){at[0][1], at[1][1]};
#endif
}

/* Two neighbouring doubles of each lane's struct. */
LANES_INLINE void lanes_load_pair(const void *first, size_t stride, lanes *a, lanes *b) {
#define ADDRESS_(k) &LANE_AT_(const double, k)
    lanes_gather_pair((const double *[])EACH_LANE(ADDRESS_), a, b);
#undef ADDRESS_
}

LANES_INLINE void lanes_store_pair(void *first, size_t stride, lanes a, lanes b) {
#if defined(WIDE_LANES)
    lanes pairs[] = {_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b)};
    for (int k = 0; k < 2; k++) {
        _mm_storeu_pd(&LANE_AT_(double, k), _mm512_castpd512_pd128(pairs[k]));
        _mm_storeu_pd(&LANE_AT_(double, k + 2), _mm512_extractf64x2_pd(pairs[k], 1));
        _mm_storeu_pd(&LANE_AT_(double, k + 4), _mm512_extractf64x2_pd(pairs[k], 2));
        _mm_storeu_pd(&LANE_AT_(double, k + 6), _mm512_extractf64x2_pd(pairs[k], 3));
    }
#elif defined(__AVX2__)
    _mm256_storeu2_m128d(&LANE_AT_(double, 2), &LANE_AT_(double, 0), _mm256_unpacklo_pd(a, b));
    _mm256_storeu2_m128d(&LANE_AT_(double, 3), &LANE_AT_(double, 1), _mm256_unpackhi_pd(a, b));
#else
    for (int k = 0; k < LANE_COUNT; k++) {
        memcpy(&LANE_AT_(char, k), (double[]){a[k], b[k]}, 2 * sizeof(double));
    }
#endif
}

/* One, two or four neighbouring floats of each lane's struct. */
LANES_INLINE void lanes_store_float(float *first, size_t stride, lanes a) {
    narrow_lanes narrow = lanes_narrow(a);
    for (int k = 0; k < LANE_COUNT; k++) {
        LANE_AT_(float, k) = narrow[k];
    }
}

LANES_INLINE void lanes_store_floats2(float *first, size_t stride, lanes a, lanes b) {
#if defined(WIDE_LANES)
    __m256 pairs[] = {_mm256_unpacklo_ps(lanes_narrow(a), lanes_narrow(b)),
                      _mm256_unpackhi_ps(lanes_narrow(a), lanes_narrow(b))};
    for (int k = 0; k < 2; k++) {
        __m128 low = _mm256_castps256_ps128(pairs[k]), high = _mm256_extractf128_ps(pairs[k], 1);
        memcpy(&LANE_AT_(char, 2 * k), &low, 8);
        memcpy(&LANE_AT_(char, 2 * k + 1), (char *)&low + 8, 8);
        memcpy(&LANE_AT_(char, 2 * k + 4), &high, 8);
        memcpy(&LANE_AT_(char, 2 * k + 5), (char *)&high + 8, 8);
    }
#elif defined(__AVX2__)
    __m128 low = _mm_unpacklo_ps(lanes_narrow(a), lanes_narrow(b));
    __m128 high = _mm_unpackhi_ps(lanes_narrow(a), lanes_narrow(b));
    memcpy(&LANE_AT_(char, 0), &low, 8);
    memcpy(&LANE_AT_(char, 1), (char *)&low + 8, 8);
    memcpy(&LANE_AT_(char, 2), &high, 8);
    memcpy(&LANE_AT_(char, 3), (char *)&high + 8, 8);
#else
    lanes_store_float(first, stride, a);
    lanes_store_float(first + 1, stride, b);
#endif
}

LANES_INLINE void lanes_store_floats4(float *first, size_t stride, lanes a, lanes b, lanes c,
                                      lanes d) {
#if defined(WIDE_LANES)
    __m256 ab01 = _mm256_unpacklo_ps(lanes_narrow(a), lanes_narrow(b));
    __m256 ab23 = _mm256_unpackhi_ps(lanes_narrow(a), lanes_narrow(b));
    __m256 cd01 = _mm256_unpacklo_ps(lanes_narrow(c), lanes_narrow(d));
    __m256 cd23 = _mm256_unpackhi_ps(lanes_narrow(c), lanes_narrow(d));
    __m256 rows[] = {_mm256_shuffle_ps(ab01, cd01, 0x44), _mm256_shuffle_ps(ab01, cd01, 0xee),
                     _mm256_shuffle_ps(ab23, cd23, 0x44), _mm256_shuffle_ps(ab23, cd23, 0xee)};
    for (int k = 0; k < 4; k++) {
        _mm256_storeu2_m128(&LANE_AT_(float, k + 4), &LANE_AT_(float, k), rows[k]);
    }
#elif defined(__AVX2__)
    __m128 rows[] = {lanes_narrow(a), lanes_narrow(b), lanes_narrow(c), lanes_narrow(d)};
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    for (int k = 0; k < LANE_COUNT; k++) {
        _mm_storeu_ps(&LANE_AT_(float, k), rows[k]);
    }
#else
    lanes_store_floats2(first, stride, a, b);
    lanes_store_floats2(first + 2, stride, c, d);
#endif
}

/* Four neighbouring doubles of each lane's struct, and again as floats of another struct. The two
 * share one transposition. */
LANES_INLINE void lanes_store4_twice(void *first, size_t stride, float *floats,
                                     size_t floats_stride, lanes a, lanes b, lanes c, lanes d) {
#if defined(WIDE_LANES)
    lanes ab_even = _mm512_unpacklo_pd(a, b), ab_odd = _mm512_unpackhi_pd(a, b);
    lanes cd_even = _mm512_unpacklo_pd(c, d), cd_odd = _mm512_unpackhi_pd(c, d);
    const __m512i low = {0, 1, 8, 9, 4, 5, 12, 13}, high = {2, 3, 10, 11, 6, 7, 14, 15};
    lanes rows[] = {
        /* those of lanes k and k + 4 */
        _mm512_permutex2var_pd(ab_even, low, cd_even),
        _mm512_permutex2var_pd(ab_odd, low, cd_odd),
        _mm512_permutex2var_pd(ab_even, high, cd_even),
        _mm512_permutex2var_pd(ab_odd, high, cd_odd),
    };
    for (size_t k = 0; k < 4; k++) {
        _mm256_storeu_pd(&LANE_AT_(double, k), _mm512_castpd512_pd256(rows[k]));
        _mm256_storeu_pd(&LANE_AT_(double, k + 4), _mm512_extractf64x4_pd(rows[k], 1));
        _mm256_storeu2_m128((float *)((char *)floats + (k + 4) * floats_stride),
                            (float *)((char *)floats + k * floats_stride), lanes_narrow(rows[k]));
    }
#elif defined(__AVX2__)
    lanes ab_even = _mm256_unpacklo_pd(a, b), ab_odd = _mm256_unpackhi_pd(a, b);
    lanes cd_even = _mm256_unpacklo_pd(c, d), cd_odd = _mm256_unpackhi_pd(c, d);
    lanes rows[] = {
        _mm256_insertf128_pd(ab_even, _mm256_castpd256_pd128(cd_even), 1),
        _mm256_insertf128_pd(ab_odd, _mm256_castpd256_pd128(cd_odd), 1),
        _mm256_permute2f128_pd(ab_even, cd_even, 0x31),
        _mm256_permute2f128_pd(ab_odd, cd_odd, 0x31),
    };
    for (size_t k = 0; k < LANE_COUNT; k++) {
        _mm256_storeu_pd(&LANE_AT_(double, k), rows[k]);
        _mm_storeu_ps((float *)((char *)floats + k * floats_stride), lanes_narrow(rows[k]));
    }
#else
    lanes_store_pair(first, stride, a, b);
    lanes_store_pair((double *)first + 2, stride, c, d);
    lanes_store_floats4(floats, floats_stride, a, b, c, d);
#endif
}

/* Consecutive doubles. */
LANES_INLINE void lanes_store(double *first, lanes x) {
    memcpy(first, &x, sizeof x);
}

/* Consecutive bytes, as 0 or 1. */
LANES_INLINE void lanes_store_flags(uint8_t *first, lane_mask mask) {
#if defined(WIDE_LANES)
    _mm_storel_epi64((__m128i *)first, _mm_maskz_set1_epi8((__mmask16)lanes_bits(mask), 1));
#elif defined(__AVX2__)
    uint32_t bytes = (uint32_t)_mm256_movemask_epi8((__m256i)mask);
    bytes &= 0x01010101;
    memcpy(first, &bytes, sizeof bytes);
#else
    first[0] = (uint8_t)(mask[0] & 1);
    first[1] = (uint8_t)(mask[1] & 1);
#endif
}

#endif
