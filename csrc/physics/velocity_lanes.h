/* The velocity constraints, one island per lane.
 *
 * Each constraint measures a relative velocity, multiplies it by an effective mass to get the
 * impulse that would cancel it, clamps the impulse accumulated so far, and applies the change. */
#ifndef SHMVEC_PHYSICS_VELOCITY_LANES_H
#define SHMVEC_PHYSICS_VELOCITY_LANES_H

#include "vec_lanes.h"

typedef struct Motion {
    vecx velocity;
    f32x spin;
    f32x inverse_mass, inverse_inertia;
} Motion;

PHYS_INLINE vecx velocity_at(const Motion *body, vecx arm) {
    return (vecx){body->velocity.x - body->spin * arm.y, body->velocity.y + body->spin * arm.x};
}

PHYS_INLINE void give(Motion *body, vecx impulse, f32x angular) {
    body->velocity = vecx_add(body->velocity, vecx_scale(body->inverse_mass, impulse));
    body->spin += body->inverse_inertia * angular;
}

PHYS_INLINE void take(Motion *body, vecx impulse, f32x angular) {
    body->velocity = vecx_sub(body->velocity, vecx_scale(body->inverse_mass, impulse));
    body->spin -= body->inverse_inertia * angular;
}

/* A hinge pins two points together (x and y), and at a limit it also stops the turning (z). The
 * symmetric matrix K maps an impulse to the change in those three relative velocities. */
typedef struct Hinge {
    f32x motor_speed, motor_mass, motor_bound, motor_impulse;
    vecx arm_a, arm_b;
    vecx impulse;
    f32x xx, xy, yy, pin_scale; /* K's upper block, and -1 / its determinant */

    f32x xz, yz, zz, cofactors[3], full_scale;
    f32x limit_impulse;
    f32x limit; /* enum phys_limit */
    f32x_mask at_limit;
} Hinge;

PHYS_INLINE void prepare_hinge(Hinge *h, const Motion *a, const Motion *b) {
    vecx ra = h->arm_a, rb = h->arm_b;
    f32x ia = a->inverse_inertia, ib = b->inverse_inertia;
    f32x linear = a->inverse_mass + b->inverse_mass;
    h->xx = linear + ra.y * ra.y * ia + rb.y * rb.y * ib;
    h->xy = -ra.y * ra.x * ia - rb.y * rb.x * ib;
    h->yy = linear + ra.x * ra.x * ia + rb.x * rb.x * ib;
    h->xz = -ra.y * ia - rb.y * ib;
    h->yz = ra.x * ia + rb.x * ib;
    h->zz = ia + ib;
    h->cofactors[0] = h->yy * h->zz - h->yz * h->yz;
    h->cofactors[1] = h->yz * h->xz - h->xy * h->zz;
    h->cofactors[2] = h->xy * h->yz - h->yy * h->xz;
    h->pin_scale = -f32x_inverse(h->xx * h->yy - h->xy * h->xy);
    h->full_scale =
        -f32x_inverse(h->xx * h->cofactors[0] + h->xy * h->cofactors[1] + h->xz * h->cofactors[2]);
    h->motor_mass = f32x_inverse(h->zz);
    h->at_limit = h->limit != 0;
}

PHYS_INLINE void warm_hinge(const Hinge *h, Motion *a, Motion *b) {
    take(a, h->impulse, vecx_cross(h->arm_a, h->impulse) + h->motor_impulse + h->limit_impulse);
    give(b, h->impulse, vecx_cross(h->arm_b, h->impulse) + h->motor_impulse + h->limit_impulse);
}

PHYS_INLINE void solve_motor(Hinge *restrict h, Motion *restrict a, Motion *restrict b) {
    f32x excess = b->spin - a->spin - h->motor_speed;
    f32x total =
        f32x_clamp(h->motor_impulse - h->motor_mass * excess, -h->motor_bound, h->motor_bound);
    f32x change = total - h->motor_impulse;
    h->motor_impulse = total;
    a->spin -= a->inverse_inertia * change;
    b->spin += b->inverse_inertia * change;
}

PHYS_INLINE vecx hinge_drift(const Hinge *h, const Motion *a, const Motion *b) {
    vecx drift = vecx_sub(velocity_at(b, h->arm_b), a->velocity);
    return (vecx){drift.x + a->spin * h->arm_a.y, drift.y - a->spin * h->arm_a.x};
}

PHYS_INLINE vecx pin_impulse(const Hinge *h, vecx drift) {
    return (vecx){h->pin_scale * (h->yy * drift.x - h->xy * drift.y),
                  h->pin_scale * (h->xx * drift.y - h->xy * drift.x)};
}

/* What one solution of a hinge added to its impulses. */
typedef struct HingeChange {
    vecx impulse;
    f32x limit_impulse;
} HingeChange;

/* For a pack with no lane at a limit. */
PHYS_INLINE HingeChange solve_free_hinge(Hinge *restrict h, Motion *restrict a,
                                         Motion *restrict b) {
    vecx impulse = pin_impulse(h, hinge_drift(h, a, b));
    h->impulse = vecx_add(h->impulse, impulse);
    take(a, impulse, vecx_cross(h->arm_a, impulse));
    give(b, impulse, vecx_cross(h->arm_b, impulse));
    return (HingeChange){impulse, {0}};
}

/* Solves all three rows by Cramer's rule. A limit can only push. Where it would have to pull, its
 * impulse is withdrawn and the pin is solved alone; a free lane is that case with none to withdraw.
 */
