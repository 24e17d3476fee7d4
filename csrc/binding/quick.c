#define SHMVEC_IMPORTS_NUMPY
#include "quick.h"

static PyMethodDef functions[] = {
    {"references", quick_references, METH_O, NULL},
    {"shortcut", quick_shortcut, METH_VARARGS, NULL},
    {"step", (PyCFunction)(void (*)(void))quick_step, METH_FASTCALL, NULL},
    {"serve", quick_serve, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__quick(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "shmvec._quick",
                                 .m_methods = functions};
    PyObject *turnstile = PyArray_ImportNumPyAPI() < 0 ? NULL : quick_turnstile_type();
    PyObject *made = turnstile ? PyModule_Create(&module) : NULL;
    if (made && PyModule_AddObjectRef(made, "Turnstile", turnstile) < 0) {
        Py_CLEAR(made);
    }
    Py_XDECREF(turnstile);
    return made;
}
