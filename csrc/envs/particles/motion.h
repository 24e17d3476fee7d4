/* The physics of all scenarios, for a group of envs at once. */
#ifndef SHMVEC_PARTICLES_MOTION_H
#define SHMVEC_PARTICLES_MOTION_H

#include "numerics/lanes.h"
#include "particles.h"

typedef struct {
    lanes x, y;
} Points;

/* One step of time. `pushes` has each agent's own force, and is used up. Lanes may share an env. */
void particles_move(const World worlds[LANE_COUNT], Points *pushes);

#endif
