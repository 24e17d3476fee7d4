/* BipedalWalker's structs. Lengths are in metres, and the names are Gymnasium's where it has one.
 */
#ifndef SHMVEC_BIPEDAL_WALKER_STATE_H
#define SHMVEC_BIPEDAL_WALKER_STATE_H

#include "landscape.h"
#include "physics/world.h"

typedef struct {
    bool hardcore;
} WalkerParams;

typedef struct {
    phys_body bodies[WALKER_BODIES];
    phys_joint joints[WALKER_JOINTS];
    double prev_shaping;
    double scroll;
    double lidar_ends[WALKER_RAYS][2]; /* each ray starts at the hull's origin */
    int32_t lidar_render;              /* counts frames */
    bool has_state, has_prev_shaping;

    phys_contact contacts[WALKER_BODIES * PHYS_MAX_CONTACTS];
    WalkerLandscape landscape;
} WalkerState;

#endif
