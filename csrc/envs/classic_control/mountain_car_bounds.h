/* The default limits of both mountain cars, and the bounds of their observations. */
#ifndef SHMVEC_MOUNTAIN_CAR_BOUNDS_H
#define SHMVEC_MOUNTAIN_CAR_BOUNDS_H

#define MIN_POSITION (-1.2)
#define MAX_POSITION 0.6
#define MAX_SPEED 0.07

static const double LOWS[] = {MIN_POSITION, -MAX_SPEED};
static const double HIGHS[] = {MAX_POSITION, MAX_SPEED};

#endif
