/* Patches are nearly all the work, so their pixels are worked out here in lanes. They are those of
 * raster_gfx_outline and raster_gfx_polygon. The other shapes come from the rasteriser itself. */
#include "band.h"

#include "raster/lines.h"
#include "raster/polygons.h"

#include <string.h>

enum { NARROW = 32 }; /* columns: cheaper to paint than to look up among the runs */

typedef struct Band {
    pixels *columns;
    pixels y;
    int32_t top, bottom;
    const Run *runs;
    int run_count;
} Band;

static inline int32_t min(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static inline int32_t max(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* Columns outside the spans keep their color, so running past `to` does no harm. */
static inline void fill_columns(pixels *columns, int32_t from, int32_t to, pixels first,
                                pixels last, pixels color) {
    /* One signed comparison tests both ends, as columns left of `first` wrap round to the top. */
    pixel_words place = (uint32_t)from + 0x80000000u - (pixel_words)first;
    pixels end = (pixels)((pixel_words)(last - first) + 0x80000001u);
    for (pixels *column = columns + from; column <= columns + to; column += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++, place += 1) {
            column[i] = pixels_select((pixels)place < end, color, column[i]);
        }
    }
}

/* Fills each row from `first` to `last`. A row that stays as it is has INT32_MAX and -1. */
static inline void fill_spans(const Band *band, pixels first, pixels last, pixels color) {
    int32_t from = max(pixels_least(first), 0), to = min(-pixels_least(-last), WINDOW_WIDTH - 1);
    if (from > to) {
        return;
    }
    first = pixels_min(first, last + 1);
    if (to - from < NARROW) {
        fill_columns(band->columns, from, to, first, last, color);
        return;
    }
    const Run *run = band->runs, *end = run + band->run_count;
    while (run < end && run->last < from) {
        run++;
    }
    for (; run < end && run->first <= to; run++) {
        fill_columns(band->columns, max(from, run->first), min(to, run->last), first, last, color);
    }
}

/* Patches */

/* 65536 * part / whole, rounded down. The float32 quotient is at most one too large. */
static inline pixels share_of(pixels part, int32_t whole) {
    typedef float floats __attribute__((vector_size(sizeof(pixels))));
    pixels scaled = part << 16;
    pixels share =
        __builtin_convertvector(__builtin_convertvector(scaled, floats) / (float)whole, pixels);
    return share + (share * whole > scaled);
}

static inline void fill_between(const Band *band, pixels left, pixels right, pixels color) {
    pixels unused = right == INT32_MAX;
    pixels a = ((left & ~unused) + 0x8001) >> 16, b = ((right & ~unused) + 0x7fff) >> 16;
    fill_spans(band, pixels_select(unused, right, pixels_min(a, b)), pixels_max(a, b) | unused,
               color);
}

static inline void fill_patch(const Band *band, const raster_pixel *corners, pixels color) {
    int32_t highest = max(max(corners[0].y, corners[1].y), max(corners[2].y, corners[3].y));
    const pixels none = pixels_all(INT32_MAX);
    pixels sorted[4] = {none, none, none, none}; /* each row's crossings, in 16.16 fixed point */
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        raster_pixel from = corners[i], to = corners[(i + 1) % 4];
        raster_pixel low = from.y < to.y ? from : to, high = from.y < to.y ? to : from;
        if (low.y > band->top || high.y < band->bottom || low.y == high.y) {
            continue;
        }
        pixels missed = (band->y < low.y) | (band->y > high.y - (high.y != highest));
        pixels share = share_of((band->y - low.y) & ~missed, high.y - low.y);
        pixels crossing = pixels_select(missed, none, share * (high.x - low.x) + low.x * 0x10000);
#pragma GCC unroll 4
        for (int place = 0; place <= i; place++) {
            pixels smaller = pixels_min(sorted[place], crossing);
            crossing = pixels_max(sorted[place], crossing);
            sorted[place] = smaller;
        }
    }
    fill_between(band, sorted[0], sorted[1], color);
    if (pixels_any(sorted[3] != none)) {
        fill_between(band, sorted[2], sorted[3], color);
    }
}

enum { PEAK = 0x8000 }; /* keeps an offset unsigned */

/* `offset` is PEAK plus the way from the line to each pixel, in 256ths of a pixel, doubled into
 * both halves of a lane. Wu's two weights are the two sides of one tent, which is zero for every
 * other pixel. */
static inline pixels tint(pixels under, wide_pixels color, pixel_halves offset) {
    pixel_halves alpha =
        pixel_halves_min(pixel_halves_excess(offset, pixel_halves_all(PEAK - 254)),
                         pixel_halves_excess(pixel_halves_all(PEAK + 255), offset));
    /* The high byte of each product is its channel's change, modulo 256. */
    wide_pixels wide = pixels_widen(under);
    pixel_halves red_blue = (color.red_blue - wide.red_blue) * alpha;
    pixel_halves green = (color.green - wide.green) * alpha;
    return (pixels)((pixel_bytes)under + (pixel_bytes)(red_blue >> 8 | (green & 0xff00)));
}

