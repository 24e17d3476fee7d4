/* A kernel's usual step, from the caller's array to the five results, in one call from Python. */
#include "quick.h"

#include "runtime/pool.h"

/* A slot of a ring, as in shmvec/transport/ring.py. */
typedef struct slot {
    PyObject *witnesses; /* a view of each of its roots */
    PyObject *only_root; /* if it has just one; not counted, since a reference would be a lease */
    Py_ssize_t idle;
    int copies;
    PyArrayObject *columns[3];
} slot;

typedef struct shortcut {
    PyObject *arguments; /* keep the columns alive, and they their roots */
    __typeof__(shmvec_step) *step;
    shmvec_pool *pool;
    int rank, obs_is_leaf, is_brief;
    npy_intp shape[NPY_MAXDIMS];
    Py_ssize_t obs_slots, outcome_slots;
    slot slots[]; /* the observations' and then the outcomes' */
} shortcut;

static void free_shortcut(PyObject *capsule) {
    shortcut *own = PyCapsule_GetPointer(capsule, NULL);
    Py_DECREF(own->arguments);
    PyMem_Free(own);
}

/* As `references` in shmvec/_quick.pyi, or -1 for anything but a tuple of views. */
static Py_ssize_t references(PyObject *views) {
    Py_ssize_t sum = 0, count = PyTuple_Size(views);
    for (Py_ssize_t index = 0; index < count; index++) {
        PyObject *view = PyTuple_GetItem(views, index);
        if (!PyArray_Check(view) || !PyArray_BASE((PyArrayObject *)view)) {
            return -1;
        }
        sum += Py_REFCNT(PyArray_BASE((PyArrayObject *)view));
    }
    return count < 0 ? -1 : sum;
}

PyObject *quick_references(PyObject *module, PyObject *views) {
    (void)module;
    Py_ssize_t sum = references(views);
    return sum < 0 ? PyErr_Format(PyExc_TypeError, "references takes a tuple of views")
                   : PyLong_FromSsize_t(sum);
}

static bool read_ring(PyObject *ring, slot *slots) {
    for (Py_ssize_t index = 0; index < PyTuple_Size(ring); index++) {
        slot *own = &slots[index];
        if (!PyArg_ParseTuple(PyTuple_GetItem(ring, index), "O!pO!|O!O!", &PyTuple_Type,
                              &own->witnesses, &own->copies, &PyArray_Type, &own->columns[0],
                              &PyArray_Type, &own->columns[1], &PyArray_Type, &own->columns[2])) {
            return false;
        }
        own->only_root = PyTuple_Size(own->witnesses) == 1 ? PyArray_BASE(own->columns[0]) : NULL;
        own->idle = references(own->witnesses);
    }
    return true;
}

PyObject *quick_shortcut(PyObject *module, PyObject *arguments) {
    (void)module;
    shortcut head = {.arguments = arguments};
    PyObject *shape, *obs_ring, *outcome_ring;
    if (!PyArg_ParseTuple(arguments, "O&O&OO!O!pp", to_address, &head.step, to_address, &head.pool,
                          &shape, &PyTuple_Type, &obs_ring, &PyTuple_Type, &outcome_ring,
                          &head.obs_is_leaf, &head.is_brief) ||
        (head.rank = PyArray_IntpFromSequence(shape, head.shape, NPY_MAXDIMS)) < 0) {
        return NULL;
    }
    head.obs_slots = PyTuple_Size(obs_ring);
    head.outcome_slots = PyTuple_Size(outcome_ring);
    shortcut *own =
        PyMem_Malloc(sizeof head + (head.obs_slots + head.outcome_slots) * sizeof(slot));
    if (!own) {
        return PyErr_NoMemory();
    }
    *own = head;
    PyObject *capsule = NULL;
    if (read_ring(obs_ring, own->slots) && read_ring(outcome_ring, own->slots + own->obs_slots) &&
        (capsule = PyCapsule_New(own, NULL, free_shortcut))) {
        Py_INCREF(arguments);
    } else {
        PyMem_Free(own);
    }
    return capsule;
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

static bool is_idle(const slot *own) {
    return own->idle == (own->only_root ? Py_REFCNT(own->only_root) : references(own->witnesses));
}

/* As Ring.free: the first slot that is idle, or else the last, which is the spare. */
static int32_t free_slot(const slot *slots, Py_ssize_t count) {
    int32_t index = 0;
    while (index < count - 1 && !is_idle(&slots[index])) {
        index++;
    }
    return index;
}

/* As Slot.hand. */
static PyObject *hand(const slot *from, int index) {
    PyArrayObject *column = from->columns[index];
    return from->copies ? PyArray_NewCopy(column, NPY_CORDER) : PyArray_View(column, NULL, NULL);
}

static PyObject *results_from(const slot *obs, const slot *outcome) {
    PyObject *results = PyTuple_New(5);
    for (int item = 0; results && item < 5; item++) {
        PyObject *value = item == 0  ? hand(obs, 0)
                          : item < 4 ? hand(outcome, item - 1)
                                     : PyDict_New();
        if (!value || PyTuple_SetItem(results, item, value) < 0) {
            Py_CLEAR(results);
        }
    }
    return results;
}

PyObject *quick_step(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 2) {
        return PyErr_Format(PyExc_TypeError, "step takes a shortcut and the actions");
    }
    if (arguments[0] == Py_None) {
        return Py_NewRef(Py_None);
    }
    const shortcut *own = PyCapsule_GetPointer(arguments[0], NULL);
    if (!own) {
        return NULL;
    }
    PyArrayObject *actions = (PyArrayObject *)arguments[1];
    int type = is_plain_array(arguments[1], own->rank, own->shape) ? type_of(actions) : 0;
    if (!type) {
        return Py_NewRef(Py_None);
    }

    const slot *obs_ring = own->slots, *outcome_ring = own->slots + own->obs_slots;
    int32_t obs = free_slot(obs_ring, own->obs_slots);
    int32_t outcome = free_slot(outcome_ring, own->outcome_slots);
    const char *batch = PyArray_DATA(actions);
    PyThreadState *thread = own->is_brief ? NULL : PyEval_SaveThread();
    int64_t summary = own->step(own->pool, batch, type, obs, outcome);
    if (thread) {
        PyEval_RestoreThread(thread);
    }

    if (summary == SHMVEC_BAD_ACTION) {
        return Py_NewRef(Py_None);
    }
    if (summary != 0 || !own->obs_is_leaf) {
        return PyLong_FromLongLong(summary);
    }
    return results_from(&obs_ring[obs], &outcome_ring[outcome]);
}
