/* Paints shapes onto a canvas. */
#include "painter.h"

#include "circles.h"
#include "lines.h"
#include "polygons.h"

#include <string.h>

/* Three words repeat every eight pixels. Spans are written in overlapping whole-word stores. */
typedef struct Brush {
    shmvec_canvas canvas;
    uint64_t words[3];
} Brush;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low byte must come first");

RASTER_INLINE Brush brush_for(const shmvec_canvas *canvas, shmvec_color color) {
    uint64_t pixel = __builtin_bswap32(color) >> 8, two = pixel << 24 | pixel;
    return (Brush){*canvas, {two << 48 | two, two << 32 | two >> 16, two << 16 | two >> 32}};
}

RASTER_INLINE uint8_t *pixel_at(const shmvec_canvas *canvas, int32_t x, int32_t y) {
    return canvas->pixels + y * canvas->stride + 3 * (ptrdiff_t)(x - canvas->left);
}

RASTER_INLINE void paint_span(void *context, int32_t y, int32_t first, int32_t last) {
    const Brush *brush = context;
    first = (int32_t)raster_max(first, brush->canvas.left);
    if (first > last) {
        return;
    }
    uint8_t *at = pixel_at(&brush->canvas, first, y), *end = at + 3 * (last - first + 1);
    typedef uint64_t pair __attribute__((vector_size(16)));
    const uint64_t a = brush->words[0], b = brush->words[1], c = brush->words[2];
    const pair ab = {a, b}, ca = {c, a}, bc = {b, c};
    if (end - at <= 6) {
        memcpy(at, &a, 3);
        memcpy(end - 3, &a, 3);
    } else if (end - at < 16) {
        memcpy(at, &ab, 8);
        memcpy(end - 8, &c, 8);
    } else {
        for (; end - at >= 48; at += 48) {
            memcpy(at, &ab, 16);
            memcpy(at + 16, &ca, 16);
            memcpy(at + 32, &bc, 16);
        }
        if (end - at > 16) {
            memcpy(at, &ab, 16);
        }
        if (end - at > 32) {
            memcpy(at + 16, &ca, 16);
        }
        memcpy(end - 16, &bc, 16);
    }
}

RASTER_INLINE void paint_tint(void *context, int32_t x, int32_t y, int32_t alpha) {
    const Brush *brush = context;
    if (x >= brush->canvas.left) {
        uint8_t *pixel = pixel_at(&brush->canvas, x, y);
        for (int channel = 0; channel < 3; channel++) {
            uint8_t ink = (uint8_t)(brush->words[0] >> 8 * channel);
            pixel[channel] = raster_tint(pixel[channel], ink, alpha);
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

static void truncated_polygon(const shmvec_canvas *canvas, shmvec_color color,
                              const shmvec_point *points, int count) {
    Brush brush = brush_for(canvas, color);
    if (raster_fillable(points, count)) {
        raster_fill(sink_of(&brush), points, count, raster_truncated_crossing);
    }
}

static void integer_polygon(const shmvec_canvas *canvas, shmvec_color color,
                            const shmvec_point *points, int count) {
    Brush brush = brush_for(canvas, color);
    if (raster_fillable(points, count)) {
        raster_fill(sink_of(&brush), points, count, raster_integer_crossing);
    }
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

/* pygame's rule for a width of 1, which is all that the built-in kernels draw with a painter. */
static void clipped_line(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                         shmvec_point to, int width) {
    if (width != 1 || raster_clip_ends(&from, &to, canvas->left + canvas->width, canvas->height)) {
        line(canvas, color, from, to, width);
    }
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

shmvec_painter raster_painter_with(unsigned older_rules) {
    shmvec_painter painter = raster_painter;
    if (older_rules & SHMVEC_UNJOINED_AALINES) {
        painter.aalines = raster_unjoined_aalines;
    }
    if (older_rules & SHMVEC_TRUNCATED_CROSSINGS) {
        painter.polygon =
            older_rules & SHMVEC_INTEGER_CROSSINGS ? integer_polygon : truncated_polygon;
    }
    if (older_rules & SHMVEC_CLIPPED_LINES) {
        painter.line = clipped_line;
    }
    return painter;
}
