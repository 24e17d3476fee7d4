/* Brings the members of bodies, parts and joints into lanes, four neighbours at a time. Each row is
 * the array of one island or world, and an index picks the same element of them all. */
#ifndef SHMVEC_PHYSICS_GATHER_H
#define SHMVEC_PHYSICS_GATHER_H

#include "island.h"
#include "vec_lanes.h"

/* The four floats from the member `first` on. The build fails unless `last` is the `count`th. */
#define GATHER_(rows, index, Type, first, last, count)                                             \
    __extension__({                                                                                \
        _Static_assert(offsetof(Type, last) ==                                                     \
                           offsetof(Type, first) + (count - 1) * sizeof(float),                    \
                       "these members must be neighbours");                                        \
        f32x_gather(rows, (size_t)(index) * sizeof(Type) + offsetof(Type, first));                 \
    })

typedef struct phys_rows {
    f32x_rows parts, bodies, joints;
} phys_rows;

/* Of the first islands. A spare lane repeats the first, so that it takes no path of its own. */
static inline void phys_find_rows(phys_rows *rows, phys_island *const *islands, int count) {
    for (int lane = 0; lane < F32_LANES; lane++) {
        const phys_island *island = islands[lane < count ? lane : 0];
        rows->parts.of[lane] = island->parts;
        rows->bodies.of[lane] = island->bodies;
        rows->joints.of[lane] = island->joints;
    }
}

typedef struct posex {
    vecx origin;
    f32x_sincos rotation;
} posex;

static inline posex posex_about(vecx center, f32x_sincos rotation, vecx local_center) {
    return (posex){vecx_sub(center, vecx_rotate(rotation, local_center)), rotation};
}

PHYS_INLINE posex gather_pose(const f32x_rows *bodies, int b) {
    f32x_quad q = GATHER_(bodies, b, phys_body, pose.origin, pose.rotation.cos, 4);
    return (posex){{q.a, q.b}, {q.c, q.d}};
}

/* As phys_last_pose. */
PHYS_INLINE posex gather_last_pose(const f32x_rows *bodies, int b, vecx local_center) {
    f32x_quad center = GATHER_(bodies, b, phys_body, last_center, last_angle, 3);
    f32x_quad turn = GATHER_(bodies, b, phys_body, last_rotation, last_rotation.cos, 2);
    return posex_about((vecx){center.a, center.b}, (f32x_sincos){turn.a, turn.b}, local_center);
}

PHYS_INLINE void gather_place(const f32x_rows *bodies, int b, vecx *center, f32x *angle) {
    f32x_quad q = GATHER_(bodies, b, phys_body, center, angle, 3);
    *center = (vecx){q.a, q.b}, *angle = q.c;
}

PHYS_INLINE void gather_motion(const f32x_rows *bodies, int b, vecx *velocity, f32x *spin) {
    f32x_quad q = GATHER_(bodies, b, phys_body, velocity, spin, 3);
    *velocity = (vecx){q.a, q.b}, *spin = q.c;
}

typedef struct boxx {
    vecx low, high;
} boxx;

PHYS_INLINE boxx gather_fat_box(const f32x_rows *bodies, int b) {
    f32x_quad q = GATHER_(bodies, b, phys_body, fat.low, fat.high.y, 4);
    return (boxx){{q.a, q.b}, {q.c, q.d}};
}

typedef struct massx {
    f32x inverse_mass, inverse_inertia;
    vecx center;
} massx;

PHYS_INLINE massx gather_mass(const f32x_rows *parts, int b) {
    f32x_quad q = GATHER_(parts, b, phys_part, mass.inverse_mass, mass.center.y, 4);
    return (massx){q.a, q.b, {q.c, q.d}};
}

typedef struct jointx {
    f32x motor_speed, max_torque;
    vecx impulse;
    f32x limit_impulse, motor_impulse;
    f32x limit; /* enum phys_limit */
} jointx;

PHYS_INLINE jointx gather_joint(const f32x_rows *joints, int j) {
    f32x_quad head = GATHER_(joints, j, phys_joint, motor_speed, impulse.y, 4);
    f32x_quad tail = GATHER_(joints, j, phys_joint, impulse.y, limit, 4);
    f32x limit = __builtin_convertvector((f32x_mask)tail.d, f32x); /* an integer in memory */
    return (jointx){head.a, head.b, {head.c, head.d}, tail.b, tail.c, limit};
}

#endif
