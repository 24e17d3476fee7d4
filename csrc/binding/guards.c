/* Checks, before each step, that what translated code took from the caller is as it was. */
#include "quick.h"

/* Gives 1 or 0. Whatever cannot be read has changed. */
static int holds(PyObject *holder, PyObject *key, PyObject *seen, PyObject *missing) {
    if (PyDict_Check(holder) && key != missing) {
        PyObject *found = PyDict_GetItem(holder, key);
        return (found ? found : missing) == seen;
    }
    if (PyArray_Check(holder)) {
        PyArrayObject *array = (PyArrayObject *)holder;
        const Py_ssize_t size = PyBytes_Size(seen);
        return size == PyArray_NBYTES(array) &&
               memcmp(PyArray_DATA(array), PyBytes_AsString(seen), (size_t)size) == 0;
    }
    if (key == missing) {
        return PyObject_Size(holder) == PyLong_AsSsize_t(seen);
    }
    PyObject *found =
        PyUnicode_Check(key) ? PyObject_GetAttr(holder, key) : PyObject_GetItem(holder, key);
    Py_XDECREF(found);
    return (found ? found : missing) == seen;
}

PyObject *quick_unchanged(PyObject *module, PyObject *guards) {
    (void)module;
    const Py_ssize_t size = PyTuple_Size(guards);
    if (size < 0 || size % 3 != 1) {
        return PyErr_Format(PyExc_TypeError, "unchanged takes a marker and triples, as one tuple");
    }
    PyObject *missing = PyTuple_GetItem(guards, 0);
    int all = 1;
    for (Py_ssize_t at = 1; all && at < size; at += 3) {
        all = holds(PyTuple_GetItem(guards, at), PyTuple_GetItem(guards, at + 1),
                    PyTuple_GetItem(guards, at + 2), missing);
        if (PyErr_Occurred()) {
            PyErr_Clear();
        }
    }
    return PyBool_FromLong(all);
}
