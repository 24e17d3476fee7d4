/* A Python worker's usual steps. Whatever is unusual about an env's goes to its EnvGroup.
 *
 * With many processes to a core, each step starts with cold caches, and costs by how much code and
 * data it touches. In Python, the work around a light env's step touched as much as the step. */
#include "quick.h"

#include "runtime/handoff.h"

/* An array with a row per env, which every slot of a ring has at the same place. */
typedef struct column {
    PyArrayObject *first;
    Py_ssize_t slot_size;
} column;

/* Its members are described in shmvec/_quick.pyi. */
typedef struct routine {
    PyObject head;
    PyObject *arguments; /* a list, which keeps alive all that the other members point to */
    PyObject *group, *envs, *latest;
    Py_ssize_t first;
    int generation;
    uint8_t format;
    const uint8_t *posted_format, *upcoming;
    const int64_t *schema_ids;
    PyArrayObject *actions;
    column obs, rewards, terminations, truncations;
    PyObject *step_name;
} routine;

static int to_data(PyObject *array, void *address) {
    void *data = struct_in(array, 0);
    memcpy(address, &data, sizeof data);
    return data != NULL;
}

static void *row_of(const column *of, int32_t slot, Py_ssize_t env) {
    return (char *)PyArray_GETPTR1(of->first, env) + slot * of->slot_size;
}

static bool is_usual(const routine *own, const shmvec_job *job) {
    return job->op == SHMVEC_OP_STEP && !job->selective && job->message_size == 0 &&
           job->generation == own->generation && *own->posted_format == own->format;
}

/* The env's own to keep. */
static PyObject *action_of(PyArrayObject *actions, Py_ssize_t env) {
    PyArray_Descr *dtype = PyArray_DESCR(actions);
    void *row = PyArray_GETPTR1(actions, env);
    int rank = PyArray_NDIM(actions) - 1;
    if (rank == 0) {
        return PyArray_Scalar(row, dtype, NULL);
    }
    Py_INCREF((PyObject *)dtype);
    PyObject *action = PyArray_SimpleNewFromDescr(rank, PyArray_DIMS(actions) + 1, dtype);
    if (action) {
        PyArrayObject *array = (PyArrayObject *)action;
        memcpy(PyArray_DATA(array), row, (size_t)PyArray_NBYTES(array));
    }
    return action;
}

static bool is_false(PyObject *flag) {
    int truth = flag == Py_False ? 0 : PyObject_IsTrue(flag);
    if (truth < 0) {
        PyErr_Clear(); /* the group meets it again */
    }
    return truth == 0;
}

/* Writes a result to the ring, if the episode goes on and there is nothing to convert or report. */
static bool store(const routine *own, const shmvec_job *job, Py_ssize_t env, PyObject *result) {
    if (!PyTuple_CheckExact(result) || PyTuple_Size(result) != 5 || own->schema_ids[env]) {
        return false;
    }
    PyObject *obs = PyTuple_GetItem(result, 0), *reward = PyTuple_GetItem(result, 1);
    PyObject *info = PyTuple_GetItem(result, 4);
    PyArrayObject *batch = own->obs.first, *array = (PyArrayObject *)obs;
    if (!PyDict_CheckExact(info) || PyDict_Size(info) != 0 || !PyFloat_Check(reward) ||
        !is_false(PyTuple_GetItem(result, 2)) || !is_false(PyTuple_GetItem(result, 3)) ||
        !is_plain_array(obs, PyArray_NDIM(batch) - 1, PyArray_DIMS(batch) + 1) ||
        PyArray_TYPE(array) != PyArray_TYPE(batch) || !PyArray_ISNOTSWAPPED(batch)) {
        return false;
    }
    PyList_SetItem(own->latest, env, Py_NewRef(obs));
    memcpy(row_of(&own->obs, job->obs_slot, env), PyArray_DATA(array),
           (size_t)PyArray_NBYTES(array));
    *(double *)row_of(&own->rewards, job->outcome_slot, env) = PyFloat_AsDouble(reward);
    *(bool *)row_of(&own->terminations, job->outcome_slot, env) = false;
    *(bool *)row_of(&own->truncations, job->outcome_slot, env) = false;
    return true;
}

static PyObject *report_failure(const routine *own, Py_ssize_t env) {
    PyObject *kind, *error, *trace;
    PyErr_Fetch(&kind, &error, &trace);
    PyErr_NormalizeException(&kind, &error, &trace);
    if (trace) {
        PyException_SetTraceback(error, trace);
    }
    Py_XDECREF(kind);
    Py_XDECREF(trace);
    return PyObject_CallMethod(own->group, "fail", "nN", env, error);
}

