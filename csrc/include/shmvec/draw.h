/* Drawing a frame. Each function sets the pixels that its namesake in pygame-ce 2.5.8 sets:
 * shmvec_draw_* follow pygame.draw, and shmvec_gfx_* follow pygame.gfxdraw.
 *
 * Any coordinate is safe. A shape is clipped to the canvas, and is left out if a coordinate is
 * NaN or beyond SHMVEC_MAX_COORDINATE. */
#ifndef SHMVEC_DRAW_H
#define SHMVEC_DRAW_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SHMVEC_MAX_COORDINATE 0x1p29
#define SHMVEC_MAX_RADIUS 16383    /* a larger circle is left out */
#define SHMVEC_MAX_CORNERS 1024    /* a filled polygon with more is left out */
#define SHMVEC_MAX_FRAME_SIDE 8192 /* pixels */

typedef uint32_t shmvec_color; /* 0xRRGGBB */
#define SHMVEC_RGB(red, green, blue) ((shmvec_color)((red) << 16 | (green) << 8 | (blue)))

/* In pixels. All but shmvec_draw_aaline and shmvec_draw_aalines drop the fraction. */
typedef struct shmvec_point {
    double x, y;
} shmvec_point;

/* One frame. It arrives with arbitrary contents and with y = 0 as its top row. */
typedef struct shmvec_canvas {
    uint8_t *pixels;  /* of the row y = 0: red, green and blue for each of `width` pixels */
    ptrdiff_t stride; /* bytes from one row to the next */
    int32_t width, height;
    /* The x of the first column. A kernel may raise it from 0, up to SHMVEC_MAX_COORDINATE, to
     * show the right end of a surface that is `left + width` wide. */
    int32_t left;
    const struct shmvec_painter *painter;
} shmvec_canvas;

/* The runtime's rasteriser. It comes as a table so that a kernel has nothing to link. */
typedef struct shmvec_painter {
    void (*clear)(const shmvec_canvas *, shmvec_color);
    void (*polygon)(const shmvec_canvas *, shmvec_color, const shmvec_point *, int);
    void (*circle)(const shmvec_canvas *, shmvec_color, shmvec_point, double);
    void (*line)(const shmvec_canvas *, shmvec_color, shmvec_point, shmvec_point, int);
    void (*aaline)(const shmvec_canvas *, shmvec_color, shmvec_point, shmvec_point);
    void (*aalines)(const shmvec_canvas *, shmvec_color, bool, const shmvec_point *, int);
    void (*gfx_filled_polygon)(const shmvec_canvas *, shmvec_color, const shmvec_point *, int);
    void (*gfx_aapolygon)(const shmvec_canvas *, shmvec_color, const shmvec_point *, int);
    void (*gfx_filled_circle)(const shmvec_canvas *, shmvec_color, shmvec_point, double);
    void (*gfx_aacircle)(const shmvec_canvas *, shmvec_color, shmvec_point, double);
} shmvec_painter;

/* Makes y point up for what is drawn next, as flipping the finished surface would. */
static inline void shmvec_flip(shmvec_canvas *canvas) {
    canvas->pixels += (canvas->height - 1) * canvas->stride;
    canvas->stride = -canvas->stride;
}

/* Surface.fill */
static inline void shmvec_clear(const shmvec_canvas *canvas, shmvec_color color) {
    canvas->painter->clear(canvas, color);
}

/* Filled. For an outline, use shmvec_draw_lines. */
static inline void shmvec_draw_polygon(const shmvec_canvas *canvas, shmvec_color color,
                                       const shmvec_point *points, int count) {
    canvas->painter->polygon(canvas, color, points, count);
}

/* Filled. */
static inline void shmvec_draw_circle(const shmvec_canvas *canvas, shmvec_color color,
                                      shmvec_point center, double radius) {
    canvas->painter->circle(canvas, color, center, radius);
}

/* With a width of 1, it also serves for gfxdraw's hline and vline. */
static inline void shmvec_draw_line(const shmvec_canvas *canvas, shmvec_color color,
                                    shmvec_point from, shmvec_point to, int width) {
    canvas->painter->line(canvas, color, from, to, width);
}

static inline void shmvec_draw_lines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                                     const shmvec_point *points, int count, int width) {
    for (int i = 1; i < count; i++) {
        shmvec_draw_line(canvas, color, points[i - 1], points[i], width);
    }
    if (closed && count > 2) {
        shmvec_draw_line(canvas, color, points[count - 1], points[0], width);
    }
}

static inline void shmvec_draw_aaline(const shmvec_canvas *canvas, shmvec_color color,
                                      shmvec_point from, shmvec_point to) {
    canvas->painter->aaline(canvas, color, from, to);
}

/* Two points give one shmvec_draw_aaline; pygame-ce's result is then undefined. */
static inline void shmvec_draw_aalines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                                       const shmvec_point *points, int count) {
    canvas->painter->aalines(canvas, color, closed, points, count);
}

static inline void shmvec_gfx_filled_polygon(const shmvec_canvas *canvas, shmvec_color color,
                                             const shmvec_point *points, int count) {
    canvas->painter->gfx_filled_polygon(canvas, color, points, count);
}

/* The outline only. Draw it under shmvec_gfx_filled_polygon for a smooth solid shape. */
static inline void shmvec_gfx_aapolygon(const shmvec_canvas *canvas, shmvec_color color,
                                        const shmvec_point *points, int count) {
    canvas->painter->gfx_aapolygon(canvas, color, points, count);
}

static inline void shmvec_gfx_filled_circle(const shmvec_canvas *canvas, shmvec_color color,
                                            shmvec_point center, double radius) {
    canvas->painter->gfx_filled_circle(canvas, color, center, radius);
}

/* The outline only. */
static inline void shmvec_gfx_aacircle(const shmvec_canvas *canvas, shmvec_color color,
                                       shmvec_point center, double radius) {
    canvas->painter->gfx_aacircle(canvas, color, center, radius);
}

/* A rotation about the origin, to apply to any number of points. */
typedef struct shmvec_turn {
    double cos, sin;
} shmvec_turn;

/* As in Vector2.rotate_rad, an angle within 1e-6 of a quarter turn counts as that turn. */
static inline shmvec_turn shmvec_turn_by(double radians) {
    const double quarter = 1.5707963267948966, snap = 1e-6;
    double angle = fmod(radians, 4 * quarter);
    angle += angle < 0 ? 4 * quarter : 0;
    if (fmod(angle + snap, quarter) < 2 * snap) {
        const shmvec_turn exact[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
        return exact[(int)((angle + snap) / quarter) % 4];
    }
    return (shmvec_turn){cos(angle), sin(angle)};
}

static inline shmvec_point shmvec_rotate(shmvec_point point, shmvec_turn turn) {
    /* volatile: GCC 12 fuses the products of a vectorized rotation despite -ffp-contract=off. */
    volatile double x = turn.cos * point.x - turn.sin * point.y;
    return (shmvec_point){x, turn.sin * point.x + turn.cos * point.y};
}

#endif
