/* The spans of filled polygons. Each row is filled between alternate crossings of the outline;
 * pygame.draw and gfxdraw differ in how they round a crossing. */
#ifndef SHMVEC_RASTER_POLYGONS_H
#define SHMVEC_RASTER_POLYGONS_H

#include "sink.h"

/* An edge that is not level, from its upper end. */
typedef struct raster_edge {
    int32_t x, y, run, rise;
    int32_t last_row; /* a corner's row belongs to the edge below it, if there can be one */
} raster_edge;

typedef struct raster_outline {
    int32_t left, right, top, bottom;
    int count;
    /* In the polygon's order, closing edge first, which pygame.draw's rounding depends on. */
    raster_edge edges[SHMVEC_MAX_CORNERS];
} raster_outline;

RASTER_INLINE void raster_trace(raster_outline *outline, const shmvec_point *points, int count,
                                raster_pixel (*truncate)(shmvec_point)) {
    raster_pixel from = truncate(points[count - 1]);
    outline->left = outline->right = from.x;
    outline->top = outline->bottom = from.y;
    outline->count = 0;
    for (int i = 0; i < count; i++) {
        raster_pixel to = truncate(points[i]);
        outline->left = (int32_t)raster_min(outline->left, to.x);
        outline->right = (int32_t)raster_max(outline->right, to.x);
        outline->top = (int32_t)raster_min(outline->top, to.y);
        outline->bottom = (int32_t)raster_max(outline->bottom, to.y);
        if (from.y != to.y) {
            raster_pixel upper = from.y < to.y ? from : to, lower = from.y < to.y ? to : from;
            outline->edges[outline->count++] =
                (raster_edge){upper.x, upper.y, lower.x - upper.x, lower.y - upper.y, lower.y};
        }
        from = to;
    }
    for (int i = 0; i < outline->count; i++) {
        outline->edges[i].last_row -= outline->edges[i].last_row != outline->bottom;
    }
}

static inline void raster_insert_sorted(int32_t *values, int count, int32_t value) {
    for (; count > 0 && values[count - 1] > value; count--) {
        values[count] = values[count - 1];
    }
    values[count] = value;
}

static inline bool raster_fillable(const shmvec_point *points, int count) {
    return count >= 3 && count <= SHMVEC_MAX_CORNERS && raster_drawable(points, count);
}

/* Where the line from `upper` to `lower` meets row y, rounded towards `upper`. */
static inline int64_t raster_triangle_side(raster_pixel upper, raster_pixel lower, int64_t y) {
    if (y == upper.y) {
        return upper.x;
    }
    float slope = (float)((double)(lower.x - upper.x) / (lower.y - upper.y));
    return upper.x + (int64_t)((float)(y - upper.y) * slope);
}

/* pygame.draw.polygon has a rule of its own for three corners. */
RASTER_INLINE void raster_triangle(raster_sink sink, const shmvec_point *points) {
    raster_pixel by_row[3];
    for (int i = 0; i < 3; i++) {
        raster_pixel corner = raster_truncate(points[i]);
        int place = i;
        for (; place > 0 && by_row[place - 1].y > corner.y; place--) {
            by_row[place] = by_row[place - 1];
        }
        by_row[place] = corner;
    }
    raster_pixel top = by_row[0], middle = by_row[1], bottom = by_row[2];
    if (top.y == bottom.y) {
        raster_emit_span(sink, top.y, top.x, middle.x != top.x ? middle.x : bottom.x);
        return;
    }
    for (int64_t y = raster_max(top.y, 0); y <= raster_min(bottom.y, sink.height - 1); y++) {
        raster_emit_span(sink, y, raster_triangle_side(top, bottom, y),
                         y < middle.y ? raster_triangle_side(top, middle, y)
                                      : raster_triangle_side(middle, bottom, y));
    }
}

/* Where an edge meets row y, given how many of the polygon's earlier edges met that row. */
typedef int32_t raster_crossing(const raster_edge *edge, int32_t y, int earlier);

/* pygame-ce rounds a row's crossings down and up in turn. */
RASTER_INLINE int32_t raster_alternating_crossing(const raster_edge *edge, int32_t y, int earlier) {
    float shift = (float)((int64_t)(y - edge->y) * edge->run) / (float)edge->rise;
    int32_t whole = (int32_t)shift;
    whole += earlier % 2 ? shift > (float)whole : -(shift < (float)whole);
    return edge->x + whole;
}

