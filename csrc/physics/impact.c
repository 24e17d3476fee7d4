/* Conservative advancement: find the axis that separates the shapes now, advance to when they meet
 * along that axis, and repeat. */
#include "impact.h"

enum { MAX_AXES = 20, MAX_VERTICES_TRIED = 16, MAX_ROOT_STEPS = 50, NO_FACE = -1 };

typedef struct Pair {
    phys_outline shapes[2];
    phys_sweep sweep;
    int moving; /* which of the shapes */
    float gap;  /* between the outlines, at an impact */
} Pair;

typedef struct Moment {
    float time;
    phys_pose poses[2];
} Moment;

/* Fixed in the world between two vertices, or the normal of a face that carries it along. */
typedef struct Axis {
    int face_of; /* a shape, or NO_FACE */
    phys_vec direction, face_center;
} Axis;

static Moment moment_at(const Pair *pair, float time) {
    const phys_sweep *sweep = &pair->sweep;
    float angle = (1.0f - time) * sweep->from_angle + time * sweep->to_angle;
    Moment moment = {time, {PHYS_IDENTITY, PHYS_IDENTITY}};
    moment.poses[pair->moving] = phys_pose_about(phys_lerp(sweep->from, sweep->to, time),
                                                 phys_rotation_by(angle), sweep->local_center);
    return moment;
}

static phys_vec vertex_at(const Pair *pair, const Moment *moment, int shape, int vertex) {
    return phys_to_world(moment->poses[shape], pair->shapes[shape].vertices[vertex]);
}

static float separation(const Pair *pair, const Axis *axis, const uint8_t vertex[2],
                        const Moment *moment) {
    if (axis->face_of == NO_FACE) {
        return phys_dot(
            phys_sub(vertex_at(pair, moment, 1, vertex[1]), vertex_at(pair, moment, 0, vertex[0])),
            axis->direction);
    }
    int other = 1 - axis->face_of;
    phys_pose pose = moment->poses[axis->face_of];
    return phys_dot(phys_sub(vertex_at(pair, moment, other, vertex[other]),
                             phys_to_world(pose, axis->face_center)),
                    phys_rotate(pose.rotation, axis->direction));
}

static Axis axis_between(const Pair *pair, const phys_closest *closest, const Moment *moment) {
    const uint8_t *first = closest->vertex[0], *second = closest->vertex[1];
    if (closest->count == 1) {
        phys_vec gap =
            phys_sub(vertex_at(pair, moment, 1, first[1]), vertex_at(pair, moment, 0, first[0]));
        return (Axis){.face_of = NO_FACE, .direction = phys_unit(gap)};
    }
    int shape = first[0] == second[0] ? 1 : 0;
    phys_vec a = pair->shapes[shape].vertices[first[shape]];
    phys_vec b = pair->shapes[shape].vertices[second[shape]];
    Axis axis = {shape, phys_unit(phys_right(phys_sub(b, a))), phys_midpoint(a, b)};
    if (separation(pair, &axis, first, moment) < 0) {
        axis.direction = phys_neg(axis.direction);
    }
    return axis;
}

static void find_deepest(const Pair *pair, const Axis *axis, const Moment *moment,
                         uint8_t vertex[2]) {
    phys_vec onward = axis->direction; /* from the first shape to the second */
    if (axis->face_of != NO_FACE) {
        onward = phys_rotate(moment->poses[axis->face_of].rotation, onward);
        onward = axis->face_of == 0 ? onward : phys_neg(onward);
    }
    for (int shape = 0; shape < 2; shape++, onward = phys_neg(onward)) {
        const phys_outline *outline = &pair->shapes[shape];
        phys_vec local = phys_unrotate(moment->poses[shape].rotation, onward);
        vertex[shape] = shape == axis->face_of
                            ? 0
                            : (uint8_t)phys_furthest(outline->vertices, outline->count, local);
    }
}

/* Moves `late` back to when the vertices are at the impact gap, by bisection and secant in turn. */
static void find_root(const Pair *pair, const Axis *axis, const uint8_t vertex[2], float early,
                      float early_gap, Moment *late, float late_gap) {
    float t0 = early, gap0 = early_gap, t1 = late->time, gap1 = late_gap;
    for (int step = 0; step < MAX_ROOT_STEPS; step++) {
        float time =
            step % 2 ? t0 + (pair->gap - gap0) * (t1 - t0) / (gap1 - gap0) : 0.5f * (t0 + t1);
        Moment moment = moment_at(pair, time);
        float gap = separation(pair, axis, vertex, &moment);
        if (fabsf(gap - pair->gap) < PHYS_IMPACT_TOLERANCE) {
            *late = moment;
            return;
        }
        if (gap > pair->gap) {
            t0 = time, gap0 = gap;
        } else {
            t1 = time, gap1 = gap;
        }
    }
}

static bool find_impact(const Pair *pair, float *time) {
    const float near = pair->gap - PHYS_IMPACT_TOLERANCE, far = pair->gap + PHYS_IMPACT_TOLERANCE;
    const Moment end = moment_at(pair, 1);
    Moment now = moment_at(pair, 0);
    phys_closest closest = {0};
    for (int axes = 0; axes < MAX_AXES; axes++) {
        *time = now.time;
        float distance = phys_distance(pair->shapes, now.poses, &closest);
        if (distance < far) {
            return distance > 0;
        }

        Axis axis = axis_between(pair, &closest, &now);
        Moment late = end;
        for (int tried = 0; tried < MAX_VERTICES_TRIED; tried++) {
            uint8_t vertex[2];
            find_deepest(pair, &axis, &late, vertex);
            float late_gap = separation(pair, &axis, vertex, &late);
            if (late_gap > far) {
                return false;
            }
            if (late_gap > near) {
                now = late;
                break;
            }
            float gap = separation(pair, &axis, vertex, &now);
            if (gap <= far) {
                return gap >= near;
            }
            find_root(pair, &axis, vertex, now.time, gap, &late, late_gap);
        }
    }
    return false;
}

bool phys_find_impact(phys_outline fixed, phys_outline moving, phys_sweep sweep, bool moving_first,
                      float *time) {
    float whole_turns = 2.0f * PHYS_PI * floorf(sweep.from_angle / (2.0f * PHYS_PI));
    sweep.from_angle -= whole_turns;
    sweep.to_angle -= whole_turns;
    Pair pair = {{fixed, fixed}, sweep, moving_first ? 0 : 1, PHYS_IMPACT_GAP};
    pair.shapes[pair.moving] = moving;
    return find_impact(&pair, time);
}

bool phys_find_disc_impact(phys_outline fixed, phys_vec from, phys_vec to, float radius,
                           float *time) {
    const phys_vec center = {0, 0};
    float gap = phys_max(PHYS_IMPACT_GAP, PHYS_SKIN + radius - 3.0f * PHYS_SLOP);
    return find_impact(&(Pair){{fixed, {&center, 1}}, {.from = from, .to = to}, 1, gap}, time);
}
