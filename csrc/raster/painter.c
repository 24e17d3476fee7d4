/* Paints shapes onto a canvas. */
#include "painter.h"

#include "circles.h"
#include "lines.h"
#include "polygons.h"

#include <string.h>

enum { RUN = 16 }; /* pixels: the fewest that fill whole 16-byte stores */

typedef struct Brush {
    shmvec_canvas canvas;
    uint8_t run[3 * RUN];
} Brush;

static Brush brush_for(const shmvec_canvas *canvas, shmvec_color color) {
    Brush brush = {.canvas = *canvas};
    for (int i = 0; i < RUN; i++) {
        brush.run[3 * i] = (uint8_t)(color >> 16);
        brush.run[3 * i + 1] = (uint8_t)(color >> 8);
        brush.run[3 * i + 2] = (uint8_t)color;
    }
    return brush;
}

static inline uint8_t *pixel_at(const shmvec_canvas *canvas, int32_t x, int32_t y) {
    return canvas->pixels + y * canvas->stride + 3 * (ptrdiff_t)(x - canvas->left);
}

static inline void paint_span(void *context, int32_t y, int32_t first, int32_t last) {
    const Brush *brush = context;
    first = (int32_t)raster_max(first, brush->canvas.left);
    if (first > last) {
        return;
    }
    uint8_t *at = pixel_at(&brush->canvas, first, y), *end = at + 3 * (last - first + 1);
    uint8_t run[sizeof brush->run]; /* a local copy cannot alias the frame, so stays in registers */
    memcpy(run, brush->run, sizeof run);
    if (end - at < (ptrdiff_t)sizeof run) {
        for (; at < end; at += 3) {
            memcpy(at, run, 3);
        }
        return;
    }
    for (; end - at > (ptrdiff_t)sizeof run; at += sizeof run) {
        memcpy(at, run, sizeof run);
    }
    memcpy(end - sizeof run, run, sizeof run);
}

static inline void paint_tint(void *context, int32_t x, int32_t y, int32_t alpha) {
    const Brush *brush = context;
    if (x >= brush->canvas.left) {
        uint8_t *pixel = pixel_at(&brush->canvas, x, y);
        for (int channel = 0; channel < 3; channel++) {
            pixel[channel] = raster_tint(pixel[channel], brush->run[channel], alpha);
        }
    }
}

RASTER_INLINE raster_sink sink_of(Brush *brush) {
    return (raster_sink){.width = brush->canvas.left + brush->canvas.width,
                         .height = brush->canvas.height,
                         .context = brush,
                         .span = paint_span,
                         .tint = paint_tint};
}

static void clear(const shmvec_canvas *canvas, shmvec_color color) {
    Brush brush = brush_for(canvas, color);
    for (int32_t i = 0; i < canvas->height; i++) {
        int32_t y = canvas->stride > 0 ? i : canvas->height - 1 - i; /* in the order of memory */
        paint_span(&brush, y, canvas->left, canvas->left + canvas->width - 1);
    }
}

static void polygon(const shmvec_canvas *canvas, shmvec_color color, const shmvec_point *points,
                    int count) {
    Brush brush = brush_for(canvas, color);
    raster_polygon(sink_of(&brush), points, count);
}

static void circle(const shmvec_canvas *canvas, shmvec_color color, shmvec_point center,
                   double radius) {
    Brush brush = brush_for(canvas, color);
    raster_circle(sink_of(&brush), center, radius);
}

static void line(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                 shmvec_point to, int width) {
    Brush brush = brush_for(canvas, color);
    raster_line(sink_of(&brush), from, to, width);
}

static void gfx_filled_polygon(const shmvec_canvas *canvas, shmvec_color color,
                               const shmvec_point *points, int count) {
    Brush brush = brush_for(canvas, color);
    raster_gfx_polygon(sink_of(&brush), points, count);
}

static void gfx_aapolygon(const shmvec_canvas *canvas, shmvec_color color,
                          const shmvec_point *points, int count) {
    Brush brush = brush_for(canvas, color);
    raster_gfx_outline(sink_of(&brush), points, count);
}

static void gfx_filled_circle(const shmvec_canvas *canvas, shmvec_color color, shmvec_point center,
                              double radius) {
    Brush brush = brush_for(canvas, color);
    raster_gfx_disc(sink_of(&brush), center, radius);
}

static void gfx_aacircle(const shmvec_canvas *canvas, shmvec_color color, shmvec_point center,
                         double radius) {
    Brush brush = brush_for(canvas, color);
    raster_gfx_ring(sink_of(&brush), center, radius);
}

const shmvec_painter raster_painter = {
    .clear = clear,
    .polygon = polygon,
    .circle = circle,
    .line = line,
    .aaline = raster_aaline,
    .aalines = raster_aalines,
    .gfx_filled_polygon = gfx_filled_polygon,
    .gfx_aapolygon = gfx_aapolygon,
    .gfx_filled_circle = gfx_filled_circle,
    .gfx_aacircle = gfx_aacircle,
};
