/* A pixel is the mean of 3 x 3 samples of a drawing on the unit square.
 *
 * Samples can lie exactly on the edge of a rectangle or a disc, so those keep MiniGrid's
 * arithmetic. For the agent and the waves of lava it goes through BLAS, in single precision. But in
 * a tile of up to MG_MAX_TILE pixels no sample is so near to their edges that rounding decides. */
#include "tiles.h"

#define BLACK 0
#define SAMPLES 3

typedef shmvec_point sample;

static const shmvec_color COLORS[8] = {
    [MG_BLUE] = 0x0000ff,   [MG_GREEN] = 0x00ff00, [MG_GREY] = 0x646464,
    [MG_PURPLE] = 0x7027c3, [MG_RED] = 0xff0000,   [MG_YELLOW] = 0xffff00,
};

static bool in_rect(sample at, double left, double right, double top, double bottom) {
    return at.x >= left && at.x <= right && at.y >= top && at.y <= bottom;
}

static bool in_square(sample at, double low, double high) {
    return in_rect(at, low, high, low, high);
}

static bool in_disc(sample at, double x, double y, double radius) {
    return (at.x - x) * (at.x - x) + (at.y - y) * (at.y - y) <= radius * radius;
}

/* Three zigzags, each of four strokes that are 0.2 across and 0.1 up or down. */
static bool in_waves(sample at) {
    for (int wave = 0; wave < 3; wave++) {
        for (int stroke = 0; stroke < 4; stroke++) {
            const double dx = 0.2, dy = stroke % 2 ? -0.1 : 0.1;
            const double x = at.x - (0.1 + dx * stroke);
            const double y = at.y - (0.35 + 0.2 * wave - dy / 2);
            const double along = fmin(fmax((x * dx + y * dy) / (dx * dx + dy * dy), 0), 1);
            if (in_disc((sample){x, y}, along * dx, along * dy, 0.03)) {
                return true;
            }
        }
    }
    return false;
}

/* A triangle with its base at x = 0.12 and its tip at x = 0.87, when the agent faces east. */
static bool in_agent(sample at, int direction) {
    for (int turn = 0; turn < direction; turn++) {
        at = (sample){at.y, 1 - at.x};
    }
    return at.x >= 0.12 && fabs(at.y - 0.5) <= 0.31 * (0.87 - at.x) / 0.75;
}

static shmvec_color dimmed(shmvec_color color) {
    return SHMVEC_RGB((int)(0.45 * (color >> 16)), (int)(0.45 * (color >> 8 & 255)),
                      (int)(0.45 * (color & 255)));
}

static shmvec_color color_at(sample at, mg_cell cell) {
    const shmvec_color own = COLORS[mg_color_of(cell)];
    const shmvec_color floor = at.x <= 0.031 || at.y <= 0.031 ? COLORS[MG_GREY] : BLACK;
    switch (mg_kind_of(cell)) {
    case MG_WALL:
    case MG_GOAL:
        return own;
    case MG_LAVA:
        return in_waves(at) ? BLACK : SHMVEC_RGB(255, 128, 0);
    case MG_OPEN_DOOR:
        return in_rect(at, 0.92, 0.96, 0.04, 0.96) ? BLACK : at.x >= 0.88 ? own : floor;
    case MG_LOCKED_DOOR:
        return in_square(at, 0.06, 0.94) && !in_rect(at, 0.52, 0.75, 0.5, 0.56) ? dimmed(own) : own;
    case MG_CLOSED_DOOR:
        if (in_square(at, 0.12, 0.88)) {
            return in_disc(at, 0.75, 0.5, 0.08) ? own : BLACK;
        }
        return in_square(at, 0.04, 0.96) && !in_square(at, 0.08, 0.92) ? BLACK : own;
    case MG_KEY:
        if (in_disc(at, 0.56, 0.28, 0.19)) {
            return in_disc(at, 0.56, 0.28, 0.064) ? BLACK : own;
        }
        return in_rect(at, 0.5, 0.63, 0.31, 0.88) || in_rect(at, 0.38, 0.5, 0.59, 0.66) ||
                       in_rect(at, 0.38, 0.5, 0.81, 0.88)
                   ? own
                   : floor;
    case MG_BALL:
        return in_disc(at, 0.5, 0.5, 0.31) ? own : floor;
    case MG_BOX:
        if (in_square(at, 0.18, 0.82)) {
            return at.y >= 0.47 && at.y <= 0.53 ? own : BLACK;
        }
        return in_square(at, 0.12, 0.88) ? own : floor;
    default:
        return floor;
    }
}

__attribute__((cold)) static void paint(uint8_t *pixel, int size, mg_cell cell, int agent,
                                        bool highlighted) {
    for (int place = 0; place < size * size; place++, pixel += 3) {
        double sums[3] = {0}; /* of the means of each row of samples, as MiniGrid rounds them */
        for (int row = 0; row < SAMPLES; row++) {
            int row_sums[3] = {0};
            for (int column = 0; column < SAMPLES; column++) {
                const sample at = {(place % size * SAMPLES + column + 0.5) / (size * SAMPLES),
                                   (place / size * SAMPLES + row + 0.5) / (size * SAMPLES)};
                const bool is_agent = agent != MG_NO_AGENT && in_agent(at, agent);
                const shmvec_color color = is_agent ? COLORS[MG_RED] : color_at(at, cell);
                for (int channel = 0; channel < 3; channel++) {
                    const int level = color >> (16 - 8 * channel) & 255;
                    row_sums[channel] += highlighted ? (int)(level + 0.3 * (255 - level)) : level;
                }
            }
            for (int channel = 0; channel < 3; channel++) {
                sums[channel] += (double)row_sums[channel] / SAMPLES;
            }
        }
        for (int channel = 0; channel < 3; channel++) {
            pixel[channel] = (uint8_t)(sums[channel] / SAMPLES);
        }
    }
}

const uint8_t *mg_tile(mg_tiles *tiles, mg_cell cell, int agent, bool highlighted) {
    const int kind = mg_kind_of(cell);
    cell = kind >= MG_OUTSIDE     ? MG_WALL + MG_GREY
           : kind == MG_BOXED_KEY ? MG_BOX + MG_GREY
                                  : cell & ~MG_PRIZE;
    const int number = (agent * 2 + highlighted) * MG_OUTSIDE + cell;
    uint8_t *pixels = tiles->pixels + (size_t)number * (size_t)(tiles->size * tiles->size * 3);
    if (!tiles->painted[number]) {
        paint(pixels, tiles->size, cell, agent, highlighted);
        tiles->painted[number] = true;
    }
    return pixels;
}
