/* Pixels in SIMD lanes. A lane holds red, green, blue and a zero byte, in the order of memory. */
#ifndef SHMVEC_RASTER_PIXELS_H
#define SHMVEC_RASTER_PIXELS_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#define PIXEL_LANES 8
#elif defined(__SSE2__)
#include <emmintrin.h>
#define PIXEL_LANES 4
#else
#define PIXEL_LANES 4
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "red must be a lane's first byte");

/* One integer per lane: a pixel, a coordinate, or a comparison's mask. */
typedef int32_t pixels __attribute__((vector_size(4 * PIXEL_LANES), may_alias));
typedef uint32_t pixel_words __attribute__((vector_size(4 * PIXEL_LANES)));
typedef uint16_t pixel_halves __attribute__((vector_size(4 * PIXEL_LANES)));
typedef uint8_t pixel_bytes __attribute__((vector_size(4 * PIXEL_LANES)));

/* Pixels with 16 bits a channel, which leaves room for sums and products. */
typedef struct wide_pixels {
    pixel_halves red_blue, green;
} wide_pixels;

static inline pixels pixels_all(int32_t value) {
    return value + (pixels){0};
}

static inline pixel_halves pixel_halves_all(int32_t value) {
    return (uint16_t)value + (pixel_halves){0};
}

/* From 0xRRGGBB. */
static inline pixels pixels_of_color(uint32_t color) {
    return pixels_all((int32_t)(__builtin_bswap32(color) >> 8));
}

/* 0, 1, 2... */
static inline pixels pixels_index(void) {
#if PIXEL_LANES == 8
    return (pixels){0, 1, 2, 3, 4, 5, 6, 7};
#else
    return (pixels){0, 1, 2, 3};
#endif
}

static inline pixels pixels_select(pixels mask, pixels yes, pixels no) {
#if defined(__AVX2__)
    return (pixels)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
#else
    return (mask & yes) | (~mask & no);
#endif
}

static inline pixels pixels_min(pixels a, pixels b) {
#if defined(__AVX2__)
    return (pixels)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
    return pixels_select(a < b, a, b);
#endif
}

static inline pixels pixels_max(pixels a, pixels b) {
#if defined(__AVX2__)
    return (pixels)_mm256_max_epi32((__m256i)a, (__m256i)b);
#else
    return pixels_select(a > b, a, b);
#endif
}

/* The smallest of the lanes. */
static inline int32_t pixels_least(pixels values) {
#if defined(__AVX2__)
    __m128i half = _mm_min_epi32(_mm256_castsi256_si128((__m256i)values),
                                 _mm256_extracti128_si256((__m256i)values, 1));
    half = _mm_min_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
#else
    int32_t least = values[0];
    for (int lane = 1; lane < PIXEL_LANES; lane++) {
        least = values[lane] < least ? values[lane] : least;
    }
    return least;
#endif
}

static inline bool pixels_any(pixels mask) {
#if defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask) != 0;
#elif defined(__SSE2__)
    return _mm_movemask_ps((__m128)mask) != 0;
#else
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

/* a * b >> 16 */
static inline pixel_halves pixel_halves_scale(pixel_halves a, pixel_halves b) {
#if defined(__AVX2__)
    return (pixel_halves)_mm256_mulhi_epu16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (pixel_halves)_mm_mulhi_epu16((__m128i)a, (__m128i)b);
#else
    for (int i = 0; i < 2 * PIXEL_LANES; i++) {
        a[i] = (uint16_t)((uint32_t)a[i] * b[i] >> 16);
    }
    return a;
#endif
}

/* a - b, or zero if that is negative. */
static inline pixel_halves pixel_halves_excess(pixel_halves a, pixel_halves b) {
#if defined(__AVX2__)
    return (pixel_halves)_mm256_subs_epu16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (pixel_halves)_mm_subs_epu16((__m128i)a, (__m128i)b);
#else
    return (a - b) & (pixel_halves)(a > b);
#endif
}

static inline pixel_halves pixel_halves_min(pixel_halves a, pixel_halves b) {
#if defined(__AVX2__)
    return (pixel_halves)_mm256_min_epu16((__m256i)a, (__m256i)b);
#else
    return a - pixel_halves_excess(a, b);
#endif
}

/* From a byte of brightness for each lane. */
static inline pixels pixels_of_greys(const uint8_t *greys) {
#if defined(__AVX2__)
    pixels grey = (pixels)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)greys));
#else
    pixels grey = {greys[0], greys[1], greys[2], greys[3]};
#endif
    return grey | grey << 8 | grey << 16;
}

static inline wide_pixels pixels_widen(pixels narrow) {
    return (wide_pixels){(pixel_halves)narrow & 0xff, (pixel_halves)narrow >> 8};
}

/* Each channel must be below 256. */
static inline pixels pixels_narrow(wide_pixels wide) {
    return (pixels)(wide.red_blue | wide.green << 8);
}

static inline wide_pixels wide_pixels_add(wide_pixels a, wide_pixels b) {
    return (wide_pixels){a.red_blue + b.red_blue, a.green + b.green};
}

#endif