/* pygame rounds each towards zero. */
RASTER_INLINE int32_t raster_truncated_crossing(const raster_edge *edge, int32_t y, int earlier) {
    (void)earlier;
    return (int32_t)((double)(y - edge->y) * edge->run / edge->rise + edge->x);
}

/* The oldest versions of both round each towards the edge's upper end. */
RASTER_INLINE int32_t raster_integer_crossing(const raster_edge *edge, int32_t y, int earlier) {
    (void)earlier;
    return edge->x + (int32_t)((int64_t)(y - edge->y) * edge->run / edge->rise);
}

/* Fills a polygon that is raster_fillable. */
RASTER_INLINE void raster_fill(raster_sink sink, const shmvec_point *points, int count,
                               raster_crossing *crossing) {
    raster_outline outline;
    raster_trace(&outline, points, count, raster_truncate);
    int32_t last_row = (int32_t)raster_min(outline.bottom, sink.height - 1);
    for (int32_t y = (int32_t)raster_max(outline.top, 0); y <= last_row;) {
        int32_t crossings[SHMVEC_MAX_CORNERS];
        int32_t alike_until = last_row; /* rows that cross the same upright edges share spans */
        int found = 0;
        for (const raster_edge *edge = outline.edges; edge < outline.edges + outline.count;
             edge++) {
            if (y < edge->y) {
                alike_until = (int32_t)raster_min(alike_until, edge->y - 1);
            } else if (y <= edge->last_row) {
                raster_insert_sorted(crossings, found, crossing(edge, y, found));
                found++;
                alike_until = (int32_t)raster_min(alike_until, edge->run ? y : edge->last_row);
            }
        }
        for (; y <= alike_until; y++) {
            for (int i = 1; i < found; i += 2) {
                raster_emit_span(sink, y, crossings[i - 1], crossings[i]);
            }
        }
    }

    /* Level edges cross no row. Those at the top and the bottom are covered by now. */
    raster_pixel from = raster_truncate(points[count - 1]);
    for (int i = 0; i < count; i++) {
        raster_pixel to = raster_truncate(points[i]);
        bool inner = to.y > outline.top && to.y < outline.bottom;
        if (from.y == to.y && (inner || outline.count == 0)) {
            raster_emit_span(sink, to.y, from.x, to.x);
        }
        from = to;
    }
}

/* pygame.draw.polygon */
RASTER_INLINE void raster_polygon(raster_sink sink, const shmvec_point *points, int count) {
    if (!raster_fillable(points, count)) {
        return;
    }
    if (count == 3) {
        raster_triangle(sink, points);
    } else {
        raster_fill(sink, points, count, raster_alternating_crossing);
    }
}

/* gfxdraw.filled_polygon. Crossings are in 16.16 fixed point, and a tie is rounded inwards. */
RASTER_INLINE void raster_gfx_polygon(raster_sink sink, const shmvec_point *points, int count) {
    if (!raster_fillable(points, count)) {
        return;
    }
    raster_outline outline;
    raster_trace(&outline, points, count, raster_truncate16);
    if (outline.right < 0 || outline.left >= sink.width) {
        return;
    }
    int32_t last_row = (int32_t)raster_min(outline.bottom, sink.height - 1);
    for (int32_t y = (int32_t)raster_max(outline.top, 0); y <= last_row; y++) {
        int32_t crossings[SHMVEC_MAX_CORNERS];
        int found = 0;
        for (const raster_edge *edge = outline.edges; edge < outline.edges + outline.count;
             edge++) {
            if (y >= edge->y && y <= edge->last_row) {
                int64_t share = ((uint32_t)(y - edge->y) << 16) / (uint32_t)edge->rise;
                int64_t crossing = (int64_t)edge->x * 0x10000 + share * edge->run;
                raster_insert_sorted(crossings, found++, (int32_t)crossing);
            }
        }
        for (int i = 1; i < found; i += 2) {
            raster_emit_span(sink, y, ((int64_t)crossings[i - 1] + 0x8001) >> 16,
                             ((int64_t)crossings[i] + 0x7fff) >> 16);
        }
    }
}

#endif
