/* What the two scenarios share in which adversaries, who come first, chase the other agents. */
#ifndef SHMVEC_PARTICLES_CHASE_H
#define SHMVEC_PARTICLES_CHASE_H

#include "../episodes.h"

static const Body HUNTER = {
    .size = 0.075, .thrust = 3, .top_speed = 1, .moves = true, .collides = true};
static const Body OBSTACLE = {.size = 0.2, .collides = true};

static inline Body quarry(double size, double pace) {
    return (Body){
        .size = size, .thrust = 4 * pace, .top_speed = 1.3 * pace, .moves = true, .collides = true};
}

static inline Group hunters(const World *world) {
    return (Group){0, world->params->num_adversaries};
}

static inline Group prey(const World *world) {
    return (Group){world->params->num_adversaries, world->cast->agents.end};
}

static inline void report_catches(const World *world, int self, double *out) {
    out[0] = self < hunters(world).end ? touching(world, self, prey(world)) : 0;
}

#endif
