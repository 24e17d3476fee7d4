#include "angles.h"

#include "lanes.h"

#include <math.h>

/* The sine of x plus some quarter turns. The constants and their order are NumPy's. */
static float shifted_sine(float x, int quarter_turns) {
    const float rounder = 0x1.8p23f;
    float turns = fmaf(x, 0x1.45f306p-1f, rounder) - rounder;
    float r = fmaf(turns, -0x1.921fb0p+0f, x);
    r = fmaf(turns, -0x1.5110b4p-22f, r);
    r = fmaf(turns, -0x1.846988p-48f, r);

    int quadrant = (int)turns + quarter_turns;
    float z = r * r, value;
    if (quadrant & 1) {
        value = fmaf(fmaf(0x1.98e616p-16f, z, -0x1.6c06dcp-10f), z, 0x1.55553cp-5f);
        value = fmaf(fmaf(value, z, -0.5f), z, 1);
    } else {
        value = fmaf(fmaf(0x1.7d3bbcp-19f, z, -0x1.a06bbap-13f), z, 0x1.11119ap-7f);
        value = fmaf(fmaf(fmaf(value, z, -0x1.555556p-3f), z, 0), r, r);
    }
    return quadrant & 2 ? 0 - value : value;
}

static bool numpy_calls_libm;

void shmvec_follow_numpy(const float *angles, const float *sines, size_t count) {
    bool alike = true;
    for (size_t i = 0; i < count; i++) {
        alike &= sinf(angles[i]) == sines[i];
    }
    numpy_calls_libm = alike;
}

float numpy_sinf(float x) {
    return !numpy_calls_libm && fabsf(x) <= 117435.992f ? shifted_sine(x, 0) : sinf(x);
}

float numpy_cosf(float x) {
    return !numpy_calls_libm && fabsf(x) <= 71476.0625f ? shifted_sine(x, 1) : cosf(x);
}

double unwind_angle(double x) {
    const double turn = 2 * PI;
    double size = fabs(x);
    if (size <= PI) {
        return x;
    }
    if (!(size < 0x1p56)) {
        return remainder(x, turn);
    }
    while (size > PI) {
        /* Between two powers of two every turn is rounded to the same stride, so all but the last
         * few can be taken at once. Only below 128 can a tie make the strides differ. */
        if (size > 128) {
            double last_few = ldexp(1, ilogb(size)) + 16;
            if (size > last_few) {
                size = last_few + fmod(size - last_few, size - (size - turn));
            }
        }
        size -= turn;
    }
    return x < 0 ? 0 - size : size;
}
