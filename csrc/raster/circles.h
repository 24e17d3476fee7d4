/* The pixels of circles. Each walks one octant or quadrant and mirrors it. */
#ifndef SHMVEC_RASTER_CIRCLES_H
#define SHMVEC_RASTER_CIRCLES_H

#include "sink.h"

#include <stdlib.h>

static inline bool raster_circle_in_sight(shmvec_point center, double radius, int32_t width,
                                          int32_t height) {
    if (!(radius > -1 && radius < SHMVEC_MAX_RADIUS + 1 && raster_drawable(&center, 1))) {
        return false;
    }
    raster_pixel at = raster_truncate(center);
    int32_t r = (int32_t)radius;
    return at.x + r >= 0 && at.x - r < width && at.y + r >= 0 && at.y - r < height;
}

/* pygame.draw.circle: 2r pixels wide, about the upper left corner of the centre's pixel. */
RASTER_INLINE void raster_circle(raster_sink sink, shmvec_point center, double radius) {
    if (!raster_circle_in_sight(center, radius, sink.width, sink.height)) {
        return;
    }
    raster_pixel at = raster_truncate(center);
    int32_t r = (int32_t)radius;
    for (int32_t near = 0, far = r; near < far;) {
        /* The midpoint test: has the pixel after (near, far) left the circle? */
        far -= (near + 1) * (near + 1) + far * (far - 1) >= r * r;
        near++;
        raster_emit_span(sink, at.y - near, at.x - far, at.x + far - 1);
        raster_emit_span(sink, at.y + near - 1, at.x - far, at.x + far - 1);
        if ((near + 1) * (near + 1) + far * (far - 1) >= r * r) {
            raster_emit_span(sink, at.y - far, at.x - near, at.x + near - 1);
            raster_emit_span(sink, at.y + far - 1, at.x - near, at.x + near - 1);
        }
    }
}

/* gfxdraw.filled_circle: 2r + 1 pixels wide. A row is as wide as at its first visit. */
RASTER_INLINE void raster_gfx_disc(raster_sink sink, shmvec_point center, double radius) {
    if (!raster_circle_in_sight(center, radius, sink.width, sink.height)) {
        return;
    }
    raster_pixel at = raster_truncate(center);
    int32_t r = (int32_t)radius;
    bool new_row = true;
    for (int32_t near = 0, far = r; near <= far; near++) {
        for (int side = -1; side <= 1; side += 2) {
            if (new_row) {
                raster_emit_span(sink, at.y + side * far, at.x - near, at.x + near);
            }
            if (near != far) {
                raster_emit_span(sink, at.y + side * near, at.x - far, at.x + far);
            }
        }
        new_row = (near + 1) * (near + 1) + far * (far - 1) >= r * r;
        far -= new_row;
    }
}

RASTER_INLINE void raster_tint_mirrored(raster_sink sink, raster_pixel center, int32_t x, int32_t y,
                                        int32_t coverage) {
    raster_emit_tint(sink, center.x - x, center.y - y, coverage);
    raster_emit_tint(sink, center.x + x, center.y - y, coverage);
    raster_emit_tint(sink, center.x - x, center.y + y, coverage);
    raster_emit_tint(sink, center.x + x, center.y + y, coverage);
}

/* The share of a step's ink, in 255ths, that spills from the pixel nearest the circle. `excess`
 * is x^2 + y^2 - r^2 there, and `reach` its coordinate across the direction of travel. */
static inline int32_t raster_ring_spill(int64_t excess, int32_t reach, int64_t r) {
    float share = (float)(llabs(excess) * r * r) / (float)(2 * abs(reach) * r * r);
    return share < 1 ? (int32_t)(share * 255) : 255;
}

/* gfxdraw.aacircle. It walks a quadrant from the top, first by columns and then by rows, and
 * shares each step's ink between the nearest pixel and its neighbour on the circle's other side. */
RASTER_INLINE void raster_gfx_ring(raster_sink sink, shmvec_point center, double radius) {
    if (!raster_circle_in_sight(center, radius, sink.width, sink.height)) {
        return;
    }
    raster_pixel at = raster_truncate(center);
    int64_t r = (int32_t)radius;
    raster_emit_span(sink, at.y - r, at.x, at.x);
    raster_emit_span(sink, at.y + r, at.x, at.x);
    int32_t steps = r ? (int32_t)lrint((double)(r * r) / sqrt((double)(2 * r * r))) : 0;
    int32_t x = 0, y = (int32_t)r;

    for (int32_t step = 0; step < steps; step++) {
        x++;
        int64_t outer = x * x + y * y - r * r, inner = outer - 2 * y + 1;
        int32_t neighbour = outer <= 0 ? y + 1 : y - 1;
        if (outer > 0 && inner >= 0) {
            neighbour = --y - 1;
        } else if (outer > 0 && outer + inner > 0) {
            neighbour = y--;
        }
        int32_t spill = raster_ring_spill(x * x + y * y - r * r, y, r);
        raster_tint_mirrored(sink, at, x, y, 255 - spill);
        raster_tint_mirrored(sink, at, x, neighbour, spill);
    }
    for (int32_t step = 0; step < steps; step++) {
        y--;
        int64_t inner = x * x + y * y - r * r, outer = inner + 2 * x + 1;
        int32_t neighbour = inner >= 0 ? x - 1 : x + 1;
        if (inner < 0 && outer <= 0) {
            neighbour = ++x + 1;
        } else if (inner < 0 && outer + inner < 0) {
            neighbour = x++;
        }
        int32_t spill = raster_ring_spill(x * x + y * y - r * r, x, r);
        raster_tint_mirrored(sink, at, x, y, 255 - spill);
        raster_tint_mirrored(sink, at, neighbour, y, spill);
    }
}

#endif