/* Returns whether the group had a hand in it, or -1 on an exception. */
static int step_env(const routine *own, const shmvec_job *job, Py_ssize_t position) {
    Py_ssize_t env = own->first + position;
    PyObject *result = NULL;
    if (own->upcoming[env]) {
        result = Py_NewRef(Py_None);
    } else {
        PyObject *action = action_of(own->actions, env);
        if (action) {
            PyObject *object = PyTuple_GetItem(own->envs, position);
            result = PyObject_CallMethodObjArgs(object, own->step_name, action, NULL);
            Py_DECREF(action);
        }
        if (result && store(own, job, env, result)) {
            Py_DECREF(result);
            return false;
        }
    }
    PyObject *done = result ? PyObject_CallMethod(own->group, "record", "iinN", job->obs_slot,
                                                  job->outcome_slot, env, result)
                            : report_failure(own, env);
    Py_XDECREF(done);
    return done ? true : -1;
}

/* Returns the reply, or -1 on an exception. */
static int64_t step_envs(const routine *own, const shmvec_job *job, PyObject *conclude) {
    bool unusual = false;
    for (Py_ssize_t position = 0; position < PyTuple_Size(own->envs); position++) {
        int status = step_env(own, job, position);
        if (status < 0) {
            return -1;
        }
        unusual |= status;
    }
    if (!unusual) {
        return 0;
    }
    PyObject *number = PyObject_CallNoArgs(conclude);
    int64_t reply = number ? PyLong_AsLongLong(number) : -1;
    Py_XDECREF(number);
    return reply;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"group",
                            "envs",
                            "first",
                            "latest",
                            "upcoming",
                            "schema_ids",
                            "generation",
                            "format",
                            "posted_format",
                            "actions",
                            "obs",
                            "obs_slot_size",
                            "rewards",
                            "terminations",
                            "truncations",
                            "outcome_slot_size",
                            NULL};
    if (PyTuple_Size(arguments) > 0 || !keywords) {
        return PyErr_Format(PyExc_TypeError, "Routine takes only keywords");
    }
    PyObject *self = PyType_GenericAlloc(type, 0);
    routine *own = (routine *)self;
    PyTypeObject *array = &PyArray_Type;
    if (!self ||
        !PyArg_ParseTupleAndKeywords(
            arguments, keywords, "OO!nO!O&O&ibO&O!O!nO!O!O!n", names, &own->group, &PyTuple_Type,
            &own->envs, &own->first, &PyList_Type, &own->latest, to_data, &own->upcoming, to_data,
            &own->schema_ids, &own->generation, &own->format, to_data, &own->posted_format, array,
            &own->actions, array, &own->obs.first, &own->obs.slot_size, array, &own->rewards.first,
            array, &own->terminations.first, array, &own->truncations.first,
            &own->rewards.slot_size) ||
        !(own->arguments = PyDict_Values(keywords)) ||
        !(own->step_name = PyUnicode_InternFromString("step"))) {
        Py_XDECREF(self);
        return NULL;
    }
    own->terminations.slot_size = own->truncations.slot_size = own->rewards.slot_size;
    return self;
}

static void destroy(PyObject *self) {
    Py_XDECREF(((routine *)self)->arguments);
    Py_XDECREF(((routine *)self)->step_name);
    free_instance(self);
}

static PyObject *serve(PyObject *self, PyObject *arguments) {
    const routine *own = (routine *)self;
    PyObject *memory, *conclude;
    int channel;
    shmvec_handoff *handoff;
    if (!PyArg_ParseTuple(arguments, "OiO", &memory, &channel, &conclude) ||
        !(handoff = struct_in(memory, shmvec_handoff_size(channel + 1)))) {
        return NULL;
    }
    for (int64_t reply = -1;;) {
        PyThreadState *thread = PyEval_SaveThread();
        if (reply >= 0) {
            shmvec_complete(handoff, channel, (uint64_t)reply);
        }
        const shmvec_job *job = shmvec_take(handoff, channel);
        PyEval_RestoreThread(thread);
        if (!job || !is_usual(own, job)) {
            return PyBool_FromLong(job != NULL);
        }
        if ((reply = step_envs(own, job, conclude)) < 0) {
            return NULL;
        }
    }
}

PyObject *quick_routine_type(void) {
    static PyMethodDef methods[] = {{"serve", serve, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {
        {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0, NULL}};
    static PyType_Spec spec = {"shmvec._quick.Routine", sizeof(routine), 0, TYPE_FLAGS, slots};
    return PyType_FromSpec(&spec);
}
