/* From a scene to its pixels.
 *
 * Each pixel of the observation is the mean of a cell about ten window pixels wide. In any one band
 * most cells have no edge in them: each of their rows is one colour, that of the nearest column on
 * their left. So only the cells that an edge crosses are painted and summed. */
#include "band.h"
#include "raster/smoothscale.h"

#include <stdlib.h>

enum { PITCH = RASTER_WHOLE_PIXEL * WINDOW_WIDTH / OBSERVATION_SIDE };

typedef shmvec_u128 Cells; /* a bit for each cell of a band */

static inline void mark_columns(Cells *cells, int32_t first, int32_t last) {
    if (last >= 0 && first < WINDOW_WIDTH) {
        uint32_t from = (uint32_t)raster_max(first, 0) * RASTER_WHOLE_PIXEL / PITCH;
        uint32_t to = (uint32_t)raster_min(last + 1, WINDOW_WIDTH - 1) * RASTER_WHOLE_PIXEL / PITCH;
        *cells |= ((Cells)2 << to) - ((Cells)1 << from);
    }
}

/* Marks every column at which an edge can tint a pixel or end a span, down to the row `lowest`. */
static void mark_edge(Cells *marks, raster_pixel from, raster_pixel to, int32_t lowest) {
    raster_pixel low = from.y < to.y ? from : to, high = from.y < to.y ? to : from;
    int32_t top = (int32_t)raster_min(high.y, WINDOW_HEIGHT - 1);
    int32_t bottom = (int32_t)raster_max(low.y, lowest);
    int32_t left = (int32_t)raster_min(low.x, high.x), right = (int32_t)raster_max(low.x, high.x);
    if (bottom > top || right < 0 || left >= WINDOW_WIDTH) {
        return;
    }
    if (low.y == high.y) {
        mark_columns(&marks[band_of(top)], left, right);
        return;
    }
    /* Wu's line tints pixels up to one away from its path. That path and the ends of spans stray
     * from the true edge by less than these margins. */
    double slope = (double)(high.x - low.x) / (high.y - low.y);
    double spread = fabs(slope) * ((PIXEL_LANES - 1) / 2.0 + 1.1) + 0.5;
    for (int band = band_of(top); band <= band_of(bottom); band++) {
        double middle = low.x + slope * (band_top(band) - (PIXEL_LANES - 1) / 2.0 - low.y);
        double first = middle - spread, last = middle + spread + 1;
        mark_columns(&marks[band], (int32_t)(first > left ? first : left),
                     (int32_t)(last < right ? last : right));
    }
}

static void mark_patch(Cells *marks, const Patch *patch, const Stroke *strokes) {
    for (int side = 0; side < 4; side++) {
        raster_pixel from = patch->corners[side], to = patch->corners[(side + 1) % 4];
        mark_edge(marks, from, to, PANEL_HEIGHT);

        const Stroke *stroke = &strokes[side]; /* clipping tilts it off the edge */
        if (stroke->rise >= 0 &&
            (stroke->rise != abs(to.y - from.y) || abs(stroke->run) != abs(to.x - from.x))) {
            mark_edge(marks, (raster_pixel){stroke->x, stroke->y},
                      (raster_pixel){stroke->x + stroke->run, stroke->y + stroke->rise},
                      PANEL_HEIGHT);
        }
    }
}

static void mark_figure(Cells *marks, const Figure *figure) {
    raster_pixel from = figure->corners[figure->count - 1];
    for (int i = 0; i < figure->count; i++) {
        raster_pixel to = figure->corners[i];
        mark_edge(marks, from.y == to.y ? to : from, to,
                  0); /* only the ends of a level one matter */
        from = to;
    }
}

static void mark_box(Cells *marks, const Box *box, bool holds_text) {
    Cells cells = 0;
    mark_columns(&cells, box->left, holds_text ? box->right : box->left);
    mark_columns(&cells, box->right, box->right);
    int32_t top = (int32_t)raster_min(box->top, WINDOW_HEIGHT - 1);
    int32_t bottom = (int32_t)raster_max(box->bottom, 0);
    if (bottom <= top) {
        for (int band = band_of(top); band <= band_of(bottom); band++) {
            marks[band] |= cells;
        }
    }
}

