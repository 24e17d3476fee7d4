#include "distance.h"

#define MAX_ROUNDS 20

/* A point of the shapes' Minkowski difference. The shapes meet where that holds the origin. */
typedef struct Corner {
    phys_vec on[2], gap;
    float weight;
    uint8_t vertex[2];
} Corner;

typedef struct Simplex {
    Corner corners[3];
    int count;
} Simplex;

static inline Corner corner_of(const phys_outline shapes[2], const phys_pose poses[2], int first,
                               int second) {
    phys_vec a = phys_to_world(poses[0], shapes[0].vertices[first]);
    phys_vec b = phys_to_world(poses[1], shapes[1].vertices[second]);
    return (Corner){{a, b}, phys_sub(b, a), 1, {(uint8_t)first, (uint8_t)second}};
}

static float extent_of(const Simplex *simplex) {
    const Corner *c = simplex->corners;
    if (simplex->count == 1) {
        return 0;
    }
    phys_vec side = phys_sub(c[1].gap, c[0].gap);
    return simplex->count == 2 ? phys_length(side) : phys_cross(side, phys_sub(c[2].gap, c[0].gap));
}

/* The origin's barycentric weights on a line, not yet normalised. */
typedef struct Weights {
    float from, to;
} Weights;

static Weights weights_between(phys_vec from, phys_vec to) {
    phys_vec along = phys_sub(to, from);
    return (Weights){phys_dot(to, along), -phys_dot(from, along)};
}

static bool is_between(Weights weights) {
    return weights.from > 0 && weights.to > 0;
}

static void keep_corner(Simplex *simplex, int i) {
    simplex->corners[0] = simplex->corners[i];
    simplex->corners[0].weight = 1;
    simplex->count = 1;
}

static void keep_side(Simplex *simplex, int from, int to, Weights weights) {
    float scale = 1.0f / (weights.from + weights.to);
    Corner *c = simplex->corners;
    c[from].weight = weights.from * scale;
    c[to].weight = weights.to * scale;
    if (to == 2) {
        c[1 - from] = c[2];
    }
    simplex->count = 2;
}

/* These two cut a simplex down to its feature nearest the origin. */
static void reduce_segment(Simplex *simplex) {
    Weights weights = weights_between(simplex->corners[0].gap, simplex->corners[1].gap);
    if (weights.to <= 0) {
        keep_corner(simplex, 0);
    } else if (weights.from <= 0) {
        keep_corner(simplex, 1);
    } else {
        keep_side(simplex, 0, 1, weights);
    }
}

static void reduce_triangle(Simplex *simplex) {
    phys_vec a = simplex->corners[0].gap, b = simplex->corners[1].gap, c = simplex->corners[2].gap;
    Weights ab = weights_between(a, b), ac = weights_between(a, c), bc = weights_between(b, c);
    float area = phys_cross(phys_sub(b, a), phys_sub(c, a));
    float inner[3] = {area * phys_cross(b, c), area * phys_cross(c, a), area * phys_cross(a, b)};

    /* After rounding the regions may overlap, so their order matters. */
    if (ab.to <= 0 && ac.to <= 0) {
        keep_corner(simplex, 0);
    } else if (is_between(ab) && inner[2] <= 0) {
        keep_side(simplex, 0, 1, ab);
    } else if (is_between(ac) && inner[1] <= 0) {
        keep_side(simplex, 0, 2, ac);
    } else if (ab.from <= 0 && bc.to <= 0) {
        keep_corner(simplex, 1);
    } else if (ac.from <= 0 && bc.from <= 0) {
        keep_corner(simplex, 2);
    } else if (is_between(bc) && inner[0] <= 0) {
        keep_side(simplex, 1, 2, bc);
    }
}

static phys_vec toward_origin(const Simplex *simplex) {
    phys_vec back = phys_neg(simplex->corners[0].gap);
    if (simplex->count == 1) {
        return back;
    }
    phys_vec side = phys_sub(simplex->corners[1].gap, simplex->corners[0].gap);
    return phys_cross(side, back) > 0 ? phys_neg(phys_right(side)) : phys_right(side);
}

static phys_vec nearest_point(const Simplex *simplex, int shape) {
    const Corner *c = simplex->corners;
    if (simplex->count == 1) {
        return c[0].on[shape];
    }
    return phys_add(phys_scale(c[0].weight, c[0].on[shape]),
                    phys_scale(c[1].weight, c[1].on[shape]));
}

static uint64_t pair_bit(const Corner *corner) {
    return (uint64_t)1 << (corner->vertex[0] * PHYS_MAX_VERTICES + corner->vertex[1]);
}

float phys_distance(const phys_outline shapes[2], const phys_pose poses[2], phys_closest *closest) {
    Simplex simplex = {.count = closest->count};
    for (int i = 0; i < simplex.count; i++) {
        simplex.corners[i] = corner_of(shapes, poses, closest->vertex[i][0], closest->vertex[i][1]);
    }
    if (simplex.count > 1) {
        float then = closest->extent, now = extent_of(&simplex);
        if (now < 0.5f * then || 2.0f * then < now || now < FLT_EPSILON) {
            simplex.count = 0;
        }
    }
    if (simplex.count == 0) {
        simplex.corners[simplex.count++] = corner_of(shapes, poses, 0, 0);
    }

    for (int round = 0; round < MAX_ROUNDS; round++) {
        uint64_t seen = 0;
        for (int i = 0; i < simplex.count; i++) {
            seen |= pair_bit(&simplex.corners[i]);
        }
        if (simplex.count == 2) {
            reduce_segment(&simplex);
        } else if (simplex.count == 3) {
            reduce_triangle(&simplex);
        }
        if (simplex.count == 3) {
            break;
        }
        phys_vec search = toward_origin(&simplex);
        if (phys_dot(search, search) < FLT_EPSILON * FLT_EPSILON) {
            break;
        }
        Corner found = corner_of(shapes, poses,
                                 phys_furthest(shapes[0].vertices, shapes[0].count,
                                               phys_unrotate(poses[0].rotation, phys_neg(search))),
                                 phys_furthest(shapes[1].vertices, shapes[1].count,
                                               phys_unrotate(poses[1].rotation, search)));
        if (seen & pair_bit(&found)) {
            break;
        }
        simplex.corners[simplex.count++] = found;
    }

    closest->count = simplex.count;
    closest->extent = extent_of(&simplex);
    for (int i = 0; i < simplex.count; i++) {
        closest->vertex[i][0] = simplex.corners[i].vertex[0];
        closest->vertex[i][1] = simplex.corners[i].vertex[1];
    }
    if (simplex.count == 3) {
        return 0;
    }
    return phys_length(phys_sub(nearest_point(&simplex, 0), nearest_point(&simplex, 1)));
}

bool phys_overlap(phys_outline first, phys_pose first_pose, phys_outline second,
                  phys_pose second_pose) {
    phys_closest closest = {0};
    float distance = phys_distance((phys_outline[]){first, second},
                                   (phys_pose[]){first_pose, second_pose}, &closest);
    return distance - 2 * PHYS_SKIN < 10.0f * FLT_EPSILON;
}