static inline pixel_halves in_both_halves(pixels value) {
    return (pixel_halves)(((pixel_words)value & 0xffff) | (pixel_words)value << 16);
}

static inline void draw_steep(const Band *band, const Stroke *stroke, wide_pixels color) {
    int32_t from = max(band->bottom - stroke->y, 1) * stroke->slope >> 16;
    int32_t to = (min(band->top - stroke->y, stroke->rise - 1) * stroke->slope >> 16) + 1;
    pixels step = band->y - stroke->y, on_line = (step > 0) & (step < stroke->rise);
    pixels far_off = pixels_all(0x4000);
    pixel_halves offset = in_both_halves(
        PEAK + pixels_select(on_line, from * 256 - (step * stroke->slope >> 8), far_off));
    int32_t heading = stroke->run > 0 ? 1 : -1;
    pixels *columns = band->columns + stroke->x;
    for (int32_t across = from; across <= to; across++, offset += 256) {
        columns[heading * across] = tint(columns[heading * across], color, offset);
    }
}

static inline void draw_shallow(const Band *band, const Stroke *stroke, wide_pixels color) {
    /* The steps whose line lies less than a row below the band, or in it. */
    const int32_t slope = stroke->slope;
    int32_t from = max((band->bottom - 1 - stroke->y) * 0x10000 / slope, 1);
    int32_t to = min((band->top + 1 - stroke->y) * 0x10000 / slope, abs(stroke->run) - 1);
    pixel_halves rows = in_both_halves(PEAK + (band->y - stroke->y) * 256);
    int32_t heading = stroke->run > 0 ? 1 : -1;
    pixels *columns = band->columns + stroke->x;
    for (int32_t step = from; step <= to; step++) {
        pixel_halves offset = rows - pixel_halves_all(step * slope >> 8);
        columns[heading * step] = tint(columns[heading * step], color, offset);
    }
}

static inline void draw_stroke(const Band *band, const Stroke *stroke, pixels color) {
    if (stroke->y > band->top || stroke->y + stroke->rise < band->bottom) {
        return;
    }
    if (stroke->run == 0 || stroke->rise == 0) {
        pixels missed = (band->y < stroke->y) | (band->y > stroke->y + stroke->rise);
        for (int32_t x = min(stroke->run, 0); x <= max(stroke->run, 0); x++) {
            pixels *column = &band->columns[stroke->x + x];
            *column = pixels_select(missed, *column, color);
        }
        return;
    }
    pixels *solid = &band->columns[stroke->solid_x];
    *solid = pixels_select(band->y == (int32_t)stroke->solid_y, color, *solid);
    if (stroke->rise > abs(stroke->run)) {
        draw_steep(band, stroke, pixels_widen(color));
    } else {
        draw_shallow(band, stroke, pixels_widen(color));
    }
}

static void draw_patches(const Band *band, const Painter *painter, int index) {
    for (int word = 0; word * 64 < painter->scene->patch_count; word++) {
        for (uint64_t bits = painter->patches_in[word][index]; bits; bits &= bits - 1) {
            int i = word * 64 + __builtin_ctzll(bits);
            const Patch *patch = &painter->scene->patches[i];
            pixels color = pixels_of_color(patch->color);
            for (int side = 0; side < 4; side++) {
                draw_stroke(band, &painter->strokes[i][side], color);
            }
            fill_patch(band, patch->corners, color);
        }
    }
}

static Stroke stroke_between(raster_pixel from, raster_pixel to) {
    if (!raster_gfx_clip(&from, &to, WINDOW_WIDTH, WINDOW_HEIGHT)) {
        return (Stroke){.rise = -1};
    }
    raster_pixel low = from.y <= to.y ? from : to, high = from.y <= to.y ? to : from;
    int32_t run = high.x - low.x, rise = high.y - low.y;
    int32_t slope = (min(abs(run), rise) << 16) / max(max(abs(run), rise), 1);
    return (Stroke){(int16_t)low.x,  (int16_t)low.y,  (int16_t)run, (int16_t)rise,
                    (int16_t)from.x, (int16_t)from.y, slope};
}

/* Skids and figures. To the rasteriser, a band is a surface of its own, PIXEL_LANES rows high. */

typedef struct Pen {
    const Band *band;
    pixels color;
    pixels first, last; /* spans yet to be filled, at most one a row */
} Pen;

static void lift(Pen *pen) {
    fill_spans(pen->band, pen->first, pen->last, pen->color);
    pen->first = pixels_all(INT32_MAX);
    pen->last = pixels_all(-1);
}

