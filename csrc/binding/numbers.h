/* Columns of shmvec_number, as in shmvec/backends/kernel/numbers.py. */
#ifndef SHMVEC_BINDING_NUMBERS_H
#define SHMVEC_BINDING_NUMBERS_H

#include "quick.h"

/* Whether they have the types and the one length that narrow_numbers needs. */
bool are_numbers(PyArrayObject *values, PyArrayObject *kinds, PyArrayObject *mask);

/* Gives false if the values are to stay as they are. Otherwise `narrow` is a copy in the type of
 * the first that is present, or NULL with an exception set. */
bool narrow_numbers(PyArrayObject *values, PyArrayObject *kinds, PyArrayObject *mask,
                    PyObject **narrow);

#endif
