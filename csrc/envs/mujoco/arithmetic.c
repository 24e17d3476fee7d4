#include "arithmetic.h"

/* NumPy halves a long array, at a multiple of 8. It sums a part of up to 128 elements in 8
 * interleaved sums, and then adds what is left over. */
#define DEFINE_SUM(name, Real, TERM)                                                               \
    Real name(array values) {                                                                      \
        if (values.count > 128) {                                                                  \
            const size_t half = values.count / 16 * 8;                                             \
            return name(up_to(values, half)) + name(from(values, half));                           \
        }                                                                                          \
        const size_t whole = values.count / 8 * 8;                                                 \
        Real each[8] = {0};                                                                        \
        for (size_t i = 0; i < whole; i += 8) {                                                    \
            for (size_t k = 0; k < 8; k++) {                                                       \
                each[k] += TERM((Real)values.at[i + k]);                                           \
            }                                                                                      \
        }                                                                                          \
        Real sum = ((each[0] + each[1]) + (each[2] + each[3])) +                                   \
                   ((each[4] + each[5]) + (each[6] + each[7]));                                    \
        for (size_t i = whole; i < values.count; i++) {                                            \
            sum += TERM((Real)values.at[i]);                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }

#define ITSELF(x) (x)
#define SQUARE(x) ((x) * (x))

DEFINE_SUM(numpy_sum, double, ITSELF)
DEFINE_SUM(numpy_sum_of_squares, double, SQUARE)
DEFINE_SUM(numpy_sum_of_squares_f32, float, SQUARE)
