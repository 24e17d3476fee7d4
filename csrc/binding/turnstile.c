/* A re-entrant lock that never blocks. The GIL makes each method atomic, so it costs a fraction of
 * threading.RLock, which was a tenth of a small batch's step. */
#include "quick.h"

typedef struct turnstile {
    PyObject head;
    unsigned long owner, depth;
} turnstile;

static PyObject *enter(PyObject *self, PyObject *unused) {
    (void)unused;
    turnstile *own = (turnstile *)self;
    unsigned long thread = PyThread_get_thread_ident();
    if (own->depth > 0 && own->owner != thread) {
        return Py_NewRef(Py_False);
    }
    own->owner = thread;
    own->depth++;
    return Py_NewRef(Py_True);
}

static PyObject *leave(PyObject *self, PyObject *unused) {
    (void)unused;
    turnstile *own = (turnstile *)self;
    if (own->depth > 0 && own->owner == PyThread_get_thread_ident()) {
        own->depth--;
    }
    return Py_NewRef(Py_None);
}

PyObject *quick_turnstile_type(void) {
    static PyMethodDef methods[] = {
        {"enter", enter, METH_NOARGS, NULL},
        {"leave", leave, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"shmvec._quick.Turnstile", sizeof(turnstile), 0, TYPE_FLAGS, slots};
    return PyType_FromSpec(&spec);
}
