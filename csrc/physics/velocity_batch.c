#include "velocity_batch.h"

#include "gather.h"

#include <string.h>

/* Two points so alike that K's condition number exceeds this count as one. */
#define MAX_CONDITION 1000.0f

static void load_pack(phys_velocity_batch *solver, const phys_scheme *scheme, int pack,
                      float carry) {
    phys_rows rows;
    phys_find_rows(&rows, solver->batch.islands + pack * F32_LANES,
                   phys_lanes_used(&solver->batch, pack));
    f32x_sincos rotations[PHYS_MAX_BODIES];
    for (int b = 0; b < scheme->body_count; b++) {
        Motion *motion = &solver->motions[b][pack];
        gather_motion(&rows.bodies, b, &motion->velocity, &motion->spin);
        massx mass = gather_mass(&rows.parts, b);
        motion->inverse_mass = mass.inverse_mass;
        motion->inverse_inertia = mass.inverse_inertia;
        rotations[b] = gather_pose(&rows.bodies, b).rotation;
    }

    const phys_part *parts = solver->batch.islands[0]->parts;
    for (int j = 0; j < scheme->joint_count; j++) {
        const phys_hinge *design = &scheme->hinges[j];
        Hinge *hinge = &solver->hinges[j][pack];
        jointx joint = gather_joint(&rows.joints, j);
        hinge->motor_speed = joint.motor_speed;
        hinge->motor_bound = scheme->dt * joint.max_torque;
        hinge->motor_impulse = carry * joint.motor_impulse;
        hinge->impulse = vecx_scale(f32x_all(carry), joint.impulse);
        hinge->limit_impulse = carry * joint.limit_impulse;
        hinge->limit = joint.limit;
        hinge->arm_a =
            vecx_rotate(rotations[design->a],
                        vecx_all(phys_sub(design->anchor_a, parts[design->a].mass.center)));
        hinge->arm_b =
            vecx_rotate(rotations[design->b],
                        vecx_all(phys_sub(design->anchor_b, parts[design->b].mass.center)));
        prepare_hinge(hinge, &solver->motions[design->a][pack], &solver->motions[design->b][pack]);
        solver->any_at_limit[j][pack] = f32x_bits(hinge->at_limit);
    }
}

/* Gives a lane its normal and arms. A contact acts midway between the two skins. */
static void place_touch(Touch *touch, int lane, const phys_manifold *manifold,
                        const phys_part *part, const phys_body *body) {
    phys_pose pose = phys_pose_about(body->center, body->pose.rotation, part->mass.center);
    bool on_body = manifold->face_on_body;
    phys_vec normal = on_body ? phys_rotate(pose.rotation, manifold->normal) : manifold->normal;
    phys_vec anchor = on_body ? phys_to_world(pose, manifold->anchor) : manifold->anchor;
    vecx_set(&touch->normal, lane, on_body ? phys_neg(normal) : normal);
    for (int i = 0; i < manifold->count; i++) {
        phys_vec point = on_body ? manifold->points[i] : phys_to_world(pose, manifold->points[i]);
        float depth = PHYS_SKIN - phys_dot(phys_sub(point, anchor), normal);
        phys_vec middle = phys_midpoint(phys_add(point, phys_scale(depth, normal)),
                                        phys_sub(point, phys_scale(PHYS_SKIN, normal)));
        vecx_set(&touch->points[i].arm, lane, phys_sub(middle, body->center));
    }
}

/* Works out the effective masses, and zeroes what a lane does not use. */
static void prepare_touch(Touch *touch, const Motion *body, f32x point_count) {
    f32x m = body->inverse_mass, i = body->inverse_inertia;
    vecx tangent = {touch->normal.y, -touch->normal.x};
    f32x lever1 = vecx_cross(touch->points[0].arm, touch->normal);
    f32x lever2 = vecx_cross(touch->points[1].arm, touch->normal);
    f32x k[2] = {m + i * lever1 * lever1, m + i * lever2 * lever2}, k12 = m + i * lever1 * lever2;
    f32x determinant = k[0] * k[1] - k12 * k12;
    touch->is_pair = (point_count == 2) & (k[0] * k[0] < MAX_CONDITION * determinant);

    f32x scale = f32x_keep(touch->is_pair, 1.0f / determinant);
    touch->k11 = k[0], touch->k12 = k12, touch->k22 = k[1];
    touch->n11 = -scale * k[1], touch->n12 = scale * k12, touch->n22 = -scale * k[0];
    for (int p = 0; p < 2; p++) {
        TouchPoint *point = &touch->points[p];
        f32x_mask used = p == 0 ? point_count > 0 : touch->is_pair;
        f32x lever = vecx_cross(point->arm, tangent);
        point->push_mass = f32x_keep(used, 1.0f / k[p]);
        point->grip_mass = f32x_keep(used, 1.0f / (m + i * lever * lever));
        point->push = f32x_keep(used, point->push);
        point->grip = f32x_keep(used, point->grip);
    }
}

