/* Both kinds of contact pick the face of least overlap, take the other shape's most opposed side,
 * and clip that side to the face's width. */
#include "manifold.h"

#define TOUCHING (2.0f * PHYS_SKIN)
#define NO_TOUCH ((phys_manifold){0})

/* A point's name: a face or vertex of the first shape, against the other kind on the second. */
typedef struct Feature {
    uint8_t first, second;
    bool first_is_face;
} Feature;

typedef struct Side {
    phys_vec ends[2];
    Feature features[2];
} Side;

static uint8_t encode(Feature feature, bool swapped) {
    if (swapped) {
        feature = (Feature){feature.second, feature.first, !feature.first_is_face};
    }
    return (uint8_t)(feature.first_is_face << 6 | feature.first << 3 | feature.second);
}

/* Cuts off what lies beyond a line through the face's vertex. False if no length is left. */
static inline bool clip(Side *side, phys_vec outward, float offset, int vertex) {
    float beyond[2] = {phys_dot(outward, side->ends[0]) - offset,
                       phys_dot(outward, side->ends[1]) - offset};
    if (beyond[0] <= 0 && beyond[1] <= 0) {
        return true;
    }
    if (!(beyond[0] * beyond[1] < 0)) {
        return false;
    }
    int kept = beyond[0] <= 0 ? 0 : 1;
    phys_vec along = phys_sub(side->ends[1], side->ends[0]);
    phys_vec cut = phys_add(side->ends[0], phys_scale(beyond[0] / (beyond[0] - beyond[1]), along));
    *side = (Side){{side->ends[kept], cut},
                   {side->features[kept], {(uint8_t)vertex, side->features[0].second, false}}};
    return true;
}

/* A bias toward the first shape's face keeps a resting contact from flickering between the two. */
static bool is_clearly_better(float second_gap, float first_gap) {
    return second_gap > 0.98f * first_gap + 0.001f;
}

static void add_point(phys_manifold *manifold, phys_vec point, uint8_t feature) {
    manifold->points[manifold->count] = point;
    manifold->features[manifold->count++] = feature;
}

phys_manifold phys_touch_edge(const phys_piece *edge, const phys_polygon *body, phys_pose pose) {
    /* An edge has two sides. The one that faces the body's centroid is used. */
    const phys_vec *ends = edge->ends;
    bool front =
        phys_dot(edge->normal, phys_sub(phys_to_world(pose, body->centroid), ends[0])) >= 0;
    phys_vec up = front ? edge->normal : phys_neg(edge->normal);

    phys_vec vertices[PHYS_MAX_VERTICES], normals[PHYS_MAX_VERTICES];
    float edge_gap = FLT_MAX;
    for (int i = 0; i < body->count; i++) {
        vertices[i] = phys_to_world(pose, body->vertices[i]);
        edge_gap = phys_min(phys_dot(up, phys_sub(vertices[i], ends[0])), edge_gap);
    }
    if (edge_gap > TOUCHING) {
        return NO_TOUCH;
    }

    int best = 0, opposed = 0;
    float body_gap = -FLT_MAX, opposition = FLT_MAX;
    for (int i = 0; i < body->count; i++) {
        normals[i] = phys_rotate(pose.rotation, body->normals[i]);
        float gap = phys_min(phys_dot(normals[i], phys_sub(ends[0], vertices[i])),
                             phys_dot(normals[i], phys_sub(ends[1], vertices[i])));
        best = gap > body_gap ? i : best;
        body_gap = phys_max(gap, body_gap);
        float alignment = phys_dot(up, normals[i]);
        opposed = alignment < opposition ? i : opposed;
        opposition = phys_min(alignment, opposition);
    }
    if (body_gap > TOUCHING) {
        return NO_TOUCH;
    }

    phys_manifold manifold = {.face_on_body = is_clearly_better(body_gap, edge_gap)};
    const phys_vec *corners; /* the face runs from corners[from] to corners[to] */
    int from, to;
    phys_vec normal;
    Side side;
    if (manifold.face_on_body) {
        corners = vertices, from = best, to = phys_next_vertex(body, best), normal = normals[best];
        Feature feature = {0, (uint8_t)best, false};
        side = (Side){{ends[0], ends[1]}, {feature, feature}};
        manifold.normal = body->normals[best], manifold.anchor = body->vertices[best];
    } else {
        corners = ends, from = !front, to = front, normal = up;
        int next = phys_next_vertex(body, opposed);
        side = (Side){{vertices[opposed], vertices[next]},
                      {{0, (uint8_t)opposed, true}, {0, (uint8_t)next, true}}};
        manifold.normal = up, manifold.anchor = ends[from];
    }

    phys_vec back = phys_right(normal), forth = phys_neg(back);
    if (!clip(&side, back, phys_dot(back, corners[from]), from) ||
        !clip(&side, forth, phys_dot(forth, corners[to]), to)) {
        return NO_TOUCH;
    }
    for (int i = 0; i < 2; i++) {
        phys_vec point = side.ends[i];
        if (phys_dot(normal, phys_sub(point, corners[from])) <= TOUCHING) {
            add_point(&manifold, manifold.face_on_body ? point : phys_to_local(pose, point),
                      encode(side.features[i], manifold.face_on_body));
        }
    }
    return manifold;
}

