#include "ring.h"

PyTypeObject *ring_type;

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

static bool is_idle(const slot *own) {
    return own->idle == (own->only_root ? Py_REFCNT(own->only_root) : references(own->witnesses));
}

int32_t ring_free_slot(const ring *own) {
    int32_t index = 0;
    while (index < own->head.ob_size - 1 && !is_idle(&own->slots[index])) {
        index++;
    }
    return index;
}

PyObject *ring_hand(const slot *from, Py_ssize_t column) {
    PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(from->columns, column);
    return from->copies ? PyArray_NewCopy(array, NPY_CORDER) : PyArray_View(array, NULL, NULL);
}

static bool read_slot(PyObject *given, slot *own) {
    PyObject *copies;
    if (!(own->witnesses = PyObject_GetAttrString(given, "witnesses")) ||
        !(own->columns = PyObject_GetAttrString(given, "columns")) ||
        !(copies = PyObject_GetAttrString(given, "copies"))) {
        return false;
    }
    own->copies = copies == Py_True;
    Py_DECREF(copies);
    if ((own->idle = references(own->witnesses)) < 0 || references(own->columns) < 0) {
        PyErr_SetString(PyExc_TypeError, "a slot's witnesses and columns are tuples of views");
        return false;
    }
    if (PyTuple_Size(own->witnesses) == 1) {
        own->only_root = PyArray_BASE((PyArrayObject *)PyTuple_GetItem(own->witnesses, 0));
    }
    return true;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"leased", "spare", NULL};
    PyObject *leased, *spare;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!O", names, &PyList_Type, &leased,
                                     &spare)) {
        return NULL;
    }
    const Py_ssize_t count = PyList_Size(leased);
    PyObject *self = PyType_GenericAlloc(type, count + 1);
    for (Py_ssize_t index = 0; self && index <= count; index++) {
        PyObject *given = index < count ? PyList_GetItem(leased, index) : spare;
        if (!given || !read_slot(given, &((ring *)self)->slots[index])) {
            Py_CLEAR(self);
        }
    }
    return self;
}

static void destroy(PyObject *self) {
    ring *own = (ring *)self;
    for (Py_ssize_t index = 0; index < own->head.ob_size; index++) {
        Py_XDECREF(own->slots[index].witnesses);
        Py_XDECREF(own->slots[index].columns);
    }
    free_instance(self);
}

static PyObject *free_slot(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyLong_FromLong(ring_free_slot((ring *)self));
}

PyObject *quick_ring_type(void) {
    static PyMethodDef methods[] = {{"free", free_slot, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"shmvec._quick.Ring", sizeof(ring), sizeof(slot), TYPE_FLAGS, slots};
    ring_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return Py_XNewRef((PyObject *)ring_type);
}
