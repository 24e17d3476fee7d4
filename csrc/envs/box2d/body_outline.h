/* From the engine's metres to pixels, in float32 as Box2D's vectors scale. */
#ifndef SHMVEC_BODY_OUTLINE_H
#define SHMVEC_BODY_OUTLINE_H

#include "physics/polygon.h"

#include <shmvec/draw.h>

static inline shmvec_point pixel_of(phys_vec point, double scale) {
    point = phys_scale((float)scale, point);
    return (shmvec_point){point.x, point.y};
}

/* Gives the number of corners. */
static inline int outline_of(shmvec_point *corners, const phys_polygon *shape, phys_pose pose,
                             double scale) {
    for (int i = 0; i < shape->count; i++) {
        /* volatile: see shmvec_rotate. */
        volatile phys_vec corner = phys_to_world(pose, shape->vertices[i]);
        corners[i] = pixel_of(corner, scale);
    }
    return shape->count;
}

static inline void smooth_polygon(const shmvec_canvas *canvas, shmvec_color color,
                                  const shmvec_point *corners, int count) {
    shmvec_draw_polygon(canvas, color, corners, count);
    shmvec_gfx_aapolygon(canvas, color, corners, count);
}

#endif
