/* What the camera sees of a race. */
#ifndef SHMVEC_CAR_RACING_VIEW_H
#define SHMVEC_CAR_RACING_VIEW_H

#include "scene.h"

/* Red, green and blue, from 0 to 255. Fractions are dropped only after a tile's shade is added. */
typedef struct Palette {
    const double *road, *field, *grass;
} Palette;

/* The score's typeface, which Python takes from pygame-ce. */
typedef struct Font {
    const uint8_t *glyphs;   /* [GLYPHS][GLYPH_WIDTH][GLYPH_HEIGHT] brightness, from the top */
    const int32_t *advances; /* [GLYPHS][GLYPHS + 1] in 64ths of a pixel, by the glyph that follows;
                                the last is for the end of the text */
    int32_t height;
} Font;

typedef struct View {
    const Track *track;
    const Car *car;
    const CarModel *model;
    Palette palette;
    Font font;
    double time; /* seconds into the episode; the camera zooms in during the first */
    double score;
    bool shows_skids;
} View;

void view_compose(const View *view, Scene *scene);

#endif
