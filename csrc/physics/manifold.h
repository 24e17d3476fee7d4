/* Where a body's polygon touches a piece of the ground. */
#ifndef SHMVEC_PHYSICS_MANIFOLD_H
#define SHMVEC_PHYSICS_MANIFOLD_H

#include "ground.h"

/* Up to two points of one shape against a face of the other, each in its own shape's frame. */
typedef struct phys_manifold {
    phys_vec normal, anchor; /* of the face */
    phys_vec points[2];
    uint8_t features[2]; /* equal from step to step while a point stays the same one */
    uint8_t count;
    bool face_on_body;
} phys_manifold;

phys_manifold phys_touch_edge(const phys_piece *edge, const phys_polygon *body, phys_pose pose);

/* Of two faces that fit about equally well, that of the shape that comes first is taken. */
phys_manifold phys_touch_polygon(const phys_polygon *ground, const phys_polygon *body,
                                 phys_pose pose, bool body_first);

#endif
