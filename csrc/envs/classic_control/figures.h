/* What the classic-control frames are made of: smooth solid shapes on white, with y up. */
#ifndef SHMVEC_CLASSIC_FIGURES_H
#define SHMVEC_CLASSIC_FIGURES_H

#include <shmvec/draw.h>

enum { BLACK = 0x000000, WHITE = 0xffffff };

static inline void begin_frame(shmvec_canvas *canvas) {
    shmvec_flip(canvas);
    shmvec_clear(canvas, WHITE);
}

static inline void solid_polygon(const shmvec_canvas *canvas, shmvec_color color,
                                 const shmvec_point *points, int count) {
    shmvec_gfx_aapolygon(canvas, color, points, count);
    shmvec_gfx_filled_polygon(canvas, color, points, count);
}

static inline void solid_circle(const shmvec_canvas *canvas, shmvec_color color,
                                shmvec_point center, double radius) {
    shmvec_gfx_aacircle(canvas, color, center, radius);
    shmvec_gfx_filled_circle(canvas, color, center, radius);
}

static inline shmvec_point shifted(shmvec_point point, shmvec_point by) {
    return (shmvec_point){point.x + by.x, point.y + by.y};
}

/* The corners of a rectangle that has been turned about the origin. Their order shows in the
 * anti-aliased outline. */
static inline void turn_rectangle(shmvec_point corners[4], shmvec_point low, shmvec_point high,
                                  shmvec_turn turn) {
    const shmvec_point upright[] = {low, {low.x, high.y}, high, {high.x, low.y}};
    for (int i = 0; i < 4; i++) {
        corners[i] = shmvec_rotate(upright[i], turn);
    }
}

/* A rod that starts at `pivot` and points along the turned x axis. */
static inline void solid_rod(const shmvec_canvas *canvas, shmvec_color color, shmvec_point pivot,
                             double length, double half_width, shmvec_turn turn) {
    shmvec_point corners[4];
    turn_rectangle(corners, (shmvec_point){0, -half_width}, (shmvec_point){length, half_width},
                   turn);
    for (int i = 0; i < 4; i++) {
        corners[i] = shifted(corners[i], pivot);
    }
    solid_polygon(canvas, color, corners, 4);
}

#endif
