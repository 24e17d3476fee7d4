/* A kernel's usual step, from the caller's array to the five results, in one call from Python. */
#include "ring.h"

#include "runtime/pool.h"

typedef struct shortcut {
    PyObject head;
    ring *obs, *outcomes;
    shmvec_pool *pool;
    int rank, obs_is_leaf, is_brief;
    npy_intp shape[NPY_MAXDIMS];
    PyObject *pool_owner;
} shortcut;

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"pool",        "action_shape", "obs", "outcomes",
                            "obs_is_leaf", "is_brief",     NULL};
    shortcut given = {0};
    PyObject *shape;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO!O!pp", names, &given.pool_owner,
                                     &shape, ring_type, &given.obs, ring_type, &given.outcomes,
                                     &given.obs_is_leaf, &given.is_brief) ||
        !(given.pool = struct_in(given.pool_owner, sizeof(shmvec_pool))) ||
        (given.rank = PyArray_IntpFromSequence(shape, given.shape, NPY_MAXDIMS)) < 0) {
        return NULL;
    }
    shortcut *own = (shortcut *)PyType_GenericAlloc(type, 0);
    if (own) {
        given.head = own->head;
        *own = given;
        Py_INCREF(own->pool_owner);
        Py_INCREF((PyObject *)own->obs);
        Py_INCREF((PyObject *)own->outcomes);
    }
    return (PyObject *)own;
}

static void destroy(PyObject *self) {
    shortcut *own = (shortcut *)self;
    Py_DECREF(own->pool_owner);
    Py_DECREF((PyObject *)own->obs);
    Py_DECREF((PyObject *)own->outcomes);
    free_instance(self);
}

/* The enum shmvec_type of a batch that the runtime can read where it lies, or 0. */
static int type_of(PyArrayObject *batch) {
    npy_intp size = PyArray_ITEMSIZE(batch);
    int integer = size == 8   ? SHMVEC_INT64
                  : size == 4 ? SHMVEC_INT32
                  : size == 2 ? SHMVEC_INT16
                              : SHMVEC_INT8;
    switch (PyArray_DESCR(batch)->kind) {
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

static PyObject *results_from(const slot *obs, const slot *outcome) {
    PyObject *results = PyTuple_New(5);
    for (int item = 0; results && item < 5; item++) {
        PyObject *value = item == 0  ? ring_hand(obs, 0)
                          : item < 4 ? ring_hand(outcome, item - 1)
                                     : PyDict_New();
        if (!value || PyTuple_SetItem(results, item, value) < 0) {
            Py_CLEAR(results);
        }
    }
    return results;
}

static PyObject *step(PyObject *self, PyObject *given) {
    const shortcut *own = (shortcut *)self;
    PyArrayObject *actions = (PyArrayObject *)given;
    int type = is_plain_array(given, own->rank, own->shape) ? type_of(actions) : 0;
    if (!type) {
        return Py_NewRef(Py_None);
    }

    int32_t obs = ring_free_slot(own->obs), outcome = ring_free_slot(own->outcomes);
    const char *batch = PyArray_DATA(actions);
    PyThreadState *thread = own->is_brief ? NULL : PyEval_SaveThread();
    int64_t summary = shmvec_step(own->pool, batch, type, obs, outcome);
    if (thread) {
        PyEval_RestoreThread(thread);
    }

    if (summary == SHMVEC_BAD_ACTION) {
        return Py_NewRef(Py_None);
    }
    if (summary != 0 || !own->obs_is_leaf) {
        return PyLong_FromLongLong(summary);
    }
    return results_from(&own->obs->slots[obs], &own->outcomes->slots[outcome]);
}

PyObject *quick_shortcut_type(void) {
    static PyMethodDef methods[] = {{"step", step, METH_O, NULL}, {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"shmvec._quick.Shortcut", sizeof(shortcut), 0, TYPE_FLAGS, slots};
    return PyType_FromSpec(&spec);
}
