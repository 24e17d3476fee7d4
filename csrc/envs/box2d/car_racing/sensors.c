/* Tiles push nothing, so Box2D's contacts and fat boxes leave no trace: a shape is on a tile
 * exactly when the overlap test says so. */
#include "sensors.h"

#define REACH (4 * PHYS_SKIN) /* shapes further apart than this surely do not overlap */

typedef struct Shape {
    phys_outline outline;
    phys_pose pose;
    phys_box box;
    uint32_t rank;
} Shape;

static uint16_t take_rank(Ranks *ranks) {
    return ranks->free_count > 0 ? ranks->free[--ranks->free_count] : (uint16_t)ranks->ever_used++;
}

void sensors_rank(Ranks *ranks, int tile_count) {
    if (ranks->tile_count > 0) {
        for (int i = 0; i < ranks->tile_count; i++) {
            ranks->free[ranks->free_count++] = ranks->tiles[i];
        }
        for (int i = 0; i < CAR_SHAPES; i++) { /* a body's shapes go from the newest */
            ranks->free[ranks->free_count++] =
                ranks->car[i < HULL_PIECES ? HULL_PIECES - 1 - i : i];
        }
    }
    ranks->tile_count = tile_count;
    for (int i = 0; i < tile_count; i++) {
        ranks->tiles[i] = take_rank(ranks);
    }
    for (int i = 0; i < CAR_SHAPES; i++) {
        ranks->car[i] = take_rank(ranks);
    }
}

static Shape shape_of(const phys_polygon *polygon, phys_pose pose, uint32_t rank) {
    phys_box box = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (int i = 0; i < polygon->count; i++) {
        box = phys_box_with(box, phys_to_world(pose, polygon->vertices[i]));
    }
    return (Shape){phys_outline_of(polygon), pose, phys_box_grown(box, REACH / 2), rank};
}

static phys_polygon tile_polygon(const Track *track, int tile) {
    shmvec_point corners[4];
    track_strip(track, tile, -TRACK_WIDTH, TRACK_WIDTH, corners);
    phys_vec points[4];
    for (int i = 0; i < 4; i++) {
        points[i] = phys_vec_of(corners[i].x, corners[i].y);
    }
    return phys_polygon_around(points, 4);
}

/* Zero if the shapes are apart. Otherwise, contacts made together begin in falling order of it. */
static uint32_t contact_between(const Shape *a, const Shape *b) {
    const Shape *first = a->rank < b->rank ? a : b, *second = a->rank < b->rank ? b : a;
    bool overlap = phys_boxes_meet(a->box, b->box) &&
                   phys_overlap(first->outline, first->pose, second->outline, second->pose);
    return overlap ? first->rank << 16 | second->rank : 0;
}

/* Gives the contact by which a wheel first visits the tile, or zero. */
static uint32_t read_tile(Tile *tile, const Shape *ground, const Shape *shapes, Wheel *wheels) {
    uint32_t earliest = 0;
    for (int i = 0; i < WHEELS; i++) {
        if (!tile->visited || !wheels[i].on_road) {
            uint32_t contact = contact_between(ground, &shapes[HULL_PIECES + i]);
            wheels[i].on_road |= contact != 0;
            earliest = contact > earliest ? contact : earliest;
        }
    }
    uint32_t visit = tile->visited ? 0 : earliest;
    tile->visited |= earliest != 0;
    tile->touched |= earliest != 0;
    for (int i = 0; i < HULL_PIECES && !tile->touched; i++) {
        tile->touched = contact_between(ground, &shapes[i]) != 0;
    }
    return visit;
}

Visits sensors_read(Track *track, Car *car, const CarModel *model, const Ranks *ranks) {
    Shape shapes[CAR_SHAPES];
    for (int i = 0; i < HULL_PIECES; i++) {
        shapes[i] = shape_of(&model->hull[i], car->bodies[HULL].pose, ranks->car[i]);
    }
    for (int i = 0; i < WHEELS; i++) {
        shapes[HULL_PIECES + i] =
            shape_of(&model->wheel, car->bodies[1 + i].pose, ranks->car[HULL_PIECES + i]);
        car->wheels[i].on_road = false;
    }
    phys_box all = shapes[0].box;
    for (int i = 1; i < CAR_SHAPES; i++) {
        all = phys_box_with(phys_box_with(all, shapes[i].box.low), shapes[i].box.high);
    }
    phys_vec middle = phys_midpoint(all.low, all.high);
    double radius = phys_length(phys_sub(all.high, middle));

    /* Tile 0 lies under the new car. So its visit is in the first step, among contacts that were
     * all made together. */
    Visits visits = {0};
    uint32_t start_visit = 0;
    for (int i = 0; i < track->length; i++) {
        if (track_may_reach(track, i, (shmvec_point){middle.x, middle.y}, radius)) {
            phys_polygon polygon = tile_polygon(track, i);
            Shape ground = shape_of(&polygon, PHYS_IDENTITY, ranks->tiles[i]);
            uint32_t visit = read_tile(&track->tiles[i], &ground, shapes, car->wheels);
            start_visit = i == 0 ? visit : start_visit;
            visits.count += visit != 0;
            visits.start_place += start_visit != 0 && visit >= start_visit;
        }
    }
    return visits;
}
