/* The walker's hull and legs, and how they are joined. */
#ifndef SHMVEC_BIPEDAL_WALKER_RIG_H
#define SHMVEC_BIPEDAL_WALKER_RIG_H

#include "physics/world.h"
#include "sizes.h"

#define FPS 50
#define LEG_DOWN (-8 / WALKER_SCALE)
#define LEG_H (34 / WALKER_SCALE)

static inline float first_angle_of_leg(int leg) {
    return (float)((2 * leg - 1) * 0.05);
}

/* The bodies' shapes and masses. Built when the library loads, and constant from then on. */
extern phys_rig walker_rig;

#endif
