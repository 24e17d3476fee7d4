#include "contacts.h"

phys_body phys_new_body(const phys_part *part, phys_vec origin, float angle, int rank) {
    phys_pose pose = {origin, phys_rotation_by(angle)};
    phys_vec center = phys_to_world(pose, part->mass.center);
    return (phys_body){.pose = pose,
                       .center = center,
                       .angle = angle,
                       .last_center = center,
                       .last_angle = angle,
                       .last_rotation = pose.rotation,
                       .fat = phys_fat_box(&part->shape, pose),
                       .rank = (uint16_t)rank,
                       .awake = true,
                       .placed = true};
}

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

const char *phys_fault_text(enum phys_fault fault) {
    switch (fault) {
    case PHYS_TOO_MANY_CONTACTS:
        return "a body is near more pieces of ground than the kernel has room for; "
               "use backend=\"python\" for this episode";
    case PHYS_TOO_MANY_TOUCHING:
        return "a body touches more pieces of ground than the kernel has room for; "
               "use backend=\"python\" for this episode";
    case PHYS_NOT_FINITE:
        return "a body's position is no longer a finite number; a force or parameter is too large";
    case PHYS_SOUND:
        break;
    }
    return "no fault";
}
