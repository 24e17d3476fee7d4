/* BipedalWalker's structs. Lengths are in metres, and the names are Gymnasium's where it has one.
 */
#ifndef SHMVEC_BIPEDAL_WALKER_H
#define SHMVEC_BIPEDAL_WALKER_H

#include "physics/world.h"

#include <shmvec/kernel.h>

#define WALKER_SCALE 30.0 /* pixels per metre */
#define WALKER_WIDTH (600 / WALKER_SCALE)
#define WALKER_HEIGHT (400 / WALKER_SCALE)
#define WALKER_TERRAIN_STEP (14 / WALKER_SCALE) /* terrain_x[i] is i times this */
#define WALKER_TERRAIN_HEIGHT (WALKER_HEIGHT / 4)

enum {
    WALKER_TERRAIN_LENGTH = 200,
    WALKER_START_PAD = 20, /* steps of flat ground */
    WALKER_GRASS = 10,     /* a stretch between obstacles has at least half as many steps */
    WALKER_EDGES = WALKER_TERRAIN_LENGTH - 1,
    /* Pits are the densest: two polygons in five steps, then five of grass. Stairs that begin at
     * the very end add four more. */
    WALKER_MAX_OBSTACLES = (WALKER_TERRAIN_LENGTH - WALKER_START_PAD) / 5 + 4,
    WALKER_MAX_PIECES = WALKER_EDGES + WALKER_MAX_OBSTACLES,
    WALKER_CLOUDS = WALKER_TERRAIN_LENGTH / 20,
    WALKER_CLOUD_CORNERS = 5,
    WALKER_RAYS = 10,
    WALKER_HULL = 0, /* bodies 1 to 4 are Gymnasium's legs: thigh, shin, thigh, shin */
    WALKER_BODIES = 5,
    WALKER_JOINTS = 4,
};

typedef struct {
    bool hardcore;
} WalkerParams;

typedef struct {
    phys_piece pieces[WALKER_MAX_PIECES];
    phys_polygon obstacles[WALKER_MAX_OBSTACLES]; /* in the order of their making */
    int32_t obstacle_count;
    /* The ranks that Box2D would give the next shapes, in order. Its world outlives an episode and
     * hands out again what the last one gave back, so they depend on all earlier episodes. */
    uint16_t ranks[WALKER_MAX_PIECES + WALKER_BODIES];
    double terrain_y[WALKER_TERRAIN_LENGTH];
    double clouds[WALKER_CLOUDS][WALKER_CLOUD_CORNERS][2];
} WalkerLandscape;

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

/* The bodies' shapes and masses. Built when the library loads, and constant from then on. */
extern phys_rig walker_rig;

/* Replaces the last episode's landscape, if there was one. */
void walker_make_landscape(WalkerLandscape *landscape, shmvec_rng *rng, bool hardcore, bool first);

static inline int walker_piece_count(const WalkerLandscape *landscape) {
    return WALKER_EDGES + landscape->obstacle_count;
}

static inline int walker_body_rank(const WalkerLandscape *landscape, int body) {
    return landscape->ranks[walker_piece_count(landscape) + body];
}

void bipedal_walker_draw(shmvec_env *env, shmvec_canvas *canvas);

#endif
