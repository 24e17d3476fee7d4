/* A kernel's usual step, from the caller's array to the five results, in one call from Python. */
#include "numbers.h"
#include "ring.h"

#include "runtime/pool.h"

typedef struct shortcut {
    PyObject head;
    ring *obs, *outcomes;
    shmvec_pool *pool;
    int rank, obs_is_leaf, is_brief;
    npy_intp shape[NPY_MAXDIMS];
    PyObject *pool_owner;
    PyObject *info_keys; /* a tuple with the name of each info field, and then of its mask */
    int32_t info_columns[2 * SHMVEC_MAX_FIELDS];
    int32_t kind_columns[SHMVEC_MAX_FIELDS]; /* 0, which is the rewards', if it is no number */
    uint64_t known_bits;                     /* of a summary, those that need no Python */
} shortcut;

static bool read_info_columns(shortcut *own, PyObject *columns) {
    const Py_ssize_t count = columns ? PyTuple_Size(columns) : 0;
    bool fits = count <= 2 * SHMVEC_MAX_FIELDS && count % 2 == 0 &&
                count == (own->info_keys ? PyTuple_Size(own->info_keys) : 0);
    for (Py_ssize_t at = 0; fits && at < count; at++) {
        const long column = PyLong_AsLong(PyTuple_GetItem(columns, at));
        fits = column >= 0 && column < PyTuple_Size(own->outcomes->slots[0].columns);
        own->info_columns[at] = (int32_t)column;
        own->known_bits |= (uint64_t)SHMVEC_SAW_INFO << at / 2;
    }
    if (!fits) {
        PyErr_SetString(PyExc_ValueError, "an info field has two keys, and each has a column");
    }
    return fits;
}

static PyArrayObject *column_of(const slot *from, int32_t column) {
    return (PyArrayObject *)PyTuple_GetItem(from->columns, column);
}

static bool read_kind_columns(shortcut *own, PyObject *columns) {
    const slot *first = &own->outcomes->slots[0];
    const Py_ssize_t count = PyTuple_Size(columns);
    bool fits = 2 * count == (own->info_keys ? PyTuple_Size(own->info_keys) : 0);
    for (Py_ssize_t field = 0; fits && field < count; field++) {
        PyObject *given = PyTuple_GetItem(columns, field);
        if (given != Py_None) {
            const long column = PyLong_AsLong(given);
            fits = column > 0 && column < PyTuple_Size(first->columns) &&
                   are_numbers(column_of(first, own->info_columns[2 * field]),
                               column_of(first, (int32_t)column),
                               column_of(first, own->info_columns[2 * field + 1]));
            own->kind_columns[field] = (int32_t)column;
        }
    }
    if (!fits) {
        PyErr_SetString(PyExc_ValueError, "an info field has a column of kinds, or None");
    }
    own->known_bits |= SHMVEC_SAW_NARROW_NUMBER;
    return fits;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {
        "pool",     "action_shape", "obs",          "outcomes",     "obs_is_leaf",
        "is_brief", "info_keys",    "info_columns", "kind_columns", NULL};
    shortcut given = {0};
    PyObject *shape, *columns = NULL, *kinds = NULL;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "OOO!O!pp|O!O!O!", names, &given.pool_owner, &shape, ring_type,
            &given.obs, ring_type, &given.outcomes, &given.obs_is_leaf, &given.is_brief,
            &PyTuple_Type, &given.info_keys, &PyTuple_Type, &columns, &PyTuple_Type, &kinds) ||
        !(given.pool = struct_in(given.pool_owner, sizeof(shmvec_pool))) ||
        (given.rank = PyArray_IntpFromSequence(shape, given.shape, NPY_MAXDIMS)) < 0 ||
        !read_info_columns(&given, columns) || (kinds && !read_kind_columns(&given, kinds))) {
        return NULL;
    }
    shortcut *own = (shortcut *)PyType_GenericAlloc(type, 0);
    if (own) {
        given.head = own->head;
        *own = given;
        Py_INCREF(own->pool_owner);
        Py_XINCREF(own->info_keys);
        Py_INCREF((PyObject *)own->obs);
        Py_INCREF((PyObject *)own->outcomes);
    }
    return (PyObject *)own;
}

static void destroy(PyObject *self) {
    shortcut *own = (shortcut *)self;
    Py_DECREF(own->pool_owner);
    Py_XDECREF(own->info_keys);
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

static PyObject *info_array(const shortcut *own, const slot *outcome, int at, uint64_t summary) {
    const int32_t values = own->info_columns[at], kinds = own->kind_columns[at / 2];
    if (summary & SHMVEC_SAW_NARROW_NUMBER && kinds && at % 2 == 0) {
        PyObject *narrow = NULL;
        if (narrow_numbers(column_of(outcome, values), column_of(outcome, kinds),
                           column_of(outcome, own->info_columns[at + 1]), &narrow)) {
            return narrow;
        }
    }
    return ring_hand(outcome, values);
}

static PyObject *info_from(const shortcut *own, const slot *outcome, uint64_t summary) {
    PyObject *info = PyDict_New();
    const uint64_t fields = summary / SHMVEC_SAW_INFO;
    for (int at = 0; info && fields >> at / 2; at++) {
        if (fields >> at / 2 & 1) {
            PyObject *array = info_array(own, outcome, at, summary);
            if (!array || PyDict_SetItem(info, PyTuple_GetItem(own->info_keys, at), array) < 0) {
                Py_CLEAR(info);
            }
            Py_XDECREF(array);
        }
    }
    return info;
}

static PyObject *results_from(const shortcut *own, const slot *obs, const slot *outcome,
                              uint64_t summary) {
    PyObject *results = PyTuple_New(5);
    for (int item = 0; results && item < 5; item++) {
        PyObject *value = item == 0  ? ring_hand(obs, 0)
                          : item < 4 ? ring_hand(outcome, item - 1)
                                     : info_from(own, outcome, summary);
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
    if ((uint64_t)summary & ~own->known_bits || !own->obs_is_leaf) {
        return PyLong_FromLongLong(summary);
    }
    return results_from(own, &own->obs->slots[obs], &own->outcomes->slots[outcome],
                        (uint64_t)summary);
}

PyObject *quick_shortcut_type(void) {
    static PyMethodDef methods[] = {{"step", step, METH_O, NULL}, {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"shmvec._quick.Shortcut", sizeof(shortcut), 0, TYPE_FLAGS, slots};
    return PyType_FromSpec(&spec);
}
