/* The whole step of worlds that have a ground. */
#ifndef SHMVEC_PHYSICS_STEP_H
#define SHMVEC_PHYSICS_STEP_H

#include "world.h"

/* Advances each world by the rig's dt. */
void phys_step(const phys_rig *rig, phys_world *worlds, int count);

#endif
