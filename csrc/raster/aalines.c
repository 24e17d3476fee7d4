/* pygame.draw's anti-aliased lines: Wu's algorithm between sub-pixel ends. The arithmetic is in
 * float32 and its order decides pixels. */
#include "painter.h"
#include "sink.h"

/* A place in a line's own axes: u runs along its longer extent and v across it. */
typedef struct Place {
    float u, v;
} Place;

typedef struct Pen {
    const shmvec_canvas *canvas;
    shmvec_color color;
    bool steep; /* u is y */
} Pen;

/* How a segment meets its neighbours. "Low" and "high" are by u, whichever way it was given. */
typedef struct Joints {
    bool open_low, open_high; /* the end's partly covered pixels are left to the neighbour... */
    bool patched;             /* ...but are drawn all the same, to fill the gap at a turn */
} Joints;

static inline void mix(const Pen *pen, int32_t u, int32_t v, float share) {
    const shmvec_canvas *canvas = pen->canvas;
    int64_t x = (int64_t)(pen->steep ? v : u) - canvas->left, y = pen->steep ? u : v;
    if (x >= 0 && x < canvas->width && y >= 0 && y < canvas->height) {
        uint8_t *pixel = canvas->pixels + y * canvas->stride + 3 * x;
        for (int channel = 0; channel < 3; channel++) {
            float ink = (uint8_t)(pen->color >> (16 - 8 * channel));
            /* At the surface's border the share can leave [0, 1], and the result wraps. */
            pixel[channel] = (uint8_t)(int32_t)(share * ink + (1 - share) * pixel[channel]);
        }
    }
}

/* In this function and the next, v is one too large, so that a cast rounds it down. */
static void mix_end(const Pen *pen, int32_t u, float v, float covered) {
    int32_t row = (int32_t)v;
    float spill = v - (float)row;
    if (spill > 0) {
        mix(pen, u, row, spill * covered);
    }
    mix(pen, u, row - 1, (1 - spill) * covered);
}

static inline void mix_step(const Pen *pen, int32_t u, float v) {
    int32_t row = (int32_t)v;
    float share = 1 - v + (float)row;
    mix(pen, u, row - 1, share);
    if ((float)row < v) {
        mix(pen, u, row, 1 - share);
    }
}

static void slide_to_u(Place *place, float u, float slope) {
    *place = (Place){u, place->v + slope * (u - place->u)};
}

static void slide_to_v(Place *place, float v, float slope) {
    *place = (Place){place->u + (v - place->v) / slope, v};
}

/* Cuts a line down to the box from (-1, -1) to `limit`. False if nothing is left. */
static bool clip(Place *low, Place *high, float slope, Place limit) {
    if (high->u <= -1 || low->u >= limit.u) {
        return false;
    }
    if (low->u < -1) {
        slide_to_u(low, -1, slope);
    }
    if (high->u > limit.u) {
        slide_to_u(high, limit.u, slope);
    }
    Place *upper = slope > 0 ? low : high, *lower = slope > 0 ? high : low;
    if (lower->v <= -1 || upper->v >= limit.v) {
        return false;
    }
    if (upper->v < -1) {
        slide_to_v(upper, -1, slope);
    }
    if (lower->v > limit.v) {
        slide_to_v(lower, limit.v, slope);
    }
    /* Far-off ends lose so much to rounding that they may slide anywhere. */
    return raster_drawable((shmvec_point[]){{low->u, low->v}, {high->u, high->v}}, 2);
}

static bool is_steep(shmvec_point from, shmvec_point to) {
    return fabsf((float)to.x - (float)from.x) < fabsf((float)to.y - (float)from.y);
}

static Place place_of(const Pen *pen, shmvec_point point) {
    return pen->steep ? (Place){(float)point.y, (float)point.x}
                      : (Place){(float)point.x, (float)point.y};
}

static void segment(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                    shmvec_point to, Joints joints) {
    const Pen pen = {canvas, color, is_steep(from, to)};
    Place first = place_of(&pen, from), second = place_of(&pen, to);
    if (fabsf(second.u - first.u) < 0.0001) {
        mix(&pen, (int32_t)floor(first.u + 0.5), (int32_t)floor(first.v + 0.5), 1);
        return;
    }
    Place low = first.u < second.u ? first : second, high = first.u < second.u ? second : first;
    Place limit = place_of(&pen, (shmvec_point){canvas->left + canvas->width, canvas->height});
    float slope = (high.v - low.v) / (high.u - low.u);
    if (!clip(&low, &high, slope, limit)) {
        return;
    }
    low.v += 1;
    high.v += 1;

    int32_t u = (int32_t)low.u, end = (int32_t)ceilf(high.u);
    float v = low.v + slope * ((float)u - low.u);
    if ((!joints.open_low || joints.patched) && high.u > 0) {
        mix_end(&pen, u, v, (float)(u + 1) - low.u);
        u++;
        v += slope;
    }
    if (joints.open_low) {
        u = (int32_t)ceilf(low.u);
        v = low.v + slope * ((float)u - low.u);
    }
    if ((!joints.open_high || joints.patched) && low.u < limit.u - 1) {
        mix_end(&pen, end, high.v + slope * ((float)end - high.u), (float)(1 - end) + high.u);
    }
    for (; u < end; u++, v += slope) {
        mix_step(&pen, u, v);
    }
}

void raster_aaline(const shmvec_canvas *canvas, shmvec_color color, shmvec_point from,
                   shmvec_point to) {
    if (raster_drawable((shmvec_point[]){from, to}, 2)) {
        segment(canvas, color, from, to, (Joints){0});
    }
}

void raster_unjoined_aalines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                             const shmvec_point *points, int count) {
    if (raster_drawable(points, count)) {
        int segments = closed && count > 2 ? count : count - 1;
        for (int i = 0; i < segments; i++) {
            segment(canvas, color, points[i], points[i + 1 < count ? i + 1 : 0], (Joints){0});
        }
    }
}

void raster_aalines(const shmvec_canvas *canvas, shmvec_color color, bool closed,
                    const shmvec_point *points, int count) {
    if (count == 2) {
        raster_aaline(canvas, color, points[0], points[1]);
    }
    if (count < 3 || !raster_drawable(points, count)) {
        return;
    }
    /* At the first joint, pygame-ce measures the second segment from the first point's row. */
    shmvec_point second_start = {points[1].x, points[0].y};
    int segments = closed ? count : count - 1;
    for (int i = 0; i < segments; i++) {
        shmvec_point from = points[i], to = points[i + 1 < count ? i + 1 : 0];
        float x = (float)to.x, y = (float)to.y;
        bool open = x != (float)(int32_t)x || y != (float)(int32_t)y, steep = is_steep(from, to);
        Joints joints = {
            .open_low = open && (closed || i > 0),
            .open_high = open && (closed || i < segments - 1),
            .patched = i == 0 ? steep && !is_steep(second_start, points[2])
                              : steep != is_steep(points[i - 1], from),
        };
        segment(canvas, color, from, to, joints);
    }
}
