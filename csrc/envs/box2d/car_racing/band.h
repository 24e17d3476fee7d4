/* Paints a scene one band of rows at a time, with a row in each SIMD lane. */
#ifndef SHMVEC_CAR_RACING_BAND_H
#define SHMVEC_CAR_RACING_BAND_H

#include "raster/pixels.h"
#include "scene.h"

enum {
    BANDS = WINDOW_HEIGHT / PIXEL_LANES, /* numbered from the top */
    PATCH_WORDS = (MAX_PATCHES + 63) / 64,
    STRIDE = 12, /* loops take up to this many columns at a time, and may overshoot */
    MAX_RUNS = OBSERVATION_SIDE / 2 + 1,
};

/* An edge of a patch's anti-aliased outline, clipped to the window. */
typedef struct Stroke {
    int16_t x, y;             /* its lower end */
    int16_t run, rise;        /* to the other end; the rise is negative if nothing is left */
    int16_t solid_x, solid_y; /* the one end that is drawn */
    int32_t slope;            /* the shorter extent over the longer, in 16.16 fixed point */
} Stroke;

/* Columns from `first` to `last`. */
typedef struct Run {
    int32_t first, last;
} Run;

typedef struct Painter {
    pixels columns[WINDOW_WIDTH + STRIDE]; /* the band last painted */
    const Scene *scene;
    uint64_t patches_in[PATCH_WORDS][BANDS]; /* a bit for each patch that may reach the band */
    Stroke strokes[MAX_PATCHES][4];
} Painter;

/* `y` must be in the window. */
static inline int band_of(int32_t y) {
    return (int)((unsigned)(WINDOW_HEIGHT - 1 - y) / PIXEL_LANES);
}

/* The y of lane 0. It falls by one with each lane. */
static inline int32_t band_top(int band) {
    return WINDOW_HEIGHT - 1 - band * PIXEL_LANES;
}

void painter_begin(Painter *painter, const Scene *scene);

/* Makes the columns of `runs` right, and leaves anything in the others. */
void painter_paint(Painter *painter, int band, const Run *runs, int run_count);

#endif
