/* The lander's hull and legs, and how they are joined. */
#ifndef SHMVEC_LUNAR_LANDER_RIG_H
#define SHMVEC_LUNAR_LANDER_RIG_H

#include "state.h"

#define DEFAULT_FRICTION 0.2f
#define LEG_AWAY 20 /* this and the next are in pixels */
#define LEG_DOWN 18
#define FPS 50

static inline int side_of_leg(int leg) {
    return 2 * leg - 1;
}

static inline float first_angle_of_leg(int leg) {
    return (float)(side_of_leg(leg) * 0.05);
}

/* The bodies' shapes and masses. Built when the library loads, and constant from then on. */
extern phys_rig lander_rig;

#endif
