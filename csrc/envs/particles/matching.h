/* For the scenarios in which each agent is to take one of as many places. */
#ifndef SHMVEC_PARTICLES_MATCHING_H
#define SHMVEC_PARTICLES_MATCHING_H

#include "particles.h"

/* Pairs agents and places so that the sum of the distances is least, and gives every agent the
 * same reward for that. Returns whether the episode is over. */
bool score_by_places(const World *world, const Point *places, double *rewards);

#endif
