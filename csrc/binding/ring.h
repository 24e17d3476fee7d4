/* The slots that results may go to, as in shmvec/transport/ring.py. */
#ifndef SHMVEC_RING_H
#define SHMVEC_RING_H

#include "quick.h"

typedef struct slot {
    PyObject *witnesses; /* a view of each of its roots */
    PyObject *only_root; /* if it has just one; not counted, since a reference would be a lease */
    Py_ssize_t idle;
    int copies;
    PyObject *columns; /* a tuple of arrays */
} slot;

typedef struct ring {
    PyVarObject head;
    slot slots[];
} ring;

extern PyTypeObject *ring_type;

/* The first slot that nothing refers to, so that a loop stays on the same warm ones. Failing that
 * it is the last, which is the spare. */
int32_t ring_free_slot(const ring *own);

/* As Slot.hand, for a column that the slot has. */
PyObject *ring_hand(const slot *from, Py_ssize_t column);

#endif
