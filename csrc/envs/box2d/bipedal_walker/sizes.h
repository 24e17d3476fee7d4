/* BipedalWalker's measures and counts. Lengths are in metres. */
#ifndef SHMVEC_BIPEDAL_WALKER_SIZES_H
#define SHMVEC_BIPEDAL_WALKER_SIZES_H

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

#endif