static void warm_touch(const Touch *touch, Motion *body) {
    vecx tangent = {touch->normal.y, -touch->normal.x};
    for (int p = 0; p < 2; p++) {
        const TouchPoint *point = &touch->points[p];
        vecx impulse =
            vecx_add(vecx_scale(point->push, touch->normal), vecx_scale(point->grip, tangent));
        give(body, impulse, vecx_cross(point->arm, impulse));
    }
}

static void load_slot(phys_velocity_batch *solver, int s, float carry) {
    struct phys_slot slot = solver->batch.slots[s];
    Touch *touch = &solver->touches[s];
    memset(touch, 0, offsetof(Touch, k11));
    f32x point_count = {0};
    for (int lane = 0; lane < phys_lanes_used(&solver->batch, slot.pack); lane++) {
        const phys_island *island = phys_island_in(&solver->batch, slot.pack, lane);
        const phys_contact *contact = phys_contact_in(island, slot);
        if (contact) {
            place_touch(touch, lane, &contact->manifold, &island->parts[slot.body],
                        &island->bodies[slot.body]);
            point_count[lane] = contact->manifold.count;
            touch->friction[lane] = contact->friction;
            for (int p = 0; p < 2; p++) {
                touch->points[p].push[lane] = carry * contact->push[p];
                touch->points[p].grip[lane] = carry * contact->grip[p];
            }
        }
    }
    solver->touched[s] = &solver->motions[slot.body][slot.pack];
    prepare_touch(touch, solver->touched[s], point_count);
    solver->any_pair[s] = f32x_bits(touch->is_pair);
}

void phys_load_velocities(phys_velocity_batch *solver, const phys_scheme *scheme, bool resuming) {
    /* Box2D scales the last impulses by the ratio of the steps' lengths, which is rounded. */
    float carry = resuming ? 1 : scheme->warm ? 1.0f / scheme->dt * scheme->dt : 0;
    for (int pack = 0; pack < solver->batch.pack_count; pack++) {
        load_pack(solver, scheme, pack, carry);
    }
    for (int s = 0; s < phys_slot_count(&solver->batch); s++) {
        load_slot(solver, s, carry);
    }
    if (resuming || !scheme->warm) {
        return;
    }
    for (int s = 0; s < phys_slot_count(&solver->batch); s++) {
        warm_touch(&solver->touches[s], solver->touched[s]);
    }
    for (int n = 0; n < scheme->joint_count; n++) {
        int j = scheme->joint_order[n];
        for (int pack = 0; pack < solver->batch.pack_count; pack++) {
            warm_hinge(&solver->hinges[j][pack], &solver->motions[scheme->hinges[j].a][pack],
                       &solver->motions[scheme->hinges[j].b][pack]);
        }
    }
}

static void store_impulses(const phys_velocity_batch *solver, const phys_scheme *scheme) {
    const phys_batch *batch = &solver->batch;
    for (int i = 0; i < batch->count; i++) {
        int pack = i / F32_LANES, lane = i % F32_LANES;
        for (int j = 0; j < scheme->joint_count; j++) {
            const Hinge *hinge = &solver->hinges[j][pack];
            phys_joint *joint = &batch->islands[i]->joints[j];
            joint->impulse = vecx_get(&hinge->impulse, lane);
            joint->limit_impulse = hinge->limit_impulse[lane];
            joint->motor_impulse = hinge->motor_impulse[lane];
        }
    }
    for (int s = 0; s < phys_slot_count(batch); s++) {
        struct phys_slot slot = batch->slots[s];
        const Touch *touch = &solver->touches[s];
        for (int lane = 0; lane < phys_lanes_used(batch, slot.pack); lane++) {
            phys_contact *contact = phys_contact_in(phys_island_in(batch, slot.pack, lane), slot);
            for (int p = 0; contact && p < (touch->is_pair[lane] ? 2 : 1); p++) {
                contact->push[p] = touch->points[p].push[lane];
                /* The sign of a zero would depend on the other lanes. */
                contact->grip[p] = touch->points[p].grip[lane] + 0.0f;
            }
        }
    }
}

void phys_store_velocities(const phys_velocity_batch *solver, const phys_scheme *scheme) {
    for (int i = 0; i < solver->batch.count; i++) {
        int pack = i / F32_LANES, lane = i % F32_LANES;
        for (int b = 0; b < scheme->body_count; b++) {
            phys_body *body = &solver->batch.islands[i]->bodies[b];
            body->velocity = vecx_get(&solver->motions[b][pack].velocity, lane);
            body->spin = solver->motions[b][pack].spin[lane];
        }
    }
    if (scheme->warm) {
        store_impulses(solver, scheme);
    }
}
