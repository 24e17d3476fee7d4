/* Convex polygons: their making, their mass, and the fat boxes that follow them. */
#ifndef SHMVEC_PHYSICS_POLYGON_H
#define SHMVEC_PHYSICS_POLYGON_H

#include "geometry.h"

#define PHYS_MAX_VERTICES 8

/* Vertices run counterclockwise. Face i joins vertex i to the next. */
typedef struct phys_polygon {
    phys_vec vertices[PHYS_MAX_VERTICES];
    phys_vec normals[PHYS_MAX_VERTICES];
    phys_vec centroid;
    int32_t count;
} phys_polygon;

typedef struct phys_mass {
    float mass, inverse_mass, inverse_inertia;
    phys_vec center; /* in the body's frame */
} phys_mass;

/* The convex hull of 3 to PHYS_MAX_VERTICES points, from its rightmost (then lowest) vertex. */
phys_polygon phys_polygon_around(const phys_vec *points, int count);

phys_polygon phys_rectangle(float half_width, float half_height);

/* Of a body made of these polygons, given in the order in which Box2D was given them. */
phys_mass phys_weigh(const phys_polygon *polygons, int count, float density);

/* The fat box of a polygon that has just been placed. Shapes whose fat boxes meet have a contact.
 */
phys_box phys_fat_box(const phys_polygon *polygon, phys_pose pose);

/* A new fat box for a move that covered `swept`, with room for two more such moves. */
static inline phys_box phys_fat_box_around(phys_box swept, phys_vec move) {
    phys_vec ahead = phys_scale(2.0f, move);
    phys_box fat = phys_box_grown(swept, PHYS_BOX_MARGIN);
    return (phys_box){phys_add(fat.low, (phys_vec){phys_min(ahead.x, 0), phys_min(ahead.y, 0)}),
                      phys_add(fat.high, (phys_vec){phys_max(ahead.x, 0), phys_max(ahead.y, 0)})};
}

/* If the box `swept` of a move has left the fat box, makes a new one and returns true. */
static inline bool phys_keep_around(phys_box *fat, phys_box swept, phys_vec move) {
    if (phys_box_holds(*fat, swept)) {
        return false;
    }
    *fat = phys_fat_box_around(swept, move);
    return true;
}

/* If a move has taken the polygon out of its fat box, makes a new one and returns true. */
bool phys_follow(phys_box *fat, const phys_polygon *polygon, phys_pose from, phys_pose to);

static inline int phys_next_vertex(const phys_polygon *polygon, int i) {
    return i + 1 < polygon->count ? i + 1 : 0;
}

/* The first of the vectors that reach furthest along `direction`. */
static inline int phys_furthest(const phys_vec *vectors, int count, phys_vec direction) {
    int best = 0;
    float reach = phys_dot(vectors[0], direction);
    for (int i = 1; i < count; i++) {
        float value = phys_dot(vectors[i], direction);
        best = value > reach ? i : best;
        reach = phys_max(value, reach);
    }
    return best;
}

#endif
