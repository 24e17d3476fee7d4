/* The picture of one cell. Each is painted when a process first needs it, and then kept. */
#ifndef SHMVEC_MINIGRID_TILES_H
#define SHMVEC_MINIGRID_TILES_H

#include "grid.h"

enum { MG_NO_AGENT = 4, MG_TILES = MG_OUTSIDE * (MG_NO_AGENT + 1) * 2 };

typedef struct mg_tiles {
    int32_t size;    /* pixels along a side */
    uint8_t *pixels; /* room for MG_TILES tiles */
    bool painted[MG_TILES];
} mg_tiles;

/* Rows of red, green and blue. `agent` is the direction of an agent on the cell, or MG_NO_AGENT. */
const uint8_t *mg_tile(mg_tiles *tiles, mg_cell cell, int agent, bool highlighted);

#endif
