/* Turns a picture's colour numbers into shades or into red, green and blue. */
#ifndef SHMVEC_PALETTE_H
#define SHMVEC_PALETTE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>

/* A plane for each of the `channels`, of 32 pixels. So few neighbours have few colours between
 * them, and each turn paints all that have one. */
static inline __attribute__((always_inline)) void
shmvec_paint_planes_(__m256i *planes, int channels, const uint8_t *colors, const uint8_t *table) {
    const __m256i all = _mm256_loadu_si256((const __m256i *)colors);
    for (int channel = 0; channel < channels; channel++) {
        planes[channel] = _mm256_set1_epi8((char)table[colors[0] * channels + channel]);
    }
    __m256i alike = _mm256_cmpeq_epi8(all, _mm256_set1_epi8((char)colors[0]));
    for (uint32_t left = UINT32_MAX; (left &= ~(uint32_t)_mm256_movemask_epi8(alike));) {
        const uint8_t color = colors[__builtin_ctz(left)];
        alike = _mm256_cmpeq_epi8(all, _mm256_set1_epi8((char)color));
        for (int channel = 0; channel < channels; channel++) {
            const __m256i shade = _mm256_set1_epi8((char)table[color * channels + channel]);
            planes[channel] = _mm256_blendv_epi8(planes[channel], shade, alike);
        }
    }
}

/* The `third` 16 of the 48 bytes that 16 pixels make, in each half of the vector. */
static inline __attribute__((always_inline)) __m256i shmvec_interleave_(const __m256i *planes,
                                                                        int third) {
#define SHMVEC_FROM_(channel, byte)                                                                \
    (char)((third * 16 + (byte)) % 3 == (channel) ? (third * 16 + (byte)) / 3 : -1)
#define SHMVEC_FOUR_(channel, byte)                                                                \
    SHMVEC_FROM_(channel, byte), SHMVEC_FROM_(channel, byte + 1), SHMVEC_FROM_(channel, byte + 2), \
        SHMVEC_FROM_(channel, byte + 3)
#define SHMVEC_HALF_(channel)                                                                      \
    SHMVEC_FOUR_(channel, 0), SHMVEC_FOUR_(channel, 4), SHMVEC_FOUR_(channel, 8),                  \
        SHMVEC_FOUR_(channel, 12)
#define SHMVEC_SPREAD_(channel)                                                                    \
    _mm256_shuffle_epi8(planes[channel],                                                           \
                        _mm256_setr_epi8(SHMVEC_HALF_(channel), SHMVEC_HALF_(channel)))
    return SHMVEC_SPREAD_(0) | SHMVEC_SPREAD_(1) | SHMVEC_SPREAD_(2);
#undef SHMVEC_FROM_
#undef SHMVEC_FOUR_
#undef SHMVEC_HALF_
#undef SHMVEC_SPREAD_
}
#endif

/* out[i] = table[colors[i]] */
static inline void shmvec_look_up(uint8_t *restrict out, const uint8_t *colors, size_t count,
                                  const uint8_t *table) {
    size_t i = 0;
#ifdef __AVX2__
    for (; i + 32 <= count; i += 32) {
        __m256i plane;
        shmvec_paint_planes_(&plane, 1, colors + i, table);
        _mm256_storeu_si256((__m256i *)(out + i), plane);
    }
#endif
    for (; i < count; i++) {
        out[i] = table[colors[i]];
    }
}

/* The same, where an entry of the table and a pixel of `out` are three bytes. */
static inline void shmvec_look_up_triples(uint8_t *restrict out, const uint8_t *colors,
                                          size_t count, const uint8_t *table) {
    size_t i = 0;
#ifdef __AVX2__
    for (; i + 32 <= count; i += 32) {
        __m256i planes[3], *to = (__m256i *)(out + 3 * i);
        shmvec_paint_planes_(planes, 3, colors + i, table);
        const __m256i first = shmvec_interleave_(planes, 0), second = shmvec_interleave_(planes, 1),
                      third = shmvec_interleave_(planes, 2);
        _mm256_storeu_si256(to, _mm256_permute2x128_si256(first, second, 0x20));
        _mm256_storeu_si256(to + 1, _mm256_permute2x128_si256(third, first, 0x30));
        _mm256_storeu_si256(to + 2, _mm256_permute2x128_si256(second, third, 0x31));
    }
#endif
    for (; i < count; i++) {
        memcpy(out + 3 * i, table + 3 * colors[i], 3);
    }
}

#endif
