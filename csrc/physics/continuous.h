/* Continuous collision. Private to the engine. */
#ifndef SHMVEC_PHYSICS_CONTINUOUS_H
#define SHMVEC_PHYSICS_CONTINUOUS_H

#include "world.h"

/* Takes back the part of the step in which a body sank into the ground, and does it again. */
void phys_resolve_impacts(const phys_rig *rig, phys_world *worlds, int count);

#endif
