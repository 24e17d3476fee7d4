#include "ground.h"

#include "numerics/lanes_f32.h"

phys_piece phys_edge_piece(phys_vec from, phys_vec to, float friction, int rank) {
    phys_box box = phys_box_with((phys_box){from, from}, to);
    return (phys_piece){.fat = phys_box_grown(phys_box_grown(box, PHYS_SKIN), PHYS_BOX_MARGIN),
                        .ends = {from, to},
                        .normal = phys_right(phys_unit(phys_sub(to, from))),
                        .friction = friction,
                        .polygon = PHYS_EDGE,
                        .rank = (uint16_t)rank};
}

phys_piece phys_polygon_piece(const phys_polygon *polygons, int index, float friction, int rank) {
    return (phys_piece){.fat = phys_fat_box(&polygons[index], PHYS_IDENTITY),
                        .friction = friction,
                        .polygon = (int16_t)index,
                        .rank = (uint16_t)rank};
}

void phys_insert_piece(phys_piece *pieces, int count, phys_piece piece) {
    int at = count;
    for (; at > 0 && pieces[at - 1].fat.low.x > piece.fat.low.x; at--) {
        pieces[at] = pieces[at - 1];
    }
    pieces[at] = piece;
    for (; at <= count; at++) {
        phys_vec own = pieces[at].fat.high, before = at ? pieces[at - 1].reach : own;
        pieces[at].reach = (phys_vec){phys_max(own.x, before.x), phys_max(own.y, before.y)};
    }
}

phys_range phys_pieces_near(const phys_ground *ground, phys_box box) {
    if (ground->count == 0 || ground->pieces[ground->count - 1].reach.y < box.low.y) {
        return (phys_range){0, 0};
    }
    /* Pieces are spread about evenly, so a guess is nearer than a bisection's first reads. */
    const phys_piece *pieces = ground->pieces;
    const int last = ground->count - 1;
    float share = (box.low.x - pieces[0].reach.x) / (pieces[last].reach.x - pieces[0].reach.x);
    int first = (int)(phys_max(phys_min(share, 1), 0) * (float)last);
    while (first > 0 && pieces[first - 1].reach.x >= box.low.x) {
        first--;
    }
    while (first < last && pieces[first].reach.x < box.low.x) {
        first++;
    }
    int end = first;
    while (end < ground->count && ground->pieces[end].fat.low.x <= box.high.x) {
        end++;
    }
    return (phys_range){first, end};
}

/* Rays from one origin, a lane each. The nearest hit does not depend on the order of the pieces. */
typedef struct Rays {
    f32x x, y; /* from the origin to the end */
    f32x fraction;
    f32x_mask hit;
} Rays;

static void record_hits(Rays *rays, f32x_mask hit, f32x fraction) {
    rays->fraction = f32x_select(hit, fraction, rays->fraction);
    rays->hit |= hit;
}

static void cast_at_edge(Rays *rays, phys_vec origin, const phys_piece *edge) {
    phys_vec start = edge->ends[0], along = phys_sub(edge->ends[1], start);
    f32x closing = edge->normal.x * rays->x + edge->normal.y * rays->y;
    f32x t = phys_dot(edge->normal, phys_sub(start, origin)) / closing;
    f32x x = (origin.x + t * rays->x) - start.x, y = (origin.y + t * rays->y) - start.y;
    f32x place = (x * along.x + y * along.y) / phys_dot(along, along);
    /* A parallel ray has an infinite or undefined t, which fails these tests. */
    record_hits(rays, (t >= 0) & (t <= rays->fraction) & (place >= 0) & (place <= 1), t);
}

static void cast_at_polygon(Rays *rays, phys_vec origin, const phys_polygon *polygon) {
    f32x entry = {0}, exit = rays->fraction;
    f32x_mask entered = {0}, missed = {0};
    for (int i = 0; i < polygon->count; i++) {
        phys_vec normal = polygon->normals[i];
        f32x depth = f32x_all(phys_dot(normal, phys_sub(polygon->vertices[i], origin)));
        f32x closing = normal.x * rays->x + normal.y * rays->y, t = depth / closing;
        f32x_mask enters = (closing < 0) & (depth < entry * closing);
        entry = f32x_select(enters, t, entry);
        exit = f32x_select((closing > 0) & (depth < exit * closing), t, exit);
        entered |= enters;
        missed |= ((closing == 0) & (depth < 0)) | (exit < entry);
    }
    record_hits(rays, entered & ~missed, entry);
}

uint32_t phys_cast_rays(const phys_ground *ground, phys_vec origin, const phys_vec *ends,
                        float *fractions, int count) {
    uint32_t hits = 0;
    for (int first = 0; first < count; first += F32_LANES) {
        int used = count - first < F32_LANES ? count - first : F32_LANES;
        f32x x = {0}, y = {0};
        phys_box reach = {origin, origin};
        for (int lane = 0; lane < used; lane++) {
            x[lane] = ends[first + lane].x - origin.x;
            y[lane] = ends[first + lane].y - origin.y;
            reach = phys_box_with(reach, ends[first + lane]);
        }

        Rays rays = {x, y, f32x_all(1), {0}};
        phys_range range = phys_pieces_near(ground, reach);
        for (int i = range.first; i < range.end; i++) {
            const phys_piece *piece = &ground->pieces[i];
            if (!phys_boxes_meet(piece->fat, reach)) {
                continue;
            }
            if (piece->polygon == PHYS_EDGE) {
                cast_at_edge(&rays, origin, piece);
            } else {
                cast_at_polygon(&rays, origin, &ground->polygons[piece->polygon]);
            }
        }

        for (int lane = 0; lane < used; lane++) {
            fractions[first + lane] = rays.fraction[lane];
        }
        hits |= f32x_bits(rays.hit) << first;
    }
    return hits;
}
