/* CarRacing's track: a closed loop of stations, with a tile from each back to the one before. */
#ifndef SHMVEC_CAR_RACING_TRACK_H
#define SHMVEC_CAR_RACING_TRACK_H

#include "shmvec/kernel.h"

#define TRACK_SCALE 6.0                /* Gymnasium gives lengths in sixths of a metre */
#define PLAYFIELD (2000 / TRACK_SCALE) /* from the origin to each side of the square field */
#define TRACK_STEP (21 / TRACK_SCALE)  /* between stations; tile 0 closes the loop at any length */
#define TRACK_WIDTH (40 / TRACK_SCALE) /* from the centre line to each side */
#define KERB_WIDTH (8 / TRACK_SCALE)

enum { MAX_TILES = 640 };

typedef struct Station {
    double bearing; /* about the origin, of the station before */
    double heading, x, y;
    shmvec_turn across; /* the unit vector to the right of the road */
} Station;

typedef struct Tile {
    bool kerbed;
    int8_t kerb_side; /* 1 on the right, -1 on the left; 0 collapses it onto the centre line */
    bool visited;     /* by a wheel */
    bool touched;     /* by any part of the car, which wipes off the tile's own shade */
} Tile;

typedef struct Track {
    int32_t length;
    Tile tiles[MAX_TILES];
    union {
        Station stations[MAX_TILES];
        double numbers[MAX_TILES * sizeof(Station) / sizeof(double)]; /* for Python to read */
    };
} Track;

/* Draws tracks until one closes. False if that one has too few or too many tiles to lay; its
 * length is set either way. */
bool track_generate(Track *track, shmvec_rng *rng);

/* The corners of a strip along a tile, between two signed distances from the centre line. */
static inline void track_strip(const Track *track, int tile, double from, double to,
                               shmvec_point corners[4]) {
    const Station *head = &track->stations[tile];
    const Station *tail = &track->stations[(tile > 0 ? tile : track->length) - 1];
    corners[0] =
        (shmvec_point){head->x + from * head->across.cos, head->y + from * head->across.sin};
    corners[1] = (shmvec_point){head->x + to * head->across.cos, head->y + to * head->across.sin};
    corners[2] = (shmvec_point){tail->x + to * tail->across.cos, tail->y + to * tail->across.sin};
    corners[3] =
        (shmvec_point){tail->x + from * tail->across.cos, tail->y + from * tail->across.sin};
}

/* False only if the tile and its kerb lie further than `radius` from `center`. */
static inline bool track_may_reach(const Track *track, int tile, shmvec_point center,
                                   double radius) {
    double dx = track->stations[tile].x - center.x, dy = track->stations[tile].y - center.y;
    double reach = radius + TRACK_STEP + TRACK_WIDTH + KERB_WIDTH;
    return tile == 0 || dx * dx + dy * dy <= reach * reach;
}

#endif
