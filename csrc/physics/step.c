#include "step.h"

#include "contacts.h"
#include "continuous.h"
#include "gather.h"
#include "solve.h"

static void meet_ground(const phys_rig *rig, phys_world *world) {
    for (int b = 0; b < rig->body_count; b++) {
        phys_member member = phys_member_of(rig, world, b);
        if (member.body->placed) {
            member.body->placed = false;
            phys_find_contacts(&member);
        }
        if (member.body->contact_count > 0 && member.body->awake) {
            phys_update_contacts(&member);
        }
    }
}

static inline boxx bound(const phys_polygon *shape, posex pose, boxx box) {
    for (int i = 0; i < shape->count; i++) {
        vecx point =
            vecx_add(vecx_rotate(pose.rotation, vecx_all(shape->vertices[i])), pose.origin);
        box = (boxx){{f32x_min(box.low.x, point.x), f32x_min(box.low.y, point.y)},
                     {f32x_max(box.high.x, point.x), f32x_max(box.high.y, point.y)}};
    }
    return box;
}

/* phys_track for each body of up to F32_LANES worlds. */
static void track(const phys_rig *rig, phys_world *const *worlds, int count) {
    f32x_rows bodies;
    for (int lane = 0; lane < F32_LANES; lane++) {
        bodies.of[lane] = worlds[lane < count ? lane : 0]->bodies;
    }
    const vecx skin = vecx_all((phys_vec){PHYS_SKIN, PHYS_SKIN});
    const boxx empty = {vecx_all((phys_vec){INFINITY, INFINITY}),
                        vecx_all((phys_vec){-INFINITY, -INFINITY})};
    for (int b = 0; b < rig->body_count; b++) {
        const phys_part *part = &rig->parts[b];
        posex from = gather_last_pose(&bodies, b, vecx_all(part->mass.center));
        posex to = gather_pose(&bodies, b);
        boxx swept = bound(&part->shape, to, bound(&part->shape, from, empty));
        swept = (boxx){vecx_sub(swept.low, skin), vecx_add(swept.high, skin)};
        vecx move = vecx_sub(to.origin, from.origin);

        boxx fat = gather_fat_box(&bodies, b);
        unsigned held = f32x_bits((fat.low.x <= swept.low.x) & (fat.low.y <= swept.low.y) &
                                  (swept.high.x <= fat.high.x) & (swept.high.y <= fat.high.y));
        for (unsigned left = ~held & ((1u << count) - 1); left; left &= left - 1) {
            int lane = __builtin_ctz(left);
            if (!worlds[lane]->fault) {
                phys_member member = phys_member_of(rig, worlds[lane], b);
                phys_box box = {vecx_get(&swept.low, lane), vecx_get(&swept.high, lane)};
                member.body->fat = phys_fat_box_around(box, vecx_get(&move, lane));
                phys_find_contacts(&member);
            }
        }
    }
}

void phys_step(const phys_rig *rig, phys_world *worlds, int count) {
    phys_world *moving[PHYS_MAX_WORLDS];
    int moving_count = 0;
    for (int w = 0; w < count; w++) {
        meet_ground(rig, &worlds[w]);
        moving[moving_count] = &worlds[w];
        moving_count += phys_is_awake(rig, &worlds[w]);
    }
    phys_solve(rig, worlds, count);
    for (int first = 0; first < moving_count; first += F32_LANES) {
        int left = moving_count - first;
        track(rig, moving + first, left < F32_LANES ? left : F32_LANES);
    }
    phys_resolve_impacts(rig, worlds, count);
}
