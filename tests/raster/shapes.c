/* Lets the tests call the rasteriser the way that a kernel does. */
#include "raster/painter.h"

#include <string.h>

void paint(const char *shape, uint8_t *pixels, int width, int height, int left, bool flipped,
           shmvec_color color, const shmvec_point *points, int count, double size,
           unsigned older_rules) {
    shmvec_canvas canvas = raster_canvas(pixels, width, height);
    shmvec_painter painter = raster_painter_with(older_rules);
    canvas.painter = &painter;
    canvas.left = left;
    if (flipped) {
        shmvec_flip(&canvas);
    }
    if (strcmp(shape, "clear") == 0) {
        shmvec_clear(&canvas, color);
    } else if (strcmp(shape, "polygon") == 0) {
        shmvec_draw_polygon(&canvas, color, points, count);
    } else if (strcmp(shape, "circle") == 0) {
        shmvec_draw_circle(&canvas, color, points[0], size);
    } else if (strcmp(shape, "open lines") == 0) {
        shmvec_draw_lines(&canvas, color, false, points, count, (int)size);
    } else if (strcmp(shape, "closed lines") == 0) {
        shmvec_draw_lines(&canvas, color, true, points, count, (int)size);
    } else if (strcmp(shape, "aaline") == 0) {
        shmvec_draw_aaline(&canvas, color, points[0], points[1]);
    } else if (strcmp(shape, "open aalines") == 0) {
        shmvec_draw_aalines(&canvas, color, false, points, count);
    } else if (strcmp(shape, "closed aalines") == 0) {
        shmvec_draw_aalines(&canvas, color, true, points, count);
    } else if (strcmp(shape, "filled_polygon") == 0) {
        shmvec_gfx_filled_polygon(&canvas, color, points, count);
    } else if (strcmp(shape, "aapolygon") == 0) {
        shmvec_gfx_aapolygon(&canvas, color, points, count);
    } else if (strcmp(shape, "filled_circle") == 0) {
        shmvec_gfx_filled_circle(&canvas, color, points[0], size);
    } else if (strcmp(shape, "aacircle") == 0) {
        shmvec_gfx_aacircle(&canvas, color, points[0], size);
    }
}

void rotate(shmvec_point *point, double radians) {
    *point = shmvec_rotate(*point, shmvec_turn_by(radians));
}
