/* The terrain, obstacles and clouds of one episode. */
#ifndef SHMVEC_BIPEDAL_WALKER_LANDSCAPE_H
#define SHMVEC_BIPEDAL_WALKER_LANDSCAPE_H

#include "physics/ground.h"
#include "sizes.h"

#include <shmvec/kernel.h>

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

/* Replaces the last episode's landscape, if there was one. */
void walker_make_landscape(WalkerLandscape *landscape, shmvec_rng *rng, bool hardcore, bool first);

static inline int walker_piece_count(const WalkerLandscape *landscape) {
    return WALKER_EDGES + landscape->obstacle_count;
}

static inline int walker_body_rank(const WalkerLandscape *landscape, int body) {
    return landscape->ranks[walker_piece_count(landscape) + body];
}

#endif
