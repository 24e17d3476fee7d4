/* LunarLander's structs. Lengths are in metres, and the names are Gymnasium's where it has one. */
#ifndef SHMVEC_LUNAR_LANDER_STATE_H
#define SHMVEC_LUNAR_LANDER_STATE_H

#include "physics/world.h"

#include <shmvec/kernel.h>

#define LANDER_SCALE 30.0 /* pixels per metre */
#define LANDER_WIDTH (600 / LANDER_SCALE)
#define LANDER_HEIGHT (400 / LANDER_SCALE)

enum {
    LANDER_CHUNKS = 11,            /* corners of the terrain */
    LANDER_PIECES = LANDER_CHUNKS, /* the edges between them, and a floor */
    LANDER_HULL = 0,               /* bodies 1 and 2 are Gymnasium's legs[0] and legs[1] */
    LANDER_BODIES = 3,
    LANDER_JOINTS = 2,
};

typedef struct {
    double gravity, wind_power, turbulence_power;
    bool continuous, enable_wind;
} LanderParams;

typedef struct {
    phys_body bodies[LANDER_BODIES];
    phys_joint joints[LANDER_JOINTS];
    double prev_shaping;
    double helipad_y;
    int64_t wind_idx, torque_idx;
    float gravity; /* the parameter's value at the last reset */
    bool has_state, has_prev_shaping, has_wind;

    phys_piece pieces[LANDER_PIECES];
    phys_contact contacts[LANDER_BODIES * LANDER_PIECES]; /* room for every pair */
    double terrain_y[LANDER_CHUNKS];
    double helipad_x1, helipad_x2;
} LanderState;

static inline double lander_chunk_x(int i) {
    return LANDER_WIDTH / (LANDER_CHUNKS - 1) * i;
}

#endif
