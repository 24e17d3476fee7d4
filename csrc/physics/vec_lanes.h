/* geometry.h's vectors, one per lane. */
#ifndef SHMVEC_PHYSICS_VEC_LANES_H
#define SHMVEC_PHYSICS_VEC_LANES_H

#include "geometry.h"
#include "numerics/sincos_f32.h"

#define PHYS_INLINE static inline __attribute__((always_inline))

typedef struct vecx {
    f32x x, y;
} vecx;

static inline vecx vecx_all(phys_vec a) {
    return (vecx){f32x_all(a.x), f32x_all(a.y)};
}

static inline void vecx_set(vecx *a, int lane, phys_vec value) {
    a->x[lane] = value.x;
    a->y[lane] = value.y;
}

static inline phys_vec vecx_get(const vecx *a, int lane) {
    return (phys_vec){a->x[lane], a->y[lane]};
}

static inline vecx vecx_add(vecx a, vecx b) {
    return (vecx){a.x + b.x, a.y + b.y};
}

static inline vecx vecx_sub(vecx a, vecx b) {
    return (vecx){a.x - b.x, a.y - b.y};
}

static inline vecx vecx_scale(f32x factor, vecx a) {
    return (vecx){factor * a.x, factor * a.y};
}

static inline f32x vecx_dot(vecx a, vecx b) {
    return a.x * b.x + a.y * b.y;
}

static inline f32x vecx_cross(vecx a, vecx b) {
    return a.x * b.y - a.y * b.x;
}

static inline vecx vecx_select(f32x_mask mask, vecx yes, vecx no) {
    return (vecx){f32x_select(mask, yes.x, no.x), f32x_select(mask, yes.y, no.y)};
}

static inline vecx vecx_rotate(f32x_sincos r, vecx a) {
    return (vecx){r.cos * a.x - r.sin * a.y, r.sin * a.x + r.cos * a.y};
}

/* 1 / value, or 0 for 0: a singular constraint does nothing. */
static inline f32x f32x_inverse(f32x value) {
    return f32x_keep(value != 0, 1.0f / value);
}

#endif
