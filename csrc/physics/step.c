#include "step.h"

#include "contacts.h"
#include "continuous.h"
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

void phys_step(const phys_rig *rig, phys_world *worlds, int count) {
    bool moves[PHYS_MAX_WORLDS];
    for (int w = 0; w < count; w++) {
        meet_ground(rig, &worlds[w]);
        moves[w] = phys_is_awake(rig, &worlds[w]);
    }
    phys_solve(rig, worlds, count);
    for (int w = 0; w < count; w++) {
        for (int b = 0; b < rig->body_count && moves[w] && !worlds[w].fault; b++) {
            phys_member member = phys_member_of(rig, &worlds[w], b);
            phys_track(&member);
        }
    }
    phys_resolve_impacts(rig, worlds, count);
}