PHYS_INLINE HingeChange solve_hinge(Hinge *restrict h, Motion *restrict a, Motion *restrict b) {
    vecx d = hinge_drift(h, a, b);
    f32x dz = b->spin - a->spin;
    f32x z =
        h->full_scale * (h->xx * (h->yy * dz - h->yz * d.y) + h->xy * (h->yz * d.x - h->xy * dz) +
                         h->xz * (h->xy * d.y - h->yy * d.x));
    vecx held = {
        h->full_scale * (d.x * h->cofactors[0] + d.y * h->cofactors[1] + dz * h->cofactors[2]),
        h->full_scale * (h->xx * (d.y * h->zz - dz * h->yz) + h->xy * (dz * h->xz - d.x * h->zz) +
                         h->xz * (d.x * h->yz - d.y * h->xz))};
    f32x before = h->limit_impulse, total = before + z;
    f32x_mask holds = h->at_limit & (h->limit * total <= 0);
    vecx impulse = held;
    h->limit_impulse = total;
    if (f32x_bits(holds) != F32_ALL_BITS) {
        vecx released = pin_impulse(h, (vecx){d.x - before * h->xz, d.y - before * h->yz});
        impulse = vecx_select(holds, held, released);
        z = f32x_select(holds, z, -before);
        h->limit_impulse = f32x_keep(holds, total);
    }
    h->impulse = vecx_add(h->impulse, impulse);
    take(a, impulse, vecx_cross(h->arm_a, impulse) + z);
    give(b, impulse, vecx_cross(h->arm_b, impulse) + z);
    return (HingeChange){impulse, z};
}

typedef struct TouchPoint {
    vecx arm;
    f32x grip_mass, push_mass;
    f32x grip, push;
} TouchPoint;

/* A contact with the ground. The normal points at the body. */
typedef struct Touch {
    vecx normal;
    f32x friction;
    TouchPoint points[2];
    f32x k11, k12, k22; /* K maps the two pushes to the points' normal velocities */
    f32x n11, n12, n22; /* minus its inverse */
    f32x_mask is_pair;  /* the lanes that use the second point */
} Touch;

PHYS_INLINE void solve_friction(Touch *restrict touch, int which, Motion *restrict body) {
    TouchPoint *point = &touch->points[which];
    if (!f32x_bits((point->push != 0) | (point->grip != 0))) {
        return; /* many points touch without bearing a load */
    }
    vecx tangent = {touch->normal.y, -touch->normal.x};
    f32x slip = vecx_dot(velocity_at(body, point->arm), tangent);
    f32x bound = touch->friction * point->push;
    f32x total = f32x_clamp(point->grip - point->grip_mass * slip, -bound, bound);
    vecx impulse = vecx_scale(total - point->grip, tangent);
    point->grip = total;
    give(body, impulse, vecx_cross(point->arm, impulse));
}

PHYS_INLINE f32x lone_push(const TouchPoint *point, f32x parting) {
    return f32x_max(point->push - point->push_mass * parting, (f32x){0});
}

/* For a pack in which no lane has a pair. */
PHYS_INLINE void solve_push(Touch *restrict touch, Motion *restrict body) {
    TouchPoint *point = &touch->points[0];
    f32x total = lone_push(point, vecx_dot(velocity_at(body, point->arm), touch->normal));
    vecx impulse = vecx_scale(total - point->push, touch->normal);
    point->push = total;
    give(body, impulse, vecx_cross(point->arm, impulse));
}

/* Two points are solved together: find pushes x >= 0 that leave velocities K x + b >= 0, with one
 * of each pair zero. In order of preference both push, the first, the second, or neither. If
 * rounding rules out all four, the pushes stay. */
PHYS_INLINE void solve_pushes(Touch *restrict touch, Motion *restrict body) {
    TouchPoint *p1 = &touch->points[0], *p2 = &touch->points[1];
    f32x parting = vecx_dot(velocity_at(body, p1->arm), touch->normal);
    f32x b1 = parting - (touch->k11 * p1->push + touch->k12 * p2->push);
    f32x b2 = vecx_dot(velocity_at(body, p2->arm), touch->normal) -
              (touch->k12 * p1->push + touch->k22 * p2->push);

    vecx both = {touch->n11 * b1 + touch->n12 * b2, touch->n12 * b1 + touch->n22 * b2};
    f32x first = -p1->push_mass * b1, second = -p2->push_mass * b2;
    f32x_mask use_both = (both.x >= 0) & (both.y >= 0);
    f32x_mask use_first = (first >= 0) & (touch->k12 * first + b2 >= 0);
    f32x_mask use_second = (second >= 0) & (touch->k12 * second + b1 >= 0);
    f32x_mask stay = ~(use_first | use_second | ((b1 >= 0) & (b2 >= 0)));
    vecx x = {f32x_select(use_first, first, f32x_keep(stay, p1->push)),
              f32x_select(use_second & ~use_first, second, f32x_keep(stay, p2->push))};
    x = vecx_select(use_both, both, x);
    /* In a lane with one point, K's inverse and so `both` are zero. */
    x.x = f32x_select(touch->is_pair, x.x, lone_push(p1, parting));

    vecx i1 = vecx_scale(x.x - p1->push, touch->normal);
    vecx i2 = vecx_scale(x.y - p2->push, touch->normal);
    p1->push = x.x;
    p2->push = x.y;
    give(body, vecx_add(i1, i2), vecx_cross(p1->arm, i1) + vecx_cross(p2->arm, i2));
}

#endif
