/* When a moving shape first strikes a fixed one. */
#ifndef SHMVEC_PHYSICS_IMPACT_H
#define SHMVEC_PHYSICS_IMPACT_H

#include "distance.h"

/* A shape strikes another when they come within PHYS_IMPACT_GAP, give or take the tolerance. That
 * is well inside the skins, so resting shapes do not strike each other. */
#define PHYS_IMPACT_GAP phys_max(PHYS_SLOP, 2.0f * PHYS_SKIN - 3.0f * PHYS_SLOP)
#define PHYS_IMPACT_TOLERANCE (0.25f * PHYS_SLOP)

#define PHYS_MAX_IMPACTS 9 /* per contact and step */
#define PHYS_TOO_LATE (1.0f - 10.0f * FLT_EPSILON)

/* A steady motion of a body's center and angle, from time 0 to time 1. */
typedef struct phys_sweep {
    phys_vec from, to;
    float from_angle, to_angle;
    phys_vec local_center;
} phys_sweep;

/* Gives false if there is no impact, and also if the shapes already overlap. `fixed` is in world
 * coordinates. Rounding depends on which shape counts as the first. */
bool phys_find_impact(phys_outline fixed, phys_outline moving, phys_sweep sweep, bool moving_first,
                      float *time);

/* The same for a disc whose center moves from one point to another. */
bool phys_find_disc_impact(phys_outline fixed, phys_vec from, phys_vec to, float radius,
                           float *time);

#endif
