#include "polygon.h"

#define THIRD (1.0f / 3.0f)

static int rightmost(const phys_vec *points, int count) {
    int best = 0;
    for (int i = 1; i < count; i++) {
        phys_vec p = points[i], q = points[best];
        if (p.x > q.x || (p.x == q.x && p.y < q.y)) {
            best = i;
        }
    }
    return best;
}

/* The point that has all others on its left, seen from `from`; of several in line, the last. */
static int next_on_hull(const phys_vec *points, int count, int from) {
    int best = from == 0 ? 1 : 0;
    for (int i = best + 1; i < count; i++) {
        phys_vec held = phys_sub(points[best], points[from]);
        phys_vec tried = phys_sub(points[i], points[from]);
        float turn = phys_cross(held, tried);
        if (turn < 0 || (turn == 0 && phys_dot(tried, tried) > phys_dot(held, held))) {
            best = i;
        }
    }
    return best;
}

/* Sums over the triangles that join each face to one apex. */
typedef struct Fan {
    float area;
    phys_vec centroid; /* from the apex */
    float moment;      /* the second moment of area about the apex */
} Fan;

static Fan fan_from(const phys_polygon *polygon, phys_vec apex) {
    Fan fan = {0};
    for (int i = 0; i < polygon->count; i++) {
        phys_vec a = phys_sub(polygon->vertices[i], apex);
        phys_vec b = phys_sub(polygon->vertices[phys_next_vertex(polygon, i)], apex);
        float doubled = phys_cross(a, b), area = 0.5f * doubled;
        fan.area += area;
        fan.centroid = phys_add(fan.centroid, phys_scale(area * THIRD, phys_add(a, b)));
        fan.moment += (0.25f * THIRD * doubled) *
                      ((a.x * a.x + b.x * a.x + b.x * b.x) + (a.y * a.y + b.y * a.y + b.y * b.y));
    }
    fan.centroid = phys_scale(1.0f / fan.area, fan.centroid);
    return fan;
}

phys_polygon phys_polygon_around(const phys_vec *points, int count) {
    phys_polygon polygon = {0};
    int first = rightmost(points, count), at = first;
    do {
        polygon.vertices[polygon.count++] = points[at];
        at = next_on_hull(points, count, at);
    } while (at != first && polygon.count < count);

    for (int i = 0; i < polygon.count; i++) {
        phys_vec next = polygon.vertices[phys_next_vertex(&polygon, i)];
        polygon.normals[i] = phys_unit(phys_right(phys_sub(next, polygon.vertices[i])));
    }
    polygon.centroid = fan_from(&polygon, (phys_vec){0, 0}).centroid;
    return polygon;
}

phys_polygon phys_rectangle(float half_width, float half_height) {
    float x = half_width, y = half_height;
    return (phys_polygon){.vertices = {{-x, -y}, {x, -y}, {x, y}, {-x, y}},
                          .normals = {{0, -1}, {1, 0}, {0, 1}, {-1, 0}},
                          .count = 4};
}

phys_mass phys_weigh(const phys_polygon *polygons, int count, float density) {
    float total = 0, inertia = 0; /* about the body's origin */
    phys_vec weighted = {0, 0};
    for (int p = count - 1; p >= 0; p--) {
        const phys_polygon *polygon = &polygons[p];
        phys_vec mean = {0, 0};
        for (int i = 0; i < polygon->count; i++) {
            mean = phys_add(mean, polygon->vertices[i]);
        }
        mean = phys_scale(1.0f / (float)polygon->count, mean);

        Fan fan = fan_from(polygon, mean);
        float mass = density * fan.area;
        phys_vec center = phys_add(fan.centroid, mean);
        total += mass;
        weighted = phys_add(weighted, phys_scale(mass, center));
        inertia += density * fan.moment +
                   mass * (phys_dot(center, center) - phys_dot(fan.centroid, fan.centroid));
    }
    phys_vec center = phys_scale(1.0f / total, weighted);
    return (phys_mass){.mass = total,
                       .inverse_mass = 1.0f / total,
                       .inverse_inertia = 1.0f / (inertia - total * phys_dot(center, center)),
                       .center = center};
}

static phys_box bound(const phys_polygon *polygon, phys_pose pose, phys_box box) {
    for (int i = 0; i < polygon->count; i++) {
        box = phys_box_with(box, phys_to_world(pose, polygon->vertices[i]));
    }
    return box;
}

static const phys_box EMPTY = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};

phys_box phys_fat_box(const phys_polygon *polygon, phys_pose pose) {
    return phys_box_grown(phys_box_grown(bound(polygon, pose, EMPTY), PHYS_SKIN), PHYS_BOX_MARGIN);
}

bool phys_follow(phys_box *fat, const phys_polygon *polygon, phys_pose from, phys_pose to) {
    phys_box swept = phys_box_grown(bound(polygon, to, bound(polygon, from, EMPTY)), PHYS_SKIN);
    return phys_keep_around(fat, swept, phys_sub(to.origin, from.origin));
}
