#include "world.h"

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
