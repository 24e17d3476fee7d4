/* The distance between two convex shapes, by the Gilbert-Johnson-Keerthi method. */
#ifndef SHMVEC_PHYSICS_DISTANCE_H
#define SHMVEC_PHYSICS_DISTANCE_H

#include "polygon.h"

/* A view of the vertices of an edge or a convex polygon. */
typedef struct phys_outline {
    const phys_vec *vertices;
    int count;
} phys_outline;

static inline phys_outline phys_outline_of(const phys_polygon *polygon) {
    return (phys_outline){polygon->vertices, polygon->count};
}

/* The closest features of two shapes, as one to three pairs of vertices. */
typedef struct phys_closest {
    int count;
    uint8_t vertex[3][2]; /* by pair, then by shape */
    float extent;         /* of the simplex that the pairs span: a length or a doubled area */
} phys_closest;

/* Skins are left out. The search starts from `closest`, zeroed the first time, and updates it.
 * Rounding depends on which shape comes first. */
float phys_distance(const phys_outline shapes[2], const phys_pose poses[2], phys_closest *closest);

/* Whether the shapes or their skins meet: what a sensor reports. */
bool phys_overlap(phys_outline first, phys_pose first_pose, phys_outline second,
                  phys_pose second_pose);

#endif
