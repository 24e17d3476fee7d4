/* A kernel's usual step, from the caller's array to the five results, in one call from Python.
 *
 * Everything else reaches the runtime through cffi. This one path is written against CPython's
 * stable ABI because, for a small batch, the interpreter's share was most of the step. */
#include <Python.h>

#include "runtime/pool.h"

/* What NumPy's `__array_struct__` points to, as its array interface documents it. */
typedef struct array_interface {
    int two, rank;
    char kind;
    int itemsize, flags;
    Py_intptr_t *shape, *strides;
    void *data;
} array_interface;

enum { CONTIGUOUS = 0x1, NOT_SWAPPED = 0x200 };

/* The items of a plan, and of each slot in its two rings. See shmvec/backends/kernel/quick.py. */
enum { NDARRAY, ATTRIBUTE, SHAPE, STEP, POOL, OBS_RING, OUTCOME_RING, OBS_IS_LEAF };
enum { ROOT, IDLE, HANDERS };

static void *pointer_at(PyObject *tuple, int item) {
    return PyLong_AsVoidPtr(PyTuple_GetItem(tuple, item));
}

/* The enum shmvec_type of a batch that the runtime can read where it lies, or 0. */
static int type_of(const array_interface *batch, PyObject *shape) {
    if ((~batch->flags & (CONTIGUOUS | NOT_SWAPPED)) || batch->rank != PyTuple_Size(shape)) {
        return 0;
    }
    for (int axis = 0; axis < batch->rank; axis++) {
        if (batch->shape[axis] != PyLong_AsSsize_t(PyTuple_GetItem(shape, axis))) {
            return 0;
        }
    }
    int size = batch->itemsize;
    int integer = size == 8   ? SHMVEC_INT64
                  : size == 4 ? SHMVEC_INT32
                  : size == 2 ? SHMVEC_INT16
                              : SHMVEC_INT8;
    switch (batch->kind) {
    case 'b':
        return SHMVEC_BOOL;
    case 'i':
        return integer;
    case 'u':
        return integer + 1; /* each unsigned type follows the signed one */
    case 'f':
        return size == 8 ? SHMVEC_FLOAT64 : size == 4 ? SHMVEC_FLOAT32 : 0;
    default:
        return 0;
    }
}

/* As Ring.free: the first slot whose root is idle, or else the last, which is the spare. */
static int32_t free_slot(PyObject *ring) {
    int32_t index = 0, spare = (int32_t)PyTuple_Size(ring) - 1;
    for (; index < spare; index++) {
        PyObject *slot = PyTuple_GetItem(ring, index);
        if (Py_REFCNT((PyObject *)pointer_at(slot, ROOT)) ==
            PyLong_AsSsize_t(PyTuple_GetItem(slot, IDLE))) {
            break;
        }
    }
    return index;
}

static PyObject *results_from(PyObject *obs, PyObject *outcome) {
    PyObject *results = PyTuple_New(5);
    for (int item = 0; results && item < 5; item++) {
        PyObject *value = item == 4 ? PyDict_New()
                          : item == 0
                              ? PyObject_CallNoArgs(PyTuple_GetItem(obs, HANDERS))
                              : PyObject_CallNoArgs(PyTuple_GetItem(outcome, HANDERS + item - 1));
        if (!value || PyTuple_SetItem(results, item, value) < 0) {
            Py_CLEAR(results);
        }
    }
    return results;
}

static PyObject *step(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 2) {
        return PyErr_Format(PyExc_TypeError, "step takes a plan and the actions");
    }
    PyObject *plan = arguments[0], *actions = arguments[1];
    if (plan == Py_None || (PyObject *)Py_TYPE(actions) != PyTuple_GetItem(plan, NDARRAY)) {
        return Py_NewRef(Py_None);
    }
    PyObject *capsule = PyObject_GetAttr(actions, PyTuple_GetItem(plan, ATTRIBUTE));
    const array_interface *batch = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    int type = batch ? type_of(batch, PyTuple_GetItem(plan, SHAPE)) : 0;
    const char *data = batch ? batch->data : NULL; /* which the caller's array keeps alive */
    Py_XDECREF(capsule);
    if (!type) {
        return batch ? Py_NewRef(Py_None) : NULL;
    }

    PyObject *obs_ring = PyTuple_GetItem(plan, OBS_RING),
             *outcome_ring = PyTuple_GetItem(plan, OUTCOME_RING);
    int32_t obs = free_slot(obs_ring), outcome = free_slot(outcome_ring);
    __typeof__(shmvec_step) *run = pointer_at(plan, STEP);
    shmvec_pool *pool = pointer_at(plan, POOL);
    PyThreadState *thread = PyEval_SaveThread();
    int64_t summary = run(pool, data, type, obs, outcome);
    PyEval_RestoreThread(thread);

    if (summary == SHMVEC_BAD_ACTION) {
        return Py_NewRef(Py_None);
    }
    if (summary != 0 || PyTuple_GetItem(plan, OBS_IS_LEAF) != Py_True) {
        return PyLong_FromLongLong(summary);
    }
    return results_from(PyTuple_GetItem(obs_ring, obs), PyTuple_GetItem(outcome_ring, outcome));
}

static PyObject *references(PyObject *module, PyObject *address) {
    (void)module;
    PyObject *object = PyLong_AsVoidPtr(address);
    return object ? PyLong_FromSsize_t(Py_REFCNT(object)) : NULL;
}

static PyMethodDef functions[] = {
    {"step", (PyCFunction)(void (*)(void))step, METH_FASTCALL, NULL},
    {"references", references, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__quick(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "shmvec._quick",
                                 .m_methods = functions};
    return PyModule_Create(&module);
}
