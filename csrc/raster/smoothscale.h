/* Shrinks a picture as pygame-ce's transform.smoothscale does with its SSE2 and NEON back ends.
 *
 * An output pixel is the mean of a cell of source pixels, of which the first and the last lie only
 * partly in it. Rows are shrunk first, then columns, and each product is rounded down. The source
 * arrives in bands of PIXEL_LANES rows, from the top, so the whole of it never has to exist. A band
 * is an array of columns, with a row in each lane. */
#ifndef SHMVEC_RASTER_SMOOTHSCALE_H
#define SHMVEC_RASTER_SMOOTHSCALE_H

#include "pixels.h"

#include <stddef.h>

enum {
    RASTER_WHOLE_PIXEL = 1 << 14, /* positions and weights are fixed-point */
    RASTER_MAX_SHRUNK_WIDTH = 1024,
    RASTER_SHRINK_PADDING = 4 * PIXEL_LANES,
};

/* One axis of the scaling. */
typedef struct raster_ratio {
    int32_t pitch;   /* the size of a cell */
    int32_t inverse; /* 1 / pitch, in 65536ths */
} raster_ratio;

typedef struct raster_cell {
    int32_t first, last; /* source pixels; neighbouring cells share one */
    int32_t first_weight, last_weight;
} raster_cell;

typedef struct raster_shrinker {
    uint8_t *output; /* the next row: red, green and blue for each of `width` pixels */
    ptrdiff_t stride;
    int32_t width, height;
    raster_ratio across, down;
    int32_t rows_in, rows_out;
    wide_pixels sums[RASTER_MAX_SHRUNK_WIDTH / PIXEL_LANES]; /* of the output row in the making */
} raster_shrinker;

/* `to` is at most `from`, and at least a 256th of it. */
static inline raster_ratio raster_ratio_of(int32_t from, int32_t to) {
    int32_t pitch = RASTER_WHOLE_PIXEL * from / to;
    return (raster_ratio){pitch, (RASTER_WHOLE_PIXEL << 16) / pitch};
}

static inline raster_cell raster_cell_at(raster_ratio ratio, int32_t index) {
    int32_t start = index * ratio.pitch, end = start + ratio.pitch;
    int32_t first = start >> 14, last = (end - 1) >> 14;
    return (raster_cell){first, last, (first + 1) * RASTER_WHOLE_PIXEL - start,
                         end - last * RASTER_WHOLE_PIXEL};
}

static inline wide_pixels raster_weigh(pixels source, int32_t weight) {
    wide_pixels wide = pixels_widen(source);
    return (wide_pixels){pixel_halves_scale(wide.red_blue << 2, pixel_halves_all(weight)),
                         pixel_halves_scale(wide.green << 2, pixel_halves_all(weight))};
}

static inline pixels raster_mean(wide_pixels sum, raster_ratio ratio) {
    pixel_halves inverse = pixel_halves_all(ratio.inverse);
    return pixels_narrow((wide_pixels){pixel_halves_scale(sum.red_blue, inverse),
                                       pixel_halves_scale(sum.green, inverse)});
}

/* The column `index` of a band whose rows have been shrunk. Only that cell's columns are read. */
static inline pixels raster_shrink_cell(const pixels *band, raster_ratio across, int32_t index) {
    if (across.pitch == RASTER_WHOLE_PIXEL) {
        return band[index];
    }
    raster_cell cell = raster_cell_at(across, index);
    wide_pixels sum = wide_pixels_add(raster_weigh(band[cell.first], cell.first_weight),
                                      raster_weigh(band[cell.last], cell.last_weight));
    /* A cell has `fewest` whole pixels or one more. A fixed count spares a mispredicted branch. */
    const int32_t fewest = (across.pitch - 1) / RASTER_WHOLE_PIXEL - 1;
    pixels extra = band[cell.last - 1] & -(cell.last - cell.first - 1 > fewest);
    /* Green is summed into the same halves as red, and taken out at the end. */
    pixel_halves mixed = (pixel_halves)extra, green = mixed >> 8;
    for (int32_t i = 1; i <= fewest; i++) {
        mixed += (pixel_halves)band[cell.first + i];
        green += (pixel_halves)band[cell.first + i] >> 8;
    }
    sum = wide_pixels_add(sum, (wide_pixels){mixed - (green << 8), green});
    return raster_mean(sum, across);
}

void raster_shrink_begin(raster_shrinker *shrinker, int32_t source_width, int32_t source_height,
                         uint8_t *output, ptrdiff_t stride, int32_t width, int32_t height);

/* Takes the next band. Rows past the source's height are ignored. */
void raster_shrink_band(raster_shrinker *shrinker, const pixels *band);

/* Or takes it with its rows shrunk already. Column x is `narrow[x]`, as from raster_shrink_cell;
 * the array is padded to a multiple of RASTER_SHRINK_PADDING. */
void raster_shrink_narrow_band(raster_shrinker *shrinker, const pixels *narrow);

#endif
