/* Which tiles the car is on. */
#ifndef SHMVEC_CAR_RACING_SENSORS_H
#define SHMVEC_CAR_RACING_SENSORS_H

#include "car.h"
#include "track.h"

enum { CAR_SHAPES = HULL_PIECES + WHEELS, MAX_SHAPES = MAX_TILES + CAR_SHAPES };

/* The order of the numbers that Box2D's broad phase gives the shapes. It decides which shape comes
 * first in an overlap test, and in which order the tiles of one step are counted. Gymnasium keeps
 * one world for all episodes, and a new shape takes the number that was freed last. */
typedef struct Ranks {
    int32_t tile_count, free_count, ever_used;
    uint16_t tiles[MAX_TILES];
    uint16_t car[CAR_SHAPES]; /* the hull's pieces, then the wheels */
    uint16_t free[MAX_SHAPES];
} Ranks;

typedef struct Visits {
    int32_t count;       /* of the tiles that a wheel has reached for the first time */
    int32_t start_place; /* tile 0's place among them, from 1; 0 if it is not among them */
} Visits;

/* Frees the last episode's shapes, if any, and ranks a new track and car. */
void sensors_rank(Ranks *ranks, int tile_count);

/* Updates the wheels' `on_road` and the tiles' `visited` and `touched`. */
Visits sensors_read(Track *track, Car *car, const CarModel *model, const Ranks *ranks);

#endif
