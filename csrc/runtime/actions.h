/* Checks the caller's actions and converts them to the kernel's own structs. */
#ifndef SHMVEC_ACTIONS_H
#define SHMVEC_ACTIONS_H

#include "envs.h"

/* Binding: begin */

/* `batch` is contiguous, of `rows` rows of an enum shmvec_type; row i is for env ids[i], or for
 * env i without ids. Returns the flat index of the first bad element, or -1. */
int64_t shmvec_load_actions(const shmvec_envs *envs, const shmvec_field *field, const char *batch,
                            int type, const int32_t *ids, int32_t rows);

/* Binding: end */

#endif
