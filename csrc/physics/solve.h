/* The motion of figures, apart from their meeting with the ground. */
#ifndef SHMVEC_PHYSICS_SOLVE_H
#define SHMVEC_PHYSICS_SOLVE_H

#include "world.h"

/* The part of a step that needs no ground: forces, joints, known contacts, motion and sleep. A
 * figure with no body awake stays as it is. An env without a ground calls this alone, and may then
 * use phys_last_pose and phys_follow to keep fat boxes of its own. */
void phys_solve(const phys_rig *rig, phys_world *worlds, int count);

#endif
