#include "numbers.h"

#include <shmvec/kernel.h>

bool are_numbers(PyArrayObject *values, PyArrayObject *kinds, PyArrayObject *mask) {
    const npy_intp count = PyArray_SIZE(values);
    return is_plain_array((PyObject *)values, 1, &count) && PyArray_TYPE(values) == NPY_FLOAT64 &&
           is_plain_array((PyObject *)kinds, 1, &count) && PyArray_ITEMSIZE(kinds) == 1 &&
           is_plain_array((PyObject *)mask, 1, &count) && PyArray_ITEMSIZE(mask) == 1;
}

static bool is_int64(double value) {
    return value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value;
}

bool narrow_numbers(PyArrayObject *values, PyArrayObject *kinds, PyArrayObject *mask,
                    PyObject **narrow) {
    const npy_intp count = PyArray_DIM(values, 0);
    const char *present = PyArray_DATA(mask), *first = memchr(present, 1, (size_t)count);
    const uint8_t kind = ((const uint8_t *)PyArray_DATA(kinds))[first ? first - present : 0];
    const bool is_int = kind == SHMVEC_PY_INT;
    if (!is_int && kind != SHMVEC_NP_FLOAT32) {
        return false;
    }
    const double *wide = PyArray_DATA(values);
    for (npy_intp i = 0; i < count; i++) {
        if (is_int ? !is_int64(wide[i]) : (double)(float)wide[i] != wide[i]) {
            return false;
        }
    }
    *narrow = PyArray_SimpleNew(1, &count, is_int ? NPY_INT64 : NPY_FLOAT32);
    void *to = *narrow ? PyArray_DATA((PyArrayObject *)*narrow) : NULL;
    for (npy_intp i = 0; to && i < count; i++) {
        if (is_int) {
            ((int64_t *)to)[i] = (int64_t)wide[i];
        } else {
            ((float *)to)[i] = (float)wide[i];
        }
    }
    return true;
}
