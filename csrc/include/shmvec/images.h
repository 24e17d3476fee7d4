/* For translated code: OpenCV's conversion to gray and its resizing by area, of images of bytes. */
#ifndef SHMVEC_IMAGES_H
#define SHMVEC_IMAGES_H

#include "palette.h"

#define SHMVEC_GRAY_SHIFT 15

/* The three weights, of a pixel's three bytes, add up to 1 << SHMVEC_GRAY_SHIFT. */
static inline void shmvec_to_gray(uint8_t *restrict out, const uint8_t *image, size_t count,
                                  int32_t first, int32_t second, int32_t third) {
    const int32_t half = 1 << (SHMVEC_GRAY_SHIFT - 1);
    size_t i = 0;
#ifdef __AVX2__
    const __m256i pairs = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 1, -1, 3, -1, 4, -1, 6, -1, 7, -1, 9, -1, 10, -1));
    const __m256i thirds = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(2, -1, -1, -1, 5, -1, -1, -1, 8, -1, -1, -1, 11, -1, -1, -1));
    /* The last load of a turn reaches four bytes past its 32 pixels. */
    for (; i + 34 <= count; i += 32) {
        __m256i gray[4];
        for (int part = 0; part < 4; part++) {
            const uint8_t *at = image + 3 * (i + 4 * part);
            const __m256i bytes =
                _mm256_loadu2_m128i((const __m128i *)(at + 48), (const __m128i *)at);
            const __m256i sum = _mm256_add_epi32(
                _mm256_madd_epi16(_mm256_shuffle_epi8(bytes, pairs),
                                  _mm256_set1_epi32(second << 16 | first)),
                _mm256_madd_epi16(_mm256_shuffle_epi8(bytes, thirds), _mm256_set1_epi32(third)));
            gray[part] = _mm256_srli_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(half)),
                                           SHMVEC_GRAY_SHIFT);
        }
        _mm256_storeu_si256((__m256i *)(out + i),
                            _mm256_packus_epi16(_mm256_packs_epi32(gray[0], gray[1]),
                                                _mm256_packs_epi32(gray[2], gray[3])));
    }
#endif
    for (; i < count; i++) {
        const uint8_t *pixel = image + 3 * i;
        const int32_t sum = pixel[0] * first + pixel[1] * second + pixel[2] * third;
        out[i] = (uint8_t)((sum + half) >> SHMVEC_GRAY_SHIFT);
    }
}

#ifdef __AVX2__

#define SHMVEC_MOST_TAPS 8

/* A row of the result is made in strips of eight bytes. Each half of a strip takes its bytes from a
 * window of 16 in a row of the source. A tap is one term of a weighted sum. */
typedef struct shmvec_resizing {
    int rows, row_size, new_rows, new_row_size; /* sizes in bytes */
    int taps_across, taps_down;
    const int32_t *windows;      /* [strip][half]: where it begins */
    const int32_t *picks;        /* [strip][tap][8]: a byte of the window */
    const float *weights_across; /* [strip][tap][8] */
    const int32_t *sources;      /* [tap][new row]: a row */
    const float *weights_down;   /* [tap][new row] */
    float scale;
} shmvec_resizing;

/* Sums along each row first, and each sum from its first tap on, as OpenCV's rounding needs.
 * `sums` has room for 8 floats a row. */
static inline __attribute__((always_inline)) void shmvec_resize(uint8_t *restrict out,
                                                                const uint8_t *image,
                                                                float *restrict sums,
                                                                const shmvec_resizing how) {
    for (int strip = 0; strip * 8 < how.new_row_size; strip++) {
        __m256i picks[SHMVEC_MOST_TAPS];
        __m256 weights[SHMVEC_MOST_TAPS];
        for (int tap = 0; tap < how.taps_across; tap++) {
            const int at = (strip * how.taps_across + tap) * 8;
            /* A shuffle gives zero for the three upper bytes. */
            picks[tap] = _mm256_loadu_si256((const __m256i *)(how.picks + at)) |
                         _mm256_set1_epi32((int32_t)0xffffff00);
            weights[tap] = _mm256_loadu_ps(how.weights_across + at);
        }
        const uint8_t *low = image + how.windows[2 * strip];
        const uint8_t *high = image + how.windows[2 * strip + 1];
        for (int row = 0; row < how.rows; row++, low += how.row_size, high += how.row_size) {
            const __m256i bytes = _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
            __m256 sum = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, picks[0])) * weights[0];
#pragma GCC unroll 8
            for (int tap = 1; tap < how.taps_across; tap++) {
                sum += _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, picks[tap])) * weights[tap];
            }
            _mm256_storeu_ps(sums + row * 8, sum);
        }
        /* The last strip ends with the row, and may overlap the one before it. */
        uint8_t *to = out + (strip * 8 + 8 > how.new_row_size ? how.new_row_size - 8 : strip * 8);
        for (int row = 0; row < how.new_rows; row++, to += how.new_row_size) {
            __m256 sum = _mm256_loadu_ps(sums + how.sources[row] * 8) * how.weights_down[row];
#pragma GCC unroll 8
            for (int tap = 1; tap < how.taps_down; tap++) {
                const int at = tap * how.new_rows + row;
                sum += _mm256_loadu_ps(sums + how.sources[at] * 8) * how.weights_down[at];
            }
            const __m256i whole = _mm256_cvtps_epi32(sum * how.scale); /* rounds to even */
            const __m128i shorts =
                _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
            _mm_storel_epi64((__m128i *)to, _mm_packus_epi16(shorts, shorts));
        }
    }
}

#endif

#endif
