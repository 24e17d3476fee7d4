/* Where shapes go. The headers beside this one work out which pixels a shape covers and hand them
 * to a sink, which may paint them (painter.c) or keep them in some other form. Everything is
 * inlined, so a sink whose functions are known at the call costs no indirect call. */
#ifndef SHMVEC_RASTER_SINK_H
#define SHMVEC_RASTER_SINK_H

#include "shmvec/draw.h"

#define RASTER_INLINE static inline __attribute__((always_inline))

typedef struct raster_sink {
    int32_t width, height; /* of the surface; nothing outside it reaches the functions */
    void *context;
    /* Covers the columns first..last of a row. The spans of one shape may overlap. */
    void (*span)(void *context, int32_t y, int32_t first, int32_t last);
    /* Tints one pixel, by raster_tint. Only gfxdraw's anti-aliased shapes call it. */
    void (*tint)(void *context, int32_t x, int32_t y, int32_t alpha);
} raster_sink;

typedef struct raster_pixel {
    int32_t x, y;
} raster_pixel;

static inline int64_t raster_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t raster_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* One channel after a tint with an alpha of 0 to 254. */
static inline uint8_t raster_tint(int32_t under, int32_t over, int32_t alpha) {
    return (uint8_t)(under + ((over - under) * alpha >> 8));
}

static inline bool raster_drawable(const shmvec_point *points, int count) {
    bool drawable = true;
    for (int i = 0; i < count; i++) {
        drawable &= fabs(points[i].x) <= SHMVEC_MAX_COORDINATE;
        drawable &= fabs(points[i].y) <= SHMVEC_MAX_COORDINATE;
    }
    return drawable;
}

/* The pixel that pygame.draw takes a drawable point for. */
static inline raster_pixel raster_truncate(shmvec_point point) {
    return (raster_pixel){(int32_t)point.x, (int32_t)point.y};
}

/* The pixel that gfxdraw takes it for: its coordinates wrap around at 16 bits. */
static inline raster_pixel raster_truncate16(shmvec_point point) {
    return (raster_pixel){(int16_t)(int32_t)point.x, (int16_t)(int32_t)point.y};
}

/* Clips and emits the span between two columns, given in either order. */
RASTER_INLINE void raster_emit_span(raster_sink sink, int64_t y, int64_t a, int64_t b) {
    int64_t first = raster_max(raster_min(a, b), 0);
    int64_t last = raster_min(raster_max(a, b), sink.width - 1);
    if (y >= 0 && y < sink.height && first <= last) {
        sink.span(sink.context, (int32_t)y, (int32_t)first, (int32_t)last);
    }
}

RASTER_INLINE void raster_emit_column(raster_sink sink, int64_t x, int64_t top, int64_t bottom) {
    if (x >= 0 && x < sink.width) {
        for (int64_t y = raster_max(top, 0); y <= raster_min(bottom, sink.height - 1); y++) {
            sink.span(sink.context, (int32_t)y, (int32_t)x, (int32_t)x);
        }
    }
}

/* Clips and emits a pixel of which `coverage` 255ths lie under an anti-aliased outline. */
RASTER_INLINE void raster_emit_tint(raster_sink sink, int32_t x, int32_t y, int32_t coverage) {
    if (x >= 0 && x < sink.width && y >= 0 && y < sink.height) {
        sink.tint(sink.context, x, y, 255 * coverage >> 8);
    }
}

#endif
