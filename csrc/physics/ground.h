/* The fixed part of a world: edges and polygons in world coordinates, sorted from left to right. */
#ifndef SHMVEC_PHYSICS_GROUND_H
#define SHMVEC_PHYSICS_GROUND_H

#include "distance.h"

#define PHYS_EDGE (-1)

typedef struct phys_piece {
    phys_box fat;
    phys_vec reach;   /* the furthest right and up of this fat box and of all before it */
    phys_vec ends[2]; /* of an edge */
    phys_vec normal;  /* of an edge: to its right */
    float friction;
    int16_t polygon; /* an index into the ground's polygons, or PHYS_EDGE */
    uint16_t rank;   /* see phys_body */
} phys_piece;

/* A view of arrays in an env's state. */
typedef struct phys_ground {
    const phys_piece *pieces;
    const phys_polygon *polygons;
    int32_t count;
} phys_ground;

phys_piece phys_edge_piece(phys_vec from, phys_vec to, float friction, int rank);
phys_piece phys_polygon_piece(const phys_polygon *polygons, int index, float friction, int rank);

/* Puts a piece in its place among `count` others. Quickest when pieces come from left to right. */
void phys_insert_piece(phys_piece *pieces, int count, phys_piece piece);

/* The pieces whose fat boxes may meet a box, as a range of indices. */
typedef struct phys_range {
    int first, end;
} phys_range;

phys_range phys_pieces_near(const phys_ground *ground, phys_box box);

static inline phys_outline phys_piece_outline(const phys_ground *ground, const phys_piece *piece) {
    return piece->polygon == PHYS_EDGE ? (phys_outline){piece->ends, 2}
                                       : phys_outline_of(&ground->polygons[piece->polygon]);
}

/* Casts up to 32 rays from one point. Each fraction is how much of its ray lies before the first
 * hit, or 1. Bit i of the result tells whether ray i hit. */
uint32_t phys_cast_rays(const phys_ground *ground, phys_vec origin, const phys_vec *ends,
                        float *fractions, int count);

#endif
