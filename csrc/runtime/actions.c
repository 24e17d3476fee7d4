#include "actions.h"

#include "wide.h"

#include <math.h>
#include <string.h>

/* The batch need not be aligned. */
#define READ(type, batch, index)                                                                   \
    __extension__({                                                                                \
        type element_;                                                                             \
        memcpy(&element_, (batch) + (size_t)(index) * sizeof(type), sizeof(type));                 \
        element_;                                                                                  \
    })

static double read_any(const char *batch, int type, int64_t index) {
    switch (type) {
    case SHMVEC_BOOL:
        return batch[index] != 0;
    case SHMVEC_INT8:
        return READ(int8_t, batch, index);
    case SHMVEC_UINT8:
        return READ(uint8_t, batch, index);
    case SHMVEC_INT16:
        return READ(int16_t, batch, index);
    case SHMVEC_UINT16:
        return READ(uint16_t, batch, index);
    case SHMVEC_INT32:
        return READ(int32_t, batch, index);
    case SHMVEC_UINT32:
        return READ(uint32_t, batch, index);
    case SHMVEC_INT64:
        return (double)READ(int64_t, batch, index);
    case SHMVEC_UINT64:
        return (double)READ(uint64_t, batch, index);
    case SHMVEC_FLOAT32:
        return READ(float, batch, index);
    default:
        return READ(double, batch, index);
    }
}

/* Element by element, for any types. Discrete values are taken to lie within 2^53. */
static int64_t load_any(const shmvec_envs *envs, const shmvec_field *field, const char *batch,
                        int type, const int32_t *ids, int32_t rows) {
    const bool wide = field->type == SHMVEC_INT64 || field->type == SHMVEC_FLOAT64;
    const int64_t width = field->size / (wide ? 8 : 4);
    for (int64_t row = 0, index = 0; row < rows; row++) {
        void *to =
            envs->action + (ids ? ids[row] : row) * envs->kernel->action.size + field->offset;
        for (int64_t k = 0; k < width; k++, index++) {
            double value = read_any(batch, type, index);
            double n = (double)(field->nvec ? field->nvec[k] : field->n);
            double start = (double)field->start;
            if (n > 0 ? !(value >= start && value < start + n && value == (double)(int64_t)value)
                      : isnan(value)) {
                return index;
            }
            if (field->type == SHMVEC_FLOAT64) {
                ((double *)to)[k] = value;
            } else if (field->type == SHMVEC_FLOAT32) {
                ((float *)to)[k] = (float)value;
            } else if (field->type == SHMVEC_INT64) {
                ((int64_t *)to)[k] = (int64_t)value;
            } else {
                ((int32_t *)to)[k] = (int32_t)value;
            }
        }
    }
    return -1;
}

/* The usual pairs of types, as branch-free loops that vectorise. Each returns whether all is well.
 * A value is in [0, n) when neither it nor n - 1 - value has its sign bit set. */
#define DEFINE_DISCRETE(name, From, To)                                                            \
    ALSO_WIDE static bool name(To *restrict to, const char *restrict batch, int64_t count,         \
                               uint64_t n) {                                                       \
        uint64_t signs = 0;                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                      \
            uint64_t value = (uint64_t)READ(From, batch, i);                                       \
            signs |= value | (n - 1 - value);                                                      \
            to[i] = (To)value;                                                                     \
        }                                                                                          \
        return signs >> 63 == 0;                                                                   \
    }
#define DEFINE_BOX(name, From, To)                                                                 \
    ALSO_WIDE static bool name(To *restrict to, const char *restrict batch, int64_t count) {       \
        int nans = 0;                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            From value = READ(From, batch, i);                                                     \
            nans |= value != value;                                                                \
            to[i] = (To)value;                                                                     \
        }                                                                                          \
        return !nans;                                                                              \
    }

DEFINE_DISCRETE(int64_to_int32, int64_t, int32_t)
DEFINE_DISCRETE(int64_to_int64, int64_t, int64_t)
DEFINE_DISCRETE(int32_to_int32, int32_t, int32_t)
DEFINE_BOX(float_to_double, float, double)
DEFINE_BOX(double_to_double, double, double)
DEFINE_BOX(float_to_float, float, float)

static bool load_usual(void *to, const shmvec_field *field, const char *batch, int type,
                       int64_t rows) {
    const int64_t bytes = rows * field->size;
    const uint64_t n = (uint64_t)field->n;
    switch (type << 8 | (int)field->type) {
    case SHMVEC_INT64 << 8 | SHMVEC_INT32:
        return int64_to_int32(to, batch, bytes / 4, n);
    case SHMVEC_INT64 << 8 | SHMVEC_INT64:
        return int64_to_int64(to, batch, bytes / 8, n);
    case SHMVEC_INT32 << 8 | SHMVEC_INT32:
        return int32_to_int32(to, batch, bytes / 4, n);
    case SHMVEC_FLOAT32 << 8 | SHMVEC_FLOAT64:
        return float_to_double(to, batch, bytes / 8);
    case SHMVEC_FLOAT64 << 8 | SHMVEC_FLOAT64:
        return double_to_double(to, batch, bytes / 8);
    case SHMVEC_FLOAT32 << 8 | SHMVEC_FLOAT32:
        return float_to_float(to, batch, bytes / 4);
    default:
        return false;
    }
}

int64_t shmvec_load_actions(const shmvec_envs *envs, const shmvec_field *field, const char *batch,
                            int type, const int32_t *ids, int32_t rows) {
    bool flat = !ids && field->size == envs->kernel->action.size && !field->nvec && !field->start;
    if (flat && load_usual(envs->action, field, batch, type, rows)) {
        return -1;
    }
    return load_any(envs, field, batch, type, ids, rows);
}
