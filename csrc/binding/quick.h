/* The extension shmvec._quick: the usual step of each backend, without the interpreter.
 *
 * Everything else reaches the runtime through cffi. These two paths are written against CPython's
 * stable ABI and NumPy's, because for light envs the interpreter's share was most of a step. They
 * get the runtime's functions by address, since it lives in the cffi extension. */
#ifndef SHMVEC_QUICK_H
#define SHMVEC_QUICK_H

#include <Python.h>

#define PY_ARRAY_UNIQUE_SYMBOL shmvec_numpy
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#ifndef SHMVEC_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/ndarrayobject.h>

#include <stdbool.h>

/* Each is described in shmvec/_quick.pyi. */
PyObject *quick_references(PyObject *module, PyObject *views);
PyObject *quick_shortcut(PyObject *module, PyObject *arguments);
PyObject *quick_step(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *quick_serve(PyObject *module, PyObject *arguments);
PyObject *quick_turnstile_type(void);

/* Whether it is an ndarray, and no subclass, of this shape in C's order and byte order. */
static inline bool is_plain_array(PyObject *object, int rank, const npy_intp *shape) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_CheckExact(object) || PyArray_NDIM(array) != rank ||
        !PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISNOTSWAPPED(array)) {
        return false;
    }
    for (int axis = 0; axis < rank; axis++) {
        if (PyArray_DIM(array, axis) != shape[axis]) {
            return false;
        }
    }
    return true;
}

/* For "O&" in an argument format. */
static inline int to_address(PyObject *number, void *address) {
    void *value = PyLong_AsVoidPtr(number);
    memcpy(address, &value, sizeof value);
    return !PyErr_Occurred();
}

#endif
