/* Lets the tests feed a whole picture to the shrinker, band by band. */
#include "raster/smoothscale.h"

#include <string.h>

void shrink(const uint8_t *source, int source_width, int source_height, uint8_t *output, int width,
            int height) {
    raster_shrinker shrinker;
    raster_shrink_begin(&shrinker, source_width, source_height, output, 3 * width, width, height);
    for (int top = 0; top < source_height; top += PIXEL_LANES) {
        pixels band[source_width];
        memset(band, 0, sizeof band);
        for (int lane = 0; lane < PIXEL_LANES && top + lane < source_height; lane++) {
            for (int x = 0; x < source_width; x++) {
                const uint8_t *pixel = source + 3 * ((top + lane) * source_width + x);
                band[x][lane] = pixel[0] | pixel[1] << 8 | pixel[2] << 16;
            }
        }
        raster_shrink_band(&shrinker, band);
    }
}
