#include "sincos_f32.h"

float f32_sincos_trusted_range;

f32x_sincos f32x_sincos_by_libm(f32x angle) {
    f32x_sincos result = {{0}, {0}};
    for (int lane = 0; lane < F32_LANES; lane++) {
        float x = angle[lane] + 0.0f;         /* loses the sign of -0, as the polynomial does */
        result.sin[lane] = __builtin_sinf(x); /* with the next line, one call to sincosf */
        result.cos[lane] = __builtin_cosf(x);
    }
    return result;
}

/* glibc's results are not the nearest floats for about one angle in a hundred, so any other
 * algorithm shows itself many times in this sample. */
__attribute__((constructor)) static void trust_if_libm_agrees(void) {
    enum { SAMPLES = 2048 };
    for (int first = 0; first < SAMPLES; first += F32_LANES) {
        f32x angle = {0};
        for (int lane = 0; lane < F32_LANES; lane++) {
            angle[lane] = (float)(first + lane - SAMPLES / 2) * 0.00731f;
        }
        f32x_sincos ours = f32x_sincos_in_range(angle), theirs = f32x_sincos_by_libm(angle);
        if (f32x_bits((ours.sin != theirs.sin) | (ours.cos != theirs.cos))) {
            return;
        }
    }
    f32_sincos_trusted_range = F32_SINCOS_RANGE;
}