typedef struct Placed {
    const phys_polygon *polygon;
    phys_pose pose;
} Placed;

typedef struct Face {
    int index;
    float gap;
} Face;

static Face measure_face(const Placed *own, const Placed *other, int index) {
    const phys_polygon *theirs = other->polygon;
    phys_vec normal = phys_rotate(own->pose.rotation, own->polygon->normals[index]);
    int deepest = phys_furthest(theirs->vertices, theirs->count,
                                phys_neg(phys_unrotate(other->pose.rotation, normal)));
    phys_vec gap = phys_sub(phys_to_world(other->pose, theirs->vertices[deepest]),
                            phys_to_world(own->pose, own->polygon->vertices[index]));
    return (Face){index, phys_dot(gap, normal)};
}

static Face measure_neighbour(const Placed *own, const Placed *other, Face face, int way) {
    int index = face.index + way, count = own->polygon->count;
    return measure_face(own, other, index < 0 ? count - 1 : index == count ? 0 : index);
}

/* Climbs from the face that looks at the other's centroid, so the maximum may be a local one. */
static Face widest_gap(const Placed *own, const Placed *other) {
    phys_vec toward = phys_sub(phys_to_world(other->pose, other->polygon->centroid),
                               phys_to_world(own->pose, own->polygon->centroid));
    Face best = measure_face(own, other,
                             phys_furthest(own->polygon->normals, own->polygon->count,
                                           phys_unrotate(own->pose.rotation, toward)));
    Face before = measure_neighbour(own, other, best, -1);
    Face after = measure_neighbour(own, other, best, +1);
    int way = before.gap > best.gap && before.gap > after.gap ? -1 : +1;
    for (Face next = way < 0 ? before : after; next.gap > best.gap;
         next = measure_neighbour(own, other, best, way)) {
        best = next;
    }
    return best;
}

phys_manifold phys_touch_polygon(const phys_polygon *ground, const phys_polygon *body,
                                 phys_pose pose, bool body_first) {
    Placed shapes[2];
    shapes[body_first] = (Placed){ground, PHYS_IDENTITY};
    shapes[!body_first] = (Placed){body, pose};
    Face faces[2];
    for (int i = 0; i < 2; i++) {
        faces[i] = widest_gap(&shapes[i], &shapes[1 - i]);
        if (faces[i].gap > TOUCHING) {
            return NO_TOUCH;
        }
    }
    bool second = is_clearly_better(faces[1].gap, faces[0].gap);
    const Placed *own = &shapes[second], *other = &shapes[!second];
    int from = faces[second].index, to = phys_next_vertex(own->polygon, from);

    phys_vec facing = phys_unrotate(other->pose.rotation,
                                    phys_rotate(own->pose.rotation, own->polygon->normals[from]));
    int vertex = phys_furthest(other->polygon->normals, other->polygon->count, phys_neg(facing));
    Side side;
    for (int i = 0; i < 2; i++, vertex = phys_next_vertex(other->polygon, vertex)) {
        side.ends[i] = phys_to_world(other->pose, other->polygon->vertices[vertex]);
        side.features[i] = (Feature){(uint8_t)from, (uint8_t)vertex, true};
    }

    phys_vec start = own->polygon->vertices[from], end = own->polygon->vertices[to];
    phys_vec along = phys_unit(phys_sub(end, start));
    phys_manifold manifold = {.normal = phys_right(along),
                              .anchor = phys_midpoint(start, end),
                              .face_on_body = second != body_first};
    along = phys_rotate(own->pose.rotation, along);
    start = phys_to_world(own->pose, start), end = phys_to_world(own->pose, end);
    if (!clip(&side, phys_neg(along), TOUCHING - phys_dot(along, start), from) ||
        !clip(&side, along, phys_dot(along, end) + TOUCHING, to)) {
        return NO_TOUCH;
    }
    phys_vec normal = phys_right(along);
    for (int i = 0; i < 2; i++) {
        if (phys_dot(normal, side.ends[i]) - phys_dot(normal, start) <= TOUCHING) {
            add_point(&manifold, phys_to_local(other->pose, side.ends[i]),
                      encode(side.features[i], second));
        }
    }
    return manifold;
}
