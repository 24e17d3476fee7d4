/* What CarRacing's window shows, as lists of shapes from the back to the front. The observation and
 * the frames of all render modes are this window, shrunk. Here y points up. */
#ifndef SHMVEC_CAR_RACING_SCENE_H
#define SHMVEC_CAR_RACING_SCENE_H

#include "car.h"
#include "raster/sink.h"
#include "track.h"

enum {
    WINDOW_WIDTH = 1000,
    WINDOW_HEIGHT = 800,
    PANEL_HEIGHT = 100, /* the instrument panel hides the rows below this */
    OBSERVATION_SIDE = 96,

    GRASS_ROWS = 20,
    MAX_PATCHES = 1 + GRASS_ROWS * GRASS_ROWS + 2 * MAX_TILES, /* field, grass, tiles and kerbs */
    MAX_FIGURES = 2 * WHEELS + HULL_PIECES,
    MAX_BOXES = 1 + 7 + 1, /* the panel, its gauges and the score's background */
    MAX_FIGURE_CORNERS = 8,

    GLYPHS = 11, /* the digits, then the minus sign */
    GLYPH_WIDTH = 32,
    GLYPH_HEIGHT = 64,
    GLYPH_MARGIN = 8, /* blank rows above and below the text, so that a band may overhang it */
    MAX_LETTERS = 20,
};

/* A piece of ground: gfxdraw's aapolygon, then its filled_polygon. */
typedef struct Patch {
    raster_pixel corners[4];
    shmvec_color color;
} Patch;

/* pygame.draw.lines, two pixels wide. */
typedef struct Skid {
    raster_pixel points[MAX_SKID_POINTS];
    int32_t count;
    shmvec_color color;
} Skid;

/* pygame.draw.polygon */
typedef struct Figure {
    raster_pixel corners[MAX_FIGURE_CORNERS];
    int32_t count, bottom, top;
    shmvec_color color;
} Figure;

/* pygame.draw.polygon, of an upright rectangle. */
typedef struct Box {
    int32_t left, right, bottom, top; /* all included */
    shmvec_color color;
} Box;

/* White, on the last box, which is black. */
typedef struct Letter {
    const uint8_t *glyph;
    int32_t left;
} Letter;

typedef struct Scene {
    shmvec_color backdrop;
    int32_t patch_count, skid_count, figure_count, box_count, letter_count;
    Figure figures[MAX_FIGURES];
    Box boxes[MAX_BOXES];
    Letter letters[MAX_LETTERS];
    Skid skids[MAX_SKIDS];
    Patch patches[MAX_PATCHES];
} Scene;

/* The scene at any size up to the window's. */
void scene_render(const Scene *scene, const shmvec_canvas *canvas);

/* The same pixels at OBSERVATION_SIDE squared, far faster. The scene must have no skids. */
void scene_observe(const Scene *scene, uint8_t *observation);

#endif
