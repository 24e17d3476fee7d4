/* The extension shmvec._quick: the usual step of each backend, without the interpreter.
 *
 * Everything else reaches the runtime through cffi. These two paths are written against CPython's
 * stable ABI and NumPy's, because for light envs the interpreter's share was most of a step. Both
 * extensions link to the one library that holds the runtime. */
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
PyObject *quick_unchanged(PyObject *module, PyObject *guards);
PyObject *quick_turnstile_type(void);
PyObject *quick_ring_type(void);
PyObject *quick_shortcut_type(void);
PyObject *quick_routine_type(void);

#define TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)

/* The end of each type's destructor. */
static inline void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* The data of a writable array of at least `size` bytes, or NULL with an exception set. */
static inline void *struct_in(PyObject *object, size_t size) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || !PyArray_ISCARRAY(array) ||
        (size_t)PyArray_NBYTES(array) < size) {
        return PyErr_Format(PyExc_TypeError, "a writable array of %zu bytes is needed", size);
    }
    return PyArray_DATA(array);
}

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

#endif
