/* Holds the float32 lanes' sine and cosine to libm's, over floats counted by their bits. */
#include "numerics/sincos_f32.c"

#include <string.h>

static bool same(float a, float b) {
    return a == b || (isnan(a) && isnan(b));
}

long count_mismatches(uint32_t first, uint32_t stride, long count) {
    long mismatches = 0;
    for (long done = 0; done < count; done += F32_LANES) {
        f32x angle = {0};
        for (int lane = 0; lane < F32_LANES; lane++, first += stride) {
            float value;
            memcpy(&value, &first, sizeof value);
            angle[lane] = value;
        }
        f32x_sincos ours = f32x_sincos_of(angle);
        for (int lane = 0; lane < F32_LANES; lane++) {
            mismatches += !same(ours.sin[lane], sinf(angle[lane])) ||
                          !same(ours.cos[lane], cosf(angle[lane]));
        }
    }
    return mismatches;
}
