/* A batch of islands, laid out in lanes for the velocity solver. */
#ifndef SHMVEC_PHYSICS_VELOCITY_BATCH_H
#define SHMVEC_PHYSICS_VELOCITY_BATCH_H

#include "island.h"
#include "velocity_lanes.h"

typedef struct phys_velocity_batch {
    phys_batch batch;
    Motion motions[PHYS_MAX_BODIES][PHYS_PACKS];
    Hinge hinges[PHYS_MAX_JOINTS][PHYS_PACKS];
    bool any_at_limit[PHYS_MAX_JOINTS][PHYS_PACKS];
    Motion *touched[PHYS_SLOTS];
    bool any_pair[PHYS_SLOTS];
    Touch touches[PHYS_SLOTS];
} phys_velocity_batch;

/* Fills the lanes from `batch`. At the start of a warm step, this applies the last step's impulses.
 * When resuming what phys_store_velocities left, they have been applied. */
void phys_load_velocities(phys_velocity_batch *solver, const phys_scheme *scheme, bool resuming);

void phys_store_velocities(const phys_velocity_batch *solver, const phys_scheme *scheme);

#endif