static inline void add_span(void *context, int32_t y, int32_t first, int32_t last) {
    Pen *pen = context;
    pixels row = pixels_index() == PIXEL_LANES - 1 - y;
    if (pixels_any(row & (pen->last >= 0))) {
        lift(pen);
    }
    pen->first = pixels_select(row, pixels_all(first), pen->first);
    pen->last = pixels_select(row, pixels_all(last), pen->last);
}

static Pen pen_for(const Band *band, shmvec_color color) {
    return (Pen){band, pixels_of_color(color), pixels_all(INT32_MAX), pixels_all(-1)};
}

RASTER_INLINE raster_sink sink_of(Pen *pen) {
    return (raster_sink){WINDOW_WIDTH, PIXEL_LANES, pen, .span = add_span};
}

static shmvec_point within(const Band *band, raster_pixel pixel) {
    return (shmvec_point){pixel.x, pixel.y - band->bottom};
}

static void draw_skid(const Band *band, const Skid *skid) {
    Pen pen = pen_for(band, skid->color);
    for (int i = 1; i < skid->count; i++) {
        raster_pixel from = skid->points[i - 1], to = skid->points[i];
        if (min(from.y, to.y) <= band->top && max(from.y, to.y) + 1 >= band->bottom) {
            raster_line(sink_of(&pen), within(band, from), within(band, to), 2);
        }
    }
    lift(&pen);
}

static void draw_figure(const Band *band, const Figure *figure) {
    shmvec_point corners[MAX_FIGURE_CORNERS];
    for (int i = 0; i < figure->count; i++) {
        corners[i] = within(band, figure->corners[i]);
    }
    Pen pen = pen_for(band, figure->color);
    raster_polygon(sink_of(&pen), corners, figure->count);
    lift(&pen);
}

static void draw_box(const Band *band, const Box *box) {
    pixels missed = (band->y < box->bottom) | (band->y > box->top);
    fill_spans(band, pixels_select(missed, pixels_all(INT32_MAX), pixels_all(box->left)),
               box->right | missed, pixels_of_color(box->color));
}

static void draw_letter(const Band *band, const Letter *letter, int32_t text_top) {
    const uint8_t *rows = letter->glyph + GLYPH_MARGIN + (text_top - band->top);
    for (int32_t x = max(-letter->left, 0); x < GLYPH_WIDTH; x++) {
        band->columns[letter->left + x] |= pixels_of_greys(rows + x * GLYPH_HEIGHT);
    }
}

void painter_begin(Painter *painter, const Scene *scene) {
    painter->scene = scene;
    memset(painter->patches_in, 0,
           (size_t)(scene->patch_count + 63) / 64 * sizeof painter->patches_in[0]);
    for (int i = 0; i < scene->patch_count; i++) {
        const raster_pixel *corners = scene->patches[i].corners;
        int32_t bottom = WINDOW_HEIGHT, top = -1;
        for (int side = 0; side < 4; side++) {
            painter->strokes[i][side] = stroke_between(corners[side], corners[(side + 1) % 4]);
            bottom = min(bottom, corners[side].y);
            top = max(top, corners[side].y);
        }
        bottom = max(bottom, PANEL_HEIGHT);
        top = min(top, WINDOW_HEIGHT - 1);
        if (bottom <= top) {
            for (int band = band_of(top); band <= band_of(bottom); band++) {
                painter->patches_in[i / 64][band] |= (uint64_t)1 << i % 64;
            }
        }
    }
}

void painter_paint(Painter *painter, int index, const Run *runs, int run_count) {
    const Scene *scene = painter->scene;
    const int32_t top = band_top(index);
    const Band band = {painter->columns, top - pixels_index(), top, top - (PIXEL_LANES - 1), runs,
                       run_count};
    const pixels backdrop = pixels_of_color(scene->backdrop);
    for (const Run *run = runs; run < runs + run_count; run++) {
        pixels *column = band.columns + run->first, *last = band.columns + run->last;
        for (; column <= last; column += STRIDE) {
#pragma GCC unroll 12
            for (int i = 0; i < STRIDE; i++) {
                column[i] = backdrop;
            }
        }
    }
    draw_patches(&band, painter, index);
    for (int i = 0; i < scene->skid_count; i++) {
        draw_skid(&band, &scene->skids[i]);
    }
    for (int i = 0; i < scene->figure_count; i++) {
        if (scene->figures[i].bottom <= band.top && scene->figures[i].top >= band.bottom) {
            draw_figure(&band, &scene->figures[i]);
        }
    }
    for (int i = 0; i < scene->box_count; i++) {
        if (scene->boxes[i].bottom <= band.top && scene->boxes[i].top >= band.bottom) {
            draw_box(&band, &scene->boxes[i]);
        }
    }
    const Box *text = &scene->boxes[scene->box_count - 1];
    if (text->bottom <= band.top && text->top >= band.bottom) {
        for (int i = 0; i < scene->letter_count; i++) {
            draw_letter(&band, &scene->letters[i], text->top);
        }
    }
}
