/* The rasteriser behind shmvec/draw.h. */
#ifndef SHMVEC_RASTER_PAINTER_H
#define SHMVEC_RASTER_PAINTER_H

#include "rules.h"
#include "shmvec/draw.h"

extern const shmvec_painter raster_painter;

/* A painter that follows these bits of enum shmvec_older_rules. */
shmvec_painter raster_painter_with(unsigned older_rules);

/* A canvas over `height` packed rows of `width` pixels. */
static inline shmvec_canvas raster_canvas(uint8_t *pixels, int32_t width, int32_t height) {
    return (shmvec_canvas){.pixels = pixels,
                           .stride = 3 * (ptrdiff_t)width,
                           .width = width,
                           .height = height,
                           .painter = &raster_painter};
}

/* The painter's entries from aalines.c. */
void raster_aaline(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                   shmvec_point to);
void raster_aalines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                    const shmvec_point *points, int count);
void raster_unjoined_aalines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                             const shmvec_point *points, int count);

#endif