static void mark_scene(Cells *marks, const Painter *painter) {
    const Scene *scene = painter->scene;
    for (int i = 0; i < scene->patch_count; i++) {
        mark_patch(marks, &scene->patches[i], painter->strokes[i]);
    }
    for (int i = 0; i < scene->figure_count; i++) {
        mark_figure(marks, &scene->figures[i]);
    }
    for (int i = 0; i < scene->box_count; i++) {
        mark_box(marks, &scene->boxes[i], i == scene->box_count - 1);
    }
}

static inline int lowest_bit(Cells cells) {
    return (uint64_t)cells ? __builtin_ctzll((uint64_t)cells)
                           : 64 + __builtin_ctzll((uint64_t)(cells >> 64));
}

/* Lists the runs of marked cells. Run 0 is empty if cell 0 is not marked. */
static int find_runs(Cells cells, Run *runs) {
    int count = 0;
    if (!(cells & 1)) {
        runs[count++] = (Run){0, -1};
    }
    while (cells) {
        Cells carried = cells + (cells & -cells); /* clears the lowest run; sets the bit above it */
        runs[count++] = (Run){lowest_bit(cells), lowest_bit(carried) - 1};
        cells &= carried;
    }
    return count;
}

/* The mean of a cell of one colour. The products lose less than 0.3, and always something. */
static inline pixels plain_mean(pixels color) {
    wide_pixels wide = pixels_widen(color);
    return pixels_narrow((wide_pixels){pixel_halves_excess(wide.red_blue, pixel_halves_all(1)),
                                       pixel_halves_excess(wide.green, pixel_halves_all(1))});
}

static void observe_band(Painter *painter, int band, Cells marks, pixels *narrow) {
    const raster_ratio across = raster_ratio_of(WINDOW_WIDTH, OBSERVATION_SIDE);
    Run cells[MAX_RUNS], columns[MAX_RUNS];
    int count = find_runs(marks, cells);
    for (int i = 0; i < count; i++) {
        columns[i] = (Run){cells[i].first * PITCH / RASTER_WHOLE_PIXEL,
                           (cells[i].last + 1) * PITCH / RASTER_WHOLE_PIXEL};
    }
    painter_paint(painter, band, columns, count);

    for (int i = 0; i < count; i++) {
        int32_t x = cells[i].first,
                next_run = i + 1 < count ? cells[i + 1].first : OBSERVATION_SIDE;
        for (; x <= cells[i].last; x++) {
            narrow[x] = raster_shrink_cell(painter->columns, across, x);
        }
        /* A run's last column is also the first of the plain cell that follows. */
        for (pixels mean = plain_mean(painter->columns[columns[i].last]); x < next_run;
             x += STRIDE) {
#pragma GCC unroll 12
            for (int k = 0; k < STRIDE; k++) {
                narrow[x + k] = mean;
            }
        }
    }
}

void scene_observe(const Scene *scene, uint8_t *observation) {
    Painter painter;
    painter_begin(&painter, scene);
    Cells marks[BANDS] = {0};
    mark_scene(marks, &painter);

    raster_shrinker shrinker;
    raster_shrink_begin(&shrinker, WINDOW_WIDTH, WINDOW_HEIGHT, observation, 3 * OBSERVATION_SIDE,
                        OBSERVATION_SIDE, OBSERVATION_SIDE);
    for (int band = 0; band < BANDS; band++) {
        pixels narrow[OBSERVATION_SIDE + STRIDE];
        observe_band(&painter, band, marks[band], narrow);
        raster_shrink_narrow_band(&shrinker, narrow);
    }
}

void scene_render(const Scene *scene, const shmvec_canvas *canvas) {
    Painter painter;
    painter_begin(&painter, scene);
    raster_shrinker shrinker;
    raster_shrink_begin(&shrinker, WINDOW_WIDTH, WINDOW_HEIGHT, canvas->pixels, canvas->stride,
                        canvas->width, canvas->height);
    for (int band = 0; band < BANDS; band++) {
        painter_paint(&painter, band, &(Run){0, WINDOW_WIDTH - 1}, 1);
        raster_shrink_band(&shrinker, painter.columns);
    }
}
