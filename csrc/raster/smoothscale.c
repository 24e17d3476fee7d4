#include "smoothscale.h"

#include <string.h>

enum { AT_ONCE = RASTER_SHRINK_PADDING / PIXEL_LANES }; /* vectors */

/* Turns PIXEL_LANES columns into as many rows, which land `stride` apart. */
static inline void transpose(const pixels *columns, pixels *rows, int stride) {
#if defined(__AVX2__)
    const __m128i *halves = (const __m128i *)columns;
    for (int half = 0; half < 2; half++) {
        __m256i in[4];
        for (int i = 0; i < 4; i++) {
            in[i] = _mm256_set_m128i(halves[2 * (i + 4) + half], halves[2 * i + half]);
        }
        __m256i low01 = _mm256_unpacklo_epi32(in[0], in[1]);
        __m256i low23 = _mm256_unpacklo_epi32(in[2], in[3]);
        __m256i high01 = _mm256_unpackhi_epi32(in[0], in[1]);
        __m256i high23 = _mm256_unpackhi_epi32(in[2], in[3]);
        rows[(4 * half + 0) * stride] = (pixels)_mm256_unpacklo_epi64(low01, low23);
        rows[(4 * half + 1) * stride] = (pixels)_mm256_unpackhi_epi64(low01, low23);
        rows[(4 * half + 2) * stride] = (pixels)_mm256_unpacklo_epi64(high01, high23);
        rows[(4 * half + 3) * stride] = (pixels)_mm256_unpackhi_epi64(high01, high23);
    }
#else
    for (int y = 0; y < PIXEL_LANES; y++) {
        rows[y * stride] = (pixels){columns[0][y], columns[1][y], columns[2][y], columns[3][y]};
    }
#endif
}

static void emit_row(raster_shrinker *shrinker, const pixels *row) {
    uint8_t *output = shrinker->output + shrinker->rows_out++ * shrinker->stride;
    const uint8_t *bytes = (const uint8_t *)row;
    int32_t x = 0, width = shrinker->width;
#if defined(__AVX2__)
    const __m128i squeeze = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
    for (; x + 6 <= width; x += 4) { /* a store runs into the two pixels that follow */
        _mm_storeu_si128((__m128i *)(output + 3 * x),
                         _mm_shuffle_epi8(_mm_load_si128((const __m128i *)row + x / 4), squeeze));
    }
#endif
    for (; x + 1 < width; x++) {
        memcpy(output + 3 * x, bytes + 4 * x, 4);
    }
    memcpy(output + 3 * x, bytes + 4 * x, 3);
}

static inline int vectors_in_row(const raster_shrinker *shrinker) {
    return (shrinker->width + RASTER_SHRINK_PADDING - 1) / RASTER_SHRINK_PADDING * AT_ONCE;
}

/* Adds rows that lie wholly in the current cell. */
static inline void add_rows(raster_shrinker *shrinker, const pixels *rows, int count) {
    for (int i = 0, vectors = vectors_in_row(shrinker); i < vectors; i += AT_ONCE) {
        /* Green is summed into the same halves as red, and taken out at the end. */
        pixel_halves mixed[AT_ONCE] = {0}, green[AT_ONCE] = {0};
        for (int y = 0; y < count; y++) {
            for (int k = 0; k < AT_ONCE; k++) {
                pixel_halves source = (pixel_halves)rows[y * vectors + i + k];
                mixed[k] += source;
                green[k] += source >> 8;
            }
        }
        for (int k = 0; k < AT_ONCE; k++) {
            shrinker->sums[i + k].red_blue += mixed[k] - (green[k] << 8);
            shrinker->sums[i + k].green += green[k];
        }
    }
}

/* `row` is the last of the current cell. What is left of it opens the next one. */
static void close_cell(raster_shrinker *shrinker, pixels *row, int32_t weight) {
    const raster_ratio down = shrinker->down;
    if (down.pitch != RASTER_WHOLE_PIXEL) {
        for (int i = 0, vectors = vectors_in_row(shrinker); i < vectors; i++) {
            wide_pixels sum = wide_pixels_add(shrinker->sums[i], raster_weigh(row[i], weight));
            shrinker->sums[i] = raster_weigh(row[i], RASTER_WHOLE_PIXEL - weight);
            row[i] = raster_mean(sum, down);
        }
    }
    emit_row(shrinker, row);
}

void raster_shrink_begin(raster_shrinker *shrinker, int32_t source_width, int32_t source_height,
                         uint8_t *output, ptrdiff_t stride, int32_t width, int32_t height) {
    shrinker->output = output;
    shrinker->stride = stride;
    shrinker->width = width;
    shrinker->height = height;
    shrinker->across = raster_ratio_of(source_width, width);
    shrinker->down = raster_ratio_of(source_height, height);
    shrinker->rows_in = shrinker->rows_out = 0;
    memset(shrinker->sums, 0, (size_t)vectors_in_row(shrinker) * sizeof(wide_pixels));
}

void raster_shrink_narrow_band(raster_shrinker *shrinker, const pixels *narrow) {
    pixels rows[RASTER_MAX_SHRUNK_WIDTH];
    const int vectors = vectors_in_row(shrinker);
    for (int i = 0; i < vectors; i++) {
        transpose(narrow + i * PIXEL_LANES, rows + i, vectors);
    }
    for (int y = 0; y < PIXEL_LANES && shrinker->rows_out < shrinker->height; y++) {
        raster_cell cell = raster_cell_at(shrinker->down, shrinker->rows_out);
        int end = cell.last - shrinker->rows_in < PIXEL_LANES ? cell.last - shrinker->rows_in
                                                              : PIXEL_LANES;
        add_rows(shrinker, rows + y * vectors, end - y);
        y = end;
        if (y < PIXEL_LANES) {
            close_cell(shrinker, rows + y * vectors, cell.last_weight);
        }
    }
    shrinker->rows_in += PIXEL_LANES;
}

void raster_shrink_band(raster_shrinker *shrinker, const pixels *band) {
    pixels narrow[RASTER_MAX_SHRUNK_WIDTH];
    for (int32_t x = 0; x < vectors_in_row(shrinker) * PIXEL_LANES; x++) {
        narrow[x] =
            x < shrinker->width ? raster_shrink_cell(band, shrinker->across, x) : pixels_all(0);
    }
    raster_shrink_narrow_band(shrinker, narrow);
}
