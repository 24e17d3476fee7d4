#define SHMVEC_IMPORTS_NUMPY
#include "quick.h"

static PyMethodDef functions[] = {
    {"references", quick_references, METH_O, NULL},
    {"unchanged", quick_unchanged, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__quick(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "shmvec._quick",
                                 .m_methods = functions};
    PyObject *(*const makers[])(void) = {quick_turnstile_type, quick_ring_type, quick_shortcut_type,
                                         quick_routine_type};
    PyObject *made = PyArray_ImportNumPyAPI() < 0 ? NULL : PyModule_Create(&module);
    for (size_t index = 0; made && index < sizeof makers / sizeof *makers; index++) {
        PyObject *type = makers[index]();
        if (!type || PyModule_AddType(made, (PyTypeObject *)type) < 0) {
            Py_CLEAR(made);
        }
        Py_XDECREF(type);
    }
    return made;
}
