/* The pixels of pygame.draw's plain lines and of gfxdraw's anti-aliased ones. */
#ifndef SHMVEC_RASTER_LINES_H
#define SHMVEC_RASTER_LINES_H

#include "sink.h"

#include <stdlib.h>

/* pygame.draw.line: Bresenham's line, thickened across its longer axis. Step k's offset across
 * has a closed form, so only the steps that lie on the surface are taken. */
RASTER_INLINE void raster_line(raster_sink sink, shmvec_point start, shmvec_point end, int width) {
    if (width < 1 || !raster_drawable((shmvec_point[]){start, end}, 2)) {
        return;
    }
    raster_pixel from = raster_truncate(start), to = raster_truncate(end);
    bool steep = abs(to.y - from.y) >= abs(to.x - from.x);
    int64_t along = steep ? from.y : from.x, along_end = steep ? to.y : to.x;
    int64_t across = steep ? from.x : from.y, across_end = steep ? to.x : to.y;
    int64_t steps = raster_max(llabs(along_end - along), 1), drift = llabs(across_end - across);

    int64_t last = raster_min(raster_max(along, along_end), (steep ? sink.height : sink.width) - 1);
    for (int64_t at = raster_max(raster_min(along, along_end), 0); at <= last; at++) {
        int64_t offset = drift ? (llabs(at - along) * drift + (steps - 1) / 2) / steps : 0;
        int64_t middle = across_end > across ? across + offset : across - offset;
        if (steep) {
            raster_emit_span(sink, at, middle - (width - 1) / 2, middle + width / 2);
        } else {
            raster_emit_column(sink, at, middle - (width - 1) / 2, middle + width / 2);
        }
    }
}

/* Narrows the shares of a line, from 0 at its start to 1 at its end, to those at which one of its
 * coordinates lies in [0, limit]. False if there are none. */
static inline bool raster_narrow(double shares[2], double start, double run, double limit) {
    if (run == 0) {
        return start >= 0 && start <= limit;
    }
    double at_zero = -start / run, at_limit = (limit - start) / run;
    shares[0] = fmax(shares[0], fmin(at_zero, at_limit));
    shares[1] = fmin(shares[1], fmax(at_zero, at_limit));
    return shares[0] <= shares[1];
}

/* Liang and Barsky's clipping as pygame does it: to a box one pixel larger than the surface, and to
 * whole pixels, which tilts the line. False if nothing is left. */
static inline bool raster_clip_ends(shmvec_point *start, shmvec_point *end, int32_t width,
                                    int32_t height) {
    if (!raster_drawable((shmvec_point[]){*start, *end}, 2)) {
        return false;
    }
    raster_pixel from = raster_truncate(*start), to = raster_truncate(*end);
    double run = to.x - from.x, rise = to.y - from.y, shares[2] = {0, 1};
    if (!raster_narrow(shares, from.x, run, width) ||
        !raster_narrow(shares, from.y, rise, height)) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        double x = run * shares[i], y = rise * shares[i];
        *(i ? end : start) = (shmvec_point){from.x + trunc(x + copysign(0.5, x)),
                                            from.y + trunc(y + copysign(0.5, y))};
    }
    return true;
}

static inline bool raster_on_surface(raster_pixel pixel, int32_t width, int32_t height) {
    return pixel.x >= 0 && pixel.x < width && pixel.y >= 0 && pixel.y < height;
}

static inline int32_t raster_add16(int32_t coordinate, float shift) {
    return (int16_t)(coordinate + (int64_t)shift);
}

/* Cohen-Sutherland clipping as gfxdraw does it: an end moves to a whole pixel, one border at a
 * time, which tilts the line. The ends may trade places. False if nothing is left. */
static inline bool raster_gfx_clip(raster_pixel *from, raster_pixel *to, int32_t width,
                                   int32_t height) {
    /* Four moves suffice but for rounding, and 16-bit overflow could go on for ever. */
    for (int moves = 0; moves < 16; moves++) {
        if (raster_max(from->x, to->x) < 0 || raster_min(from->x, to->x) >= width ||
            raster_max(from->y, to->y) < 0 || raster_min(from->y, to->y) >= height) {
            return false;
        }
        if (raster_on_surface(*from, width, height)) {
            if (raster_on_surface(*to, width, height)) {
                return true;
            }
            raster_pixel inside = *from;
            *from = *to;
            *to = inside;
        }
        int32_t run = to->x - from->x;
        float slope = run ? (float)(to->y - from->y) / (float)run : INFINITY;
        if (from->x < 0 || from->x >= width) {
            int32_t x = from->x < 0 ? 0 : width - 1;
            *from = (raster_pixel){x, raster_add16(from->y, (float)(x - from->x) * slope)};
        } else {
            int32_t y = from->y < 0 ? 0 : height - 1;
            *from = (raster_pixel){raster_add16(from->x, (float)(y - from->y) / slope), y};
        }
    }
    return false;
}

/* One edge of gfxdraw.aapolygon: Wu's line, with a solid first pixel and no last one. Level and
 * upright edges are solid throughout. */
RASTER_INLINE void raster_gfx_edge(raster_sink sink, raster_pixel from, raster_pixel to) {
    if (!raster_gfx_clip(&from, &to, sink.width, sink.height)) {
        return;
    }
    raster_pixel upper = from.y <= to.y ? from : to, lower = from.y <= to.y ? to : from;
    int32_t run = abs(lower.x - upper.x), rise = lower.y - upper.y;
    if (rise == 0) {
        raster_emit_span(sink, from.y, from.x, to.x);
        return;
    }
    if (run == 0) {
        raster_emit_column(sink, from.x, upper.y, lower.y);
        return;
    }
    raster_emit_span(sink, from.y, from.x, from.x);

    bool steep = rise > run;
    int32_t heading = lower.x > upper.x ? 1 : -1, steps = steep ? rise : run;
    int32_t slope = ((steep ? run : rise) << 16) / steps; /* 16.16 fixed point */
    for (int32_t step = 1; step < steps; step++) {
        int32_t offset = step * slope >> 16, spill = (step * slope >> 8) & 0xff;
        int32_t x = upper.x + heading * (steep ? offset : step);
        int32_t y = upper.y + (steep ? step : offset);
        raster_emit_tint(sink, x, y, 255 - spill);
        raster_emit_tint(sink, steep ? x + heading : x, steep ? y : y + 1, spill);
    }
}

/* gfxdraw.aapolygon */
RASTER_INLINE void raster_gfx_outline(raster_sink sink, const shmvec_point *points, int count) {
    if (count >= 3 && raster_drawable(points, count)) {
        for (int i = 0; i < count; i++) {
            raster_gfx_edge(sink, raster_truncate16(points[i]),
                            raster_truncate16(points[i + 1 < count ? i + 1 : 0]));
        }
    }
}

#endif
