/* Plane geometry in float32, and the tolerances that the whole engine shares.
 *
 * The engine gives Box2D's bits, so every sum and product in csrc/physics is grouped as Box2D
 * groups it. Two liberties are taken, as they can change only the sign of a zero, and no such sign
 * reaches a position or a velocity: a negation may move, and a term that is zero may go. */
#ifndef SHMVEC_PHYSICS_GEOMETRY_H
#define SHMVEC_PHYSICS_GEOMETRY_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define PHYS_PI 3.14159265359f
#define PHYS_SLOP 0.005f                            /* metres of overlap or gap that are let be */
#define PHYS_ANGULAR_SLOP (2.0f / 180.0f * PHYS_PI) /* the same for a joint's limit */
#define PHYS_SKIN (2.0f * PHYS_SLOP)                /* every shape is this much thicker */
#define PHYS_BOX_MARGIN 0.1f                        /* of a fat box around its shape */

typedef struct phys_vec {
    float x, y;
} phys_vec;

typedef struct phys_rotation {
    float sin, cos;
} phys_rotation;

/* Where a shape's own frame lies in the world. */
typedef struct phys_pose {
    phys_vec origin;
    phys_rotation rotation;
} phys_pose;

#define PHYS_IDENTITY ((phys_pose){{0, 0}, {0, 1}})

typedef struct phys_box {
    phys_vec low, high;
} phys_box;

static inline float phys_min(float a, float b) {
    return a < b ? a : b;
}

static inline float phys_max(float a, float b) {
    return a > b ? a : b;
}

/* Rounds two Python floats, as Box2D's binding does. */
static inline phys_vec phys_vec_of(double x, double y) {
    return (phys_vec){(float)x, (float)y};
}

static inline phys_vec phys_add(phys_vec a, phys_vec b) {
    return (phys_vec){a.x + b.x, a.y + b.y};
}

static inline phys_vec phys_sub(phys_vec a, phys_vec b) {
    return (phys_vec){a.x - b.x, a.y - b.y};
}

static inline phys_vec phys_neg(phys_vec a) {
    return (phys_vec){-a.x, -a.y};
}

static inline phys_vec phys_scale(float factor, phys_vec a) {
    return (phys_vec){factor * a.x, factor * a.y};
}

static inline float phys_dot(phys_vec a, phys_vec b) {
    return a.x * b.x + a.y * b.y;
}

static inline float phys_cross(phys_vec a, phys_vec b) {
    return a.x * b.y - a.y * b.x;
}

/* A quarter turn clockwise. */
static inline phys_vec phys_right(phys_vec a) {
    return (phys_vec){a.y, -a.x};
}

static inline phys_vec phys_midpoint(phys_vec a, phys_vec b) {
    return phys_scale(0.5f, phys_add(a, b));
}

static inline phys_vec phys_lerp(phys_vec from, phys_vec to, float t) {
    return phys_add(phys_scale(1.0f - t, from), phys_scale(t, to));
}

static inline float phys_length(phys_vec a) {
    return sqrtf(phys_dot(a, a));
}

/* A vector too short to have a direction stays as it is. */
static inline phys_vec phys_unit(phys_vec a) {
    float length = phys_length(a);
    return length < FLT_EPSILON ? a : phys_scale(1.0f / length, a);
}

/* The builtins let the compiler make one call to sincosf of the two, as it does in Box2D. */
static inline phys_rotation phys_rotation_by(float angle) {
    return (phys_rotation){__builtin_sinf(angle), __builtin_cosf(angle)};
}

static inline phys_vec phys_rotate(phys_rotation r, phys_vec a) {
    return (phys_vec){r.cos * a.x - r.sin * a.y, r.sin * a.x + r.cos * a.y};
}

static inline phys_vec phys_unrotate(phys_rotation r, phys_vec a) {
    return (phys_vec){r.cos * a.x + r.sin * a.y, r.cos * a.y - r.sin * a.x};
}

static inline phys_vec phys_to_world(phys_pose pose, phys_vec local) {
    return phys_add(phys_rotate(pose.rotation, local), pose.origin);
}

static inline phys_vec phys_to_local(phys_pose pose, phys_vec world) {
    return phys_unrotate(pose.rotation, phys_sub(world, pose.origin));
}

/* The pose that puts the point `local_center` at `center`. */
static inline phys_pose phys_pose_about(phys_vec center, phys_rotation r, phys_vec local_center) {
    return (phys_pose){phys_sub(center, phys_rotate(r, local_center)), r};
}

static inline phys_box phys_box_with(phys_box box, phys_vec point) {
    return (phys_box){{phys_min(box.low.x, point.x), phys_min(box.low.y, point.y)},
                      {phys_max(box.high.x, point.x), phys_max(box.high.y, point.y)}};
}

static inline phys_box phys_box_grown(phys_box box, float by) {
    return (phys_box){{box.low.x - by, box.low.y - by}, {box.high.x + by, box.high.y + by}};
}

static inline bool phys_boxes_meet(phys_box a, phys_box b) {
    return (b.low.x <= a.high.x) & (b.low.y <= a.high.y) & (a.low.x <= b.high.x) &
           (a.low.y <= b.high.y);
}

static inline bool phys_box_holds(phys_box outer, phys_box inner) {
    return (outer.low.x <= inner.low.x) & (outer.low.y <= inner.low.y) &
           (inner.high.x <= outer.high.x) & (inner.high.y <= outer.high.y);
}

#endif
